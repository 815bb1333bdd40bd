# Every secret value is in a Secret of the stack's namespace, and the server has a public address.
apiVersion: v1
kind: Namespace
metadata:
  name: bank
---
apiVersion: v1
kind: Secret
metadata:
  name: postgres
  namespace: bank
stringData:
  username: formance
  password: "any/text #works"
---
apiVersion: v1
kind: Secret
metadata:
  name: oauth
  namespace: bank
stringData:
  backend: change-this-one
  provider: change-this-too
---
apiVersion: formance.com/v1beta1
kind: Versions
metadata:
  name: stable
spec:
  auth: v2.3.0
---
apiVersion: formance.com/v1beta1
kind: Stack
metadata:
  name: bank
spec:
  versionsFromFile: stable
---
apiVersion: formance.com/v1beta1
kind: Settings
metadata:
  name: bank-postgres
spec:
  stacks: [bank]
  key: postgres.auth.uri
  value: postgresql://postgres.example.test:5432?secret=postgres
---
apiVersion: formance.com/v1beta1
kind: Settings
metadata:
  name: bank-base-url
spec:
  stacks: [bank]
  key: auth.base-url
  value: https://auth.example.test
---
apiVersion: formance.com/v1beta1
kind: AuthClient
metadata:
  name: bank-backend
spec:
  stack: bank
  id: backend
  secretFromSecret: {name: oauth, key: backend}
---
apiVersion: formance.com/v1beta1
kind: Auth
metadata:
  name: bank
spec:
  stack: bank
  delegatedOIDCServer:
    issuer: https://sso.example.test
    clientID: formance
    clientSecretFromSecret: {name: oauth, key: provider}
