apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: billing
  namespace: default
  annotations:
    ingress.tenon.dev/extra-domains: pg.billing.test, ledger.billing.test
spec:
  instances: 1
  storage: {size: 1Gi}
