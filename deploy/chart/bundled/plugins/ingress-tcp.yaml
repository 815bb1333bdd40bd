---
# Made by `make generate` from plugins/ingress-tcp/plugin.yaml.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: ingress-tcp
spec:
  reconciles:
    # The status belongs to the database's operator.
    - apiVersion: coredb.io/v1alpha1
      kind: CoreDB
      status: false
  grants:
    - {apiGroup: traefik.io, kind: IngressRouteTCP, access: write, adopt: true}
    - {apiGroup: traefik.io, kind: MiddlewareTCP, access: write, adopt: true}
    - {apiGroup: traefik.containo.us, kind: IngressRouteTCP, access: write, adopt: true}
    - {apiGroup: traefik.containo.us, kind: MiddlewareTCP, access: write, adopt: true}
