apiVersion: coredb.io/v1alpha1
kind: CoreDB
metadata:
  name: orders
  namespace: default
spec:
  extra_domains_rw: [pg.shop.test]
