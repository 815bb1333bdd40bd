#!/usr/bin/env bash
# This wrote objects/, tests/recorded.yaml and tests/snapshots/. It is kept to show how, and is never run again.
# It ran in released/0.1.0, with release 0.1.0's `tenon` on PATH and KUBECONFIG naming an empty local control plane.
set -euo pipefail
ready() { kubectl wait --timeout=90s "$@"; }
greet() { kubectl patch plugin "$1" --type=merge --patch "{\"spec\": {\"config\": $2}}"; }
save() { kubectl get --show-managed-fields --output=yaml "${@:2}" > "objects/$1.yaml"; }

tenon crd | kubectl apply --server-side -f - -f crds
ready --for=condition=Established crd --all
kubectl create namespace far
kubectl create namespace tenon-system
for plugin in relic cluster-relic; do
  kubectl -n tenon-system create configmap "plugin-$plugin" --from-file=plugin.wasm=relic.wasm.zst
done
kubectl apply --server-side -f plugin.yaml --filename=tests/fixtures/{cluster-plugin,inputs,main,others,wide}.yaml
kubectl patch relic main --type=merge --patch '{"spec": {"password": true}}'

tenon run --listen=127.0.0.1:0 &
host=$!
trap 'kill $host' EXIT
ready --for=condition=Ready relics,clusterrelics --all

# The first Plugin gets a second revision. The other gets a candidate that is held, since it would delete a child.
greet relic '{"greeting": "welcome"}'
greet cluster-relic '{"skip": "wide-spare"}'
ready --for=jsonpath='{.status.greeting}'=welcome relics --all
ready --for=jsonpath='{.status.conditions[?(@.type=="UpToDate")].reason}'=ApprovalNeeded plugin/cluster-relic
ready --for=jsonpath='{.status.objects.ready}'=3 plugin/relic
ready --for=jsonpath='{.status.objects.ready}'=1 plugin/cluster-relic

# Other managers share two of the children.
kubectl annotate configmap near example.test/theirs=stays
kubectl patch deployment main --subresource=status --type=merge --patch '{"status": {"observedGeneration": 1}}'

tenon record relic/main > tests/recorded.yaml
save plugins plugins
save revisions -n tenon-system configmaps --selector=tenon.dev/revision-of
save inputs -f tests/fixtures/inputs.yaml
save parents relics,clusterrelics
save children --all-namespaces configmaps,secrets,services,deployments --selector=tenon.dev/plugin
tenon test . --module relic.wasm.zst --update
