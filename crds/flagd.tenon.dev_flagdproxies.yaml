apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flagdproxies.flagd.tenon.dev
spec:
  group: flagd.tenon.dev
  scope: Namespaced
  names:
    kind: FlagdProxy
    listKind: FlagdProxyList
    plural: flagdproxies
    singular: flagdproxy
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Address, type: string, jsonPath: .status.address}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Image, type: string, jsonPath: .status.image, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: Keeps OpenFeature's shared flagd-proxy running in this namespace. A namespace has room for one.
          type: object
          properties:
            spec:
              description: The proxy's settings. All are optional.
              type: object
              properties:
                image:
                  description: The image's repository, with no tag. By default ghcr.io/open-feature/flagd-proxy.
                  type: string
                tag:
                  description: The image's tag, as TAG or TAG@DIGEST. By default v0.9.4.
                  type: string
                port:
                  description: The gRPC port of the pods and of the Service. By default 8015.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                managementPort:
                  description: The port of the probes and metrics. It must differ from port. By default 8016.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                debugLogging:
                  description: Starts the proxy with --debug.
                  type: boolean
                imagePullSecrets:
                  description: Names of Secrets to pull the image with. Empty and repeated names are dropped.
                  type: array
                  items: {type: string}
                labels:
                  description: Further labels for the pods. The built-in labels win over these.
                  type: object
                  additionalProperties: {type: string}
                annotations:
                  description: Annotations for the pods.
                  type: object
                  additionalProperties: {type: string}
                replicas:
                  description: The number of pods. The disruption budget keeps half, rounded down. By default 1.
                  type: integer
                  format: int32
                  minimum: 0
                topologySpread:
                  description: >-
                    Spreads the pods evenly over the nodes, and leaves a pod Pending if that is not possible.
                    By default true.
                  type: boolean
                resources:
                  description: The container's compute resources. By default none are set.
                  type: object
                  properties:
                    requests:
                      description: What the scheduler sets aside, such as cpu and memory.
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true}
                    limits:
                      description: The most that the container may use.
                      type: object
                      additionalProperties: {x-kubernetes-int-or-string: true}
                serviceAccountName:
                  description: The pods' account, which must exist. By default open-feature-operator-flagd-proxy.
                  type: string
                onDemand:
                  description: >-
                    Starts the proxy only once a FeatureFlagSource, in any namespace, uses the provider flagd-proxy.
                    It stays when its last user goes.
                  type: boolean
                ownerDeployment:
                  description: >-
                    A Deployment in this namespace. Deleting it deletes this object and the proxy.
                    While it is missing, nothing is written.
                  type: string
            status:
              description: How the proxy fares.
              type: object
              # Flux, Argo CD and Helm would take an object with no status for a healthy one.
              default: {observedGeneration: -1}
              properties:
                address:
                  description: The host and port that clients in the cluster dial.
                  type: string
                image:
                  description: The image that the Deployment was last given.
                  type: string
                observedGeneration:
                  description: The generation that this status tells of.
                  type: integer
                  format: int64
                conditions:
                  description: Ready, and Stalled when a person must act.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
