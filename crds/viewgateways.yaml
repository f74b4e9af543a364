---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: viewgateways.causey.dev
spec:
  group: causey.dev
  names:
    categories:
    - causey
    kind: ViewGateway
    plural: viewgateways
    shortNames:
    - cgw
    singular: viewgateway
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.bootstrapServers
      name: Bootstrap
      type: string
    - jsonPath: .status.views
      name: Views
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Kafka proxy that serves TopicViews to stock clients.
        properties:
          spec:
            properties:
              kafka:
                description: >-
                  The cluster, and the principal as which the gateway reads sources. Clients sign
                  in as themselves.
                properties:
                  authentication:
                    description: How Causey signs in.
                    nullable: true
                    properties:
                      secretRef:
                        description: |-
                          Holds the password (the key defaults to `password`) or, for `Tls`, `user.crt` and `user.key`. Its
                          `causey.dev/allowed-hosts` annotation must cover the bootstrap servers.
                        properties:
                          key:
                            description: The key to read, where it is not the default one.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      type:
                        description: The SASL mechanism, or `Tls` for a client certificate.
                        enum:
                        - Plain
                        - ScramSha256
                        - ScramSha512
                        - Tls
                        type: string
                      username:
                        description: The SASL user.
                        nullable: true
                        type: string
                    required:
                    - secretRef
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: username is required
                      rule: self.type == 'Tls' || has(self.username)
                  bootstrapServers:
                    description: One or more `host:port` addresses, separated by commas.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  schemaRegistry:
                    description: The schema registry, for Avro values.
                    nullable: true
                    properties:
                      secretRef:
                        description: >-
                          Holds `username` and `password`. Its `causey.dev/allowed-hosts` annotation must
                          cover the URL's host.
                        nullable: true
                        properties:
                          key:
                            description: The key to read, where it is not the default one.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: The registry's base URL.
                        type: string
                    required:
                    - url
                    type: object
                  tls:
                    description: "Encrypts connections. `tls: {}` trusts the system's roots."
                    nullable: true
                    properties:
                      caSecretRef:
                        description: The certificates to trust, as PEM. The key defaults to `ca.crt`.
                        nullable: true
                        properties:
                          key:
                            description: The key to read, where it is not the default one.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                required:
                - bootstrapServers
                type: object
                x-kubernetes-validations:
                - message: authentication of type Tls needs tls
                  rule: "!has(self.authentication) || self.authentication.type != 'Tls' || has(self.tls)"
              listener:
                default:
                  port: 6969
                description: Where clients connect.
                properties:
                  advertisedHost:
                    description: >-
                      The host that clients are told to use. Without it, the gateway listens on
                      127.0.0.1 only.
                    nullable: true
                    pattern: ^[a-zA-Z0-9._:-]{1,253}$
                    type: string
                  metricsPort:
                    description: >-
                      A port at which to serve Prometheus metrics, each group's lag among them, under
                      `/metrics`.
                    format: uint16
                    maximum: 65535.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  port:
                    default: 6969
                    description: The port for bootstrap. Each broker takes one of the ports after it.
                    format: uint16
                    maximum: 65000.0
                    minimum: 1.0
                    type: integer
                  tls:
                    description: Encrypts clients' connections.
                    nullable: true
                    properties:
                      secretRef:
                        description: Holds the certificate chain and its key, as `tls.crt` and `tls.key`.
                        properties:
                          key:
                            description: The key to read, where it is not the default one.
                            nullable: true
                            type: string
                          name:
                            description: The Secret's name.
                            pattern: ^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                type: object
              passthroughTopics:
                description: >-
                  Real topics that clients may also read and write, by name or glob. Every other
                  real topic is hidden.
                items:
                  maxLength: 249
                  minLength: 1
                  type: string
                maxItems: 1000
                type: array
              replicas:
                default: 2
                description: How many pods serve. With embedded workers, the operator serves by itself.
                format: int32
                maximum: 100.0
                minimum: 1.0
                type: integer
              suspend:
                description: Stops serving. Consumers keep their offsets and wait.
                type: boolean
            required:
            - kafka
            type: object
          status:
            default:
              observedGeneration: -1
            description: The part of a status that GitOps tools read. Each kind flattens it into its own.
            nullable: true
            properties:
              bootstrapServers:
                description: What clients take for `bootstrap.servers`.
                nullable: true
                type: string
              conditions:
                description: "`Ready` is always present. `Reconciling` and `Stalled` appear only while they are true."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              views:
                description: How many views are served.
                format: int32
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: ViewGateway
        type: object
    served: true
    storage: true
    subresources:
      status: {}
