apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: coredbs.coredb.io
spec:
  group: coredb.io
  scope: Namespaced
  names:
    kind: CoreDB
    listKind: CoreDBList
    plural: coredbs
    singular: coredb
    shortNames: [cdb]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Extra-Domains, type: string, jsonPath: .spec.extra_domains_rw}
        - {name: Allow-List, type: string, jsonPath: .spec.ipAllowList}
        - {name: Disabled, type: boolean, jsonPath: .spec.disableIngress}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A PostgreSQL database that Traefik serves as NAME.BASE_DOMAIN, from the Service NAME-rw.
          type: object
          properties:
            spec:
              description: Only the fields that decide routing are described. Others are stored as they are.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                extra_domains_rw:
                  description: Further host names for the database. Each is a DNS name outside the base domain.
                  type: array
                  nullable: true
                  items: {type: string}
                ipAllowList:
                  description: The IPv4 and IPv6 addresses and CIDR ranges that may connect. If it is empty, all may.
                  type: array
                  nullable: true
                  items: {type: string}
                disableIngress:
                  description: Deletes every route. Hosts under earlier base domains do not return afterwards.
                  type: boolean
                connectionPooler:
                  description: The database's PgBouncer, which is the Service NAME-pooler.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    enabled:
                      description: Serves NAME-pooler.BASE_DOMAIN too, if the Plugin has the setting readOnlyAndPooler.
                      type: boolean
            status:
              description: Written by the database's operator, if there is one.
              type: object
              nullable: true
              x-kubernetes-preserve-unknown-fields: true
