apiVersion: coredb.io/v1alpha1
kind: CoreDB
metadata:
  name: payroll
  namespace: default
spec:
  ipAllowList: [203.0.113.7, 10.0.0.0/8, "2001:db8::/32"]
