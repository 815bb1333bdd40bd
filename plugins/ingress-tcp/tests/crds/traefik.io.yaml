# Stand-ins for the CRDs of Traefik 3. They describe the fields that the tests use and accept others, so that
# `tenon render` takes real manifests.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ingressroutetcps.traefik.io
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: IngressRouteTCP, plural: ingressroutetcps}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [routes]
              properties:
                entryPoints: {type: array, items: {type: string}}
                tls:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    passthrough: {type: boolean}
                    secretName: {type: string}
                routes:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [match]
                    properties:
                      match: {type: string}
                      priority: {type: integer}
                      middlewares:
                        type: array
                        items:
                          type: object
                          required: [name]
                          properties:
                            name: {type: string}
                            namespace: {type: string}
                      services:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [name, port]
                          properties:
                            name: {type: string}
                            namespace: {type: string}
                            port: {x-kubernetes-int-or-string: true}
                            weight: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: middlewaretcps.traefik.io
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: MiddlewareTCP, plural: middlewaretcps}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                ipAllowList:
                  type: object
                  properties:
                    sourceRange: {type: array, items: {type: string}}
                inFlightConn:
                  type: object
                  properties:
                    amount: {type: integer, format: int64}
