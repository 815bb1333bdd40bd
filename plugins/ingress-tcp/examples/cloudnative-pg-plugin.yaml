# The same plugin, for CloudNativePG's clusters. The name selects the bundled module, so this replaces the installed
# Plugin. To serve CoreDBs as well, list both kinds under reconciles.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: ingress-tcp
spec:
  reconciles:
    - apiVersion: postgresql.cnpg.io/v1
      kind: Cluster
      status: false
  grants:
    - {apiGroup: traefik.io, kind: IngressRouteTCP, access: write, adopt: true}
    - {apiGroup: traefik.io, kind: MiddlewareTCP, access: write, adopt: true}
    - {apiGroup: traefik.containo.us, kind: IngressRouteTCP, access: write, adopt: true}
    - {apiGroup: traefik.containo.us, kind: MiddlewareTCP, access: write, adopt: true}
  config:
    baseDomain: db.example.test
