apiVersion: gitea.examples.tenon.dev/v1
kind: Organization
metadata:
  name: acme
spec:
  description: All of Acme's code
---
apiVersion: gitea.examples.tenon.dev/v1
kind: Repository
metadata:
  name: acme-shop
spec:
  organization: acme
  name: shop
  private: true
---
apiVersion: gitea.examples.tenon.dev/v1
kind: OAuthApplication
metadata:
  name: login
spec:
  redirectUris: [https://shop.example.com/callback]
