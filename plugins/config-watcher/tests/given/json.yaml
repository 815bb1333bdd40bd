{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {config: '{"a": 1, "b": ["x"]}'}}
---
apiVersion: config.tenon.dev/v1
kind: ConfigWatch
metadata: {name: app}
spec: {secretName: app, key: config, format: JSON}
