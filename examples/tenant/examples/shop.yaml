apiVersion: examples.tenon.dev/v1
kind: Tenant
metadata:
  name: shop
spec:
  group: team-shop
  namespaces: [dev, prod]
  quota: {pods: 20, requests.memory: 8Gi}
