apiVersion: formance.com/v1beta1
kind: Stack
metadata:
  name: shop
spec:
  version: v2.3.0
---
apiVersion: formance.com/v1beta1
kind: Settings
metadata:
  name: shop-postgres
spec:
  stacks: [shop]
  key: postgres.*.uri
  value: postgresql://formance:change-me@postgres.example.test:5432?sslmode=require
---
apiVersion: formance.com/v1beta1
kind: AuthClient
metadata:
  name: shop-backend
spec:
  stack: shop
  id: backend
  scopes: ["ledger:read"]
  secret: first-client-secret
---
apiVersion: formance.com/v1beta1
kind: Auth
metadata:
  name: shop
spec:
  stack: shop
