{apiVersion: v1, kind: ServiceAccount, metadata: {name: open-feature-operator-flagd-proxy}}
---
{apiVersion: flagd.tenon.dev/v1, kind: FlagdProxy, metadata: {name: shared}, spec: {}}
