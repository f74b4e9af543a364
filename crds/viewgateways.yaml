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
                      scope:
                        description: "For `OAuth`: the scope to ask for."
                        nullable: true
                        type: string
                      secretRef:
                        description: |-
                          Holds the password (the key defaults to `password`), for `OAuth` the client secret (`clientSecret`), or for `Tls`
                          `user.crt` and `user.key`. Its `causey.dev/allowed-hosts` annotation must cover the bootstrap servers and `tokenUrl`.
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
                      tokenUrl:
                        description: "For `OAuth`: the endpoint that grants tokens for client credentials."
                        nullable: true
                        type: string
                      type:
                        description: The SASL mechanism, or `Tls` for a client certificate.
                        enum:
                        - Plain
                        - ScramSha256
                        - ScramSha512
                        - Tls
                        - OAuth
                        type: string
                      username:
                        description: The SASL user or, for `OAuth`, the client id.
                        nullable: true
                        type: string
                    required:
                    - secretRef
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: username is required
                      rule: self.type == 'Tls' || has(self.username)
                    - message: tokenUrl is required for the type OAuth, and only for it
                      rule: (self.type == 'OAuth') == has(self.tokenUrl)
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
                      The host that clients are told to use. The default is its Service's name or,
                      without pods, 127.0.0.1.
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
                  service:
                    description: The Service in front of the gateway's pods.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: The Service's annotations, such as a load balancer's settings.
                        type: object
                      type:
                        default: ClusterIP
                        description: >-
                          Any but `ClusterIP` needs TLS and SASL. A `NodePort` Service has the listener's
                          own ports on each node.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                        type: string
                    type: object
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
              pod:
                description: Settings for the worker pods. Each that is set replaces the operator's default.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have.
                    nullable: true
                    type: object
                  resources:
                    description: The container's share of the node.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: The most that it may use.
                        type: object
                      requests:
                        additionalProperties:
                          description: |-
                            Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                            The serialization format is:

                            ``` <quantity>        ::= <signedNumber><suffix>

                            	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                            <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                            	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                            <decimalSI>       ::= m | "" | k | M | G | T | P | E

                            	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                            <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                            No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                            When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                            Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                            - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                            The sign will be omitted unless the number is negative.

                            Examples:

                            - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                            Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                            Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                            This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                          x-kubernetes-int-or-string: true
                        description: "What is set aside for the container, such as `{cpu: 500m, memory: 256Mi}`."
                        type: object
                    type: object
                  tolerations:
                    description: The taints that the pods put up with.
                    items:
                      properties:
                        effect:
                          description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`. The default is all three."
                          nullable: true
                          type: string
                        key:
                          description: The taint's key. Without it, `Exists` matches every taint.
                          nullable: true
                          type: string
                        operator:
                          description: "`Equal`, the default, also compares the taint's value. `Exists` does not."
                          nullable: true
                          type: string
                        tolerationSeconds:
                          description: For `NoExecute`, how long a pod stays on a node that has got the taint.
                          format: int64
                          nullable: true
                          type: integer
                        value:
                          description: The taint's value.
                          nullable: true
                          type: string
                      type: object
                    maxItems: 50
                    nullable: true
                    type: array
                type: object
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
            x-kubernetes-validations:
            - message: >-
                a gateway outside the cluster needs listener.advertisedHost, listener.tls, and
                a kafka.authentication by SASL, with which its clients sign in too
              rule: "!has(self.listener) || !has(self.listener.service) || self.listener.service.type == 'ClusterIP' || has(self.listener.advertisedHost) && has(self.listener.tls) && has(self.kafka.authentication) && self.kafka.authentication.type != 'Tls'"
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
              replicas:
                description: How many worker pods are at work. It is absent with embedded workers.
                format: int32
                nullable: true
                type: integer
              selector:
                description: The label selector of the worker pods, for a HorizontalPodAutoscaler.
                nullable: true
                type: string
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
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
