apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: auth-module
spec:
  reconciles:
    - apiVersion: formance.com/v1beta1
      kind: Auth
      status: true
    # Take this entry out if you run a Database controller of your own.
    - apiVersion: formance.com/v1beta1
      kind: Database
      status: true
      labelSelector: app.kubernetes.io/name=auth
    - apiVersion: formance.com/v1beta1
      kind: AuthClient
      status: true
  grants:
    - {apiGroup: formance.com, kind: Stack, access: read}
    - {apiGroup: formance.com, kind: Versions, access: read}
    - {apiGroup: formance.com, kind: Settings, access: read}
    - {apiGroup: formance.com, kind: AuthClient, access: read}
    - {apiGroup: formance.com, kind: Gateway, access: read}
    # To make the Stack its owner.
    - {apiGroup: formance.com, kind: Auth, access: write}
    - {apiGroup: formance.com, kind: Database, access: write, adopt: true}
    - {apiGroup: formance.com, kind: GatewayHTTPAPI, access: write, adopt: true}
    # A stack's namespace has the stack's name, which may not be that of one of Kubernetes' own.
    # If your stacks share a prefix, put it in place of each "*".
    - {apiGroup: "", kind: Namespace, access: write, namespaces: ["*", "!default", "!kube-*"]}
    # Users choose the names of copies and of clients' Secrets. These two must cover the sources of the copies too.
    - {apiGroup: "", kind: Secret, access: write, namespaces: ["*", "!default", "!kube-*"]}
    - {apiGroup: "", kind: ServiceAccount, access: write, namespaces: ["*", "!default", "!kube-*"]}
    - apiGroup: ""
      kind: ConfigMap
      access: write
      adopt: true
      namespaces: ["*", "!default", "!kube-*"]
      names: [auth-configuration]
    - {apiGroup: "", kind: Service, access: write, namespaces: ["*", "!default", "!kube-*"], names: [auth]}
    - apiGroup: apps
      kind: Deployment
      access: write
      adopt: true
      namespaces: ["*", "!default", "!kube-*"]
      names: [auth]
    - apiGroup: policy
      kind: PodDisruptionBudget
      access: write
      adopt: true
      namespaces: ["*", "!default", "!kube-*"]
      names: [auth]
    - {apiGroup: batch, kind: Job, access: write, adopt: true, namespaces: ["*", "!default", "!kube-*"]}
  config:
    # Tells the module that it has the grants on Secrets and ServiceAccounts above.
    hasCopyGrants: true
  limits:
    # The one run that makes a signing key searches for primes, and the time that takes is a matter of luck.
    timeout: 60s
