---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: migrations.causey.dev
spec:
  group: causey.dev
  names:
    categories:
    - causey
    kind: Migration
    plural: migrations
    shortNames:
    - cmig
    singular: migration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.desiredState
      name: Desired
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.rollbackLine.state
      name: Rollback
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
        description: >-
          Carries a Kafka workload's state and offsets to its successor, and holds the
          rollback line.
        properties:
          spec:
            properties:
              acceptDuplicates:
                description: >-
                  Allows a rollback past the line, although the source then processes records a
                  second time.
                type: boolean
              cutoverTimeout:
                description: >-
                  How long a cutover may take, from stopping the source until the target joins
                  its group. The default is `5m`.
                maxLength: 32
                nullable: true
                pattern: ^([0-9]{1,6}(ms|s|m|h))+$
                type: string
              desiredState:
                default: Verified
                description: How far to go. Lowering it undoes nothing; `RolledBack` and `Retired` are final.
                enum:
                - Planned
                - Synced
                - Verified
                - CutOver
                - Retired
                - RolledBack
                type: string
              kafka:
                description: The cluster that holds both the source and the target.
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
              maxBytesPerSecond:
                description: >-
                  Caps how fast the source's topics are read. Writing and reading back follow at
                  the same pace.
                format: int64
                minimum: 1024.0
                nullable: true
                type: integer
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
              rehearsal:
                description: Proves the translation on a sample before anything is written.
                nullable: true
                properties:
                  sourceApplicationId:
                    description: The application id under which you ran the old code over a sample input.
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                  targetApplicationId:
                    description: The application id under which you ran the new code over the same input.
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                required:
                - sourceApplicationId
                - targetApplicationId
                type: object
              source:
                description: The app or consumer that is being replaced.
                properties:
                  applicationId:
                    description: The Kafka Streams `application.id`.
                    maxLength: 234
                    nullable: true
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                  cleanShutdown:
                    description: >-
                      Your word that an at-least-once app is stopped cleanly, so that its state
                      matches its offsets.
                    type: boolean
                  groupId:
                    description: The group of a plain consumer, in place of `applicationId`.
                    maxLength: 234
                    minLength: 1
                    nullable: true
                    type: string
                  ignoreStores:
                    description: Stores that are knowingly left behind.
                    items:
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    maxItems: 500
                    type: array
                  inputTopics:
                    description: Every topic that the app reads, but for its own internal ones.
                    items:
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    maxItems: 500
                    minItems: 1
                    type: array
                  outputTopic:
                    description: "For a TopicView target: the topic that the app writes."
                    nullable: true
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                  processingGuarantee:
                    description: The app's `processing.guarantee`.
                    enum:
                    - exactly_once
                    - exactly_once_v2
                    - at_least_once
                    type: string
                  workloadRef:
                    description: The workload that Causey stops at CutOver and restarts at RolledBack.
                    nullable: true
                    properties:
                      kind:
                        description: The workload's kind.
                        enum:
                        - Deployment
                        - StatefulSet
                        type: string
                      name:
                        description: The workload's name.
                        maxLength: 253
                        pattern: ^[a-z0-9][a-z0-9.-]*$
                        type: string
                      replicas:
                        description: The replicas to start it with. The default is the number that the source had.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                    required:
                    - kind
                    - name
                    type: object
                required:
                - inputTopics
                - processingGuarantee
                type: object
                x-kubernetes-validations:
                - message: set exactly one of applicationId and groupId
                  rule: has(self.applicationId) != has(self.groupId)
                - message: "at_least_once needs cleanShutdown: true, your word that the app is stopped cleanly; after a crash its state is ahead of its offsets"
                  rule: >-
                    self.processingGuarantee != 'at_least_once' || (has(self.cleanShutdown) &&
                    self.cleanShutdown)
                - message: applicationId and groupId cannot change; apply another Migration
                  rule: "(has(self.applicationId) ? self.applicationId : has(self.groupId) ? self.groupId : '') == (has(oldSelf.applicationId) ? oldSelf.applicationId : has(oldSelf.groupId) ? oldSelf.groupId : '')"
              stores:
                description: Stores that need more than a plain copy. The others are discovered.
                items:
                  properties:
                    changelogNumPartitions:
                      description: Overrides `target.changelogNumPartitions` for this store.
                      format: int32
                      maximum: 10000.0
                      minimum: 1.0
                      nullable: true
                      type: integer
                    emitFrontier:
                      description: "For StoatFlow: seeds the emit frontier of an aggregation that emits on window close."
                      type: boolean
                    extraTopicConfigs:
                      additionalProperties:
                        type: string
                      description: Configs of the target changelog that override those which Causey would set.
                      type: object
                    layout:
                      description: "For StoatFlow: the bytes to write, in place of the preset for the store's type."
                      nullable: true
                      properties:
                        key:
                          description: The fields of the key.
                          items:
                            enum:
                            - key
                            - keyLength
                            - value
                            - valueLength
                            - timestamp
                            - start
                            - end
                            - sequence
                            - side
                            - primaryKey
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                        tombstone:
                          description: >-
                            The value, in hexadecimal, that stands for a delete. The default is a null
                            value.
                          nullable: true
                          pattern: ^([0-9a-fA-F]{2}){1,64}$
                          type: string
                        value:
                          description: The fields of the value.
                          items:
                            enum:
                            - key
                            - keyLength
                            - value
                            - valueLength
                            - timestamp
                            - start
                            - end
                            - sequence
                            - side
                            - primaryKey
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                      required:
                      - key
                      - value
                      type: object
                    name:
                      description: The store's name in the source.
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    recordHeaders:
                      description: "For StoatFlow: carries the records' headers, for a headers-aware store. Kafka Streams targets always get them."
                      type: boolean
                    sourceTopic:
                      description: |-
                        The input topic that this store is a table of. Where the source reuses that topic as the changelog, the
                        target's changelog is built from it.
                      nullable: true
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    targetName:
                      description: Its name in the target. The default is the same.
                      nullable: true
                      pattern: ^[a-zA-Z0-9._-]{1,249}$
                      type: string
                    type:
                      description: Needed where records are rewritten or moved between partitions.
                      enum:
                      - kv
                      - kv-timestamped
                      - window
                      - window-timestamped
                      - window-duplicates
                      - session
                      - versioned
                      - fk-subscription
                      - outer-join
                      - null
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              suspend:
                description: Stops all work, the watch on the rollback line included.
                type: boolean
              target:
                description: What replaces it.
                properties:
                  acceptDifferences:
                    description: "For a TopicView: goes on although the view does not give what the app wrote."
                    type: boolean
                  acceptUnconfirmedLayout:
                    description: Writes StoatFlow changelogs although no rehearsal has confirmed their layout.
                    type: boolean
                  applicationId:
                    description: The new app's `application.id`.
                    maxLength: 234
                    nullable: true
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                  changelogNumPartitions:
                    description: The partition count of the new app's changelogs, where it is not the source's.
                    format: int32
                    maximum: 10000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  consumers:
                    description: "For a TopicView: the groups that move from `source.outputTopic` to the view."
                    items:
                      properties:
                        group:
                          description: The group that reads the old topic.
                          minLength: 1
                          type: string
                        targetGroup:
                          description: The group that will read the view. The default is the same one.
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - group
                      type: object
                    maxItems: 100
                    type: array
                  defaultPartitioner:
                    description: |-
                      Your word that the producers of the inputs use Java's default partitioner. Needed to spread the state of a
                      single partition, where an audit can show nothing.
                    type: boolean
                  ignoreGroups:
                    description: "For a TopicView: readers of `source.outputTopic` that are knowingly left behind."
                    items:
                      type: string
                    type: array
                  inputTopics:
                    additionalProperties:
                      type: string
                    description: Inputs that a topic with another partition count replaces, old to new.
                    type: object
                  internalTopics:
                    additionalProperties:
                      type: string
                    description: New names for repartition topics, old to new, without the application id.
                    type: object
                  name:
                    description: The TopicView or Pipeline that takes over.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9][a-z0-9.-]*$
                    type: string
                  replicationFactor:
                    description: >-
                      The replication factor of the topics that Causey creates. The default is each
                      source topic's.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  sameTopology:
                    description: >-
                      Your word that the new app's topology is the old one's, generated names
                      included.
                    type: boolean
                  topology:
                    description: >-
                      The text of the new app's `Topology.describe()`, against which plan matches
                      stores and topics.
                    maxLength: 500000
                    nullable: true
                    type: string
                  type:
                    default: KafkaStreams
                    description: What kind of thing takes over.
                    enum:
                    - KafkaStreams
                    - StoatFlow
                    - TopicView
                    - Pipeline
                    type: string
                  workloadRef:
                    description: >-
                      The workload that Causey starts at CutOver. It must be at zero replicas until
                      then.
                    nullable: true
                    properties:
                      kind:
                        description: The workload's kind.
                        enum:
                        - Deployment
                        - StatefulSet
                        type: string
                      name:
                        description: The workload's name.
                        maxLength: 253
                        pattern: ^[a-z0-9][a-z0-9.-]*$
                        type: string
                      replicas:
                        description: The replicas to start it with. The default is the number that the source had.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                    required:
                    - kind
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: >-
                    applicationId is required for the types KafkaStreams and StoatFlow, and only
                    for them
                  rule: (self.type in ['KafkaStreams', 'StoatFlow']) == has(self.applicationId)
                - message: name is required for the types TopicView and Pipeline, and only for them
                  rule: (self.type in ['TopicView', 'Pipeline']) == has(self.name)
                - message: consumers is required for the type TopicView, and only for it
                  rule: (self.type == 'TopicView') == (has(self.consumers) && size(self.consumers) > 0)
                - message: set topology or sameTopology, not both
                  rule: "!has(self.topology) || !has(self.sameTopology) || !self.sameTopology"
            required:
            - kafka
            - source
            - target
            type: object
            x-kubernetes-validations:
            - message: target.applicationId must differ from source.applicationId
              rule: "!has(self.source.applicationId) || !has(self.target.applicationId) || self.source.applicationId != self.target.applicationId"
            - message: source.applicationId is required for this target.type
              rule: "!(self.target.type in ['KafkaStreams', 'StoatFlow']) || has(self.source.applicationId)"
            - message: source.outputTopic is required for target.type TopicView
              rule: self.target.type != 'TopicView' || has(self.source.outputTopic)
            - message: target.workloadRef must differ from source.workloadRef
              rule: "!has(self.source.workloadRef) || !has(self.target.workloadRef) || self.source.workloadRef.kind != self.target.workloadRef.kind || self.source.workloadRef.name != self.target.workloadRef.name"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that GitOps tools read. Each kind flattens it into its own.
            nullable: true
            properties:
              checks:
                description: The checks of the plan and of the verification.
                items:
                  properties:
                    message:
                      description: What was found, and why it matters.
                      type: string
                    name:
                      description: What was checked.
                      type: string
                    remedy:
                      description: What to do about it.
                      nullable: true
                      type: string
                    result:
                      description: "`Waiting` holds up only the last stretch; `Failed` stops the migration."
                      enum:
                      - Passed
                      - Warning
                      - Waiting
                      - Failed
                      type: string
                  required:
                  - message
                  - name
                  - result
                  type: object
                type: array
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
              phase:
                default: Planning
                description: Where the migration stands, for display. Wait on the conditions.
                enum:
                - Planning
                - Planned
                - Translating
                - Seeding
                - Verifying
                - Verified
                - CuttingOver
                - CutOver
                - Retiring
                - Retired
                - RollingBack
                - RolledBack
                type: string
              rollbackLine:
                description: Whether a rollback is still free.
                nullable: true
                properties:
                  consistencyPoint:
                    additionalProperties:
                      items:
                        format: int64
                        type: integer
                      type: array
                    description: "The source's offsets when it stopped: for each topic, one per partition."
                    type: object
                  evidence:
                    description: What showed the change.
                    type: string
                  rollback:
                    description: What a rollback would do now.
                    type: string
                  since:
                    description: When the state last changed.
                    nullable: true
                    type: string
                  state:
                    description: "`Open`: the target has never run. `AtRisk`: it has started. `Crossed`: it has committed."
                    enum:
                    - Open
                    - AtRisk
                    - Crossed
                    type: string
                required:
                - evidence
                - rollback
                - state
                type: object
              stores:
                description: The copy of each changelog and repartition topic.
                items:
                  properties:
                    digest:
                      description: A digest of the records written, in their order.
                      nullable: true
                      type: string
                    lag:
                      description: How many of the source's offsets are still to come.
                      format: int64
                      type: integer
                    name:
                      description: The store, or the repartition topic without its application id.
                      type: string
                    offsetsCopied:
                      description: How many of the source's offsets the copy has passed.
                      format: int64
                      type: integer
                    records:
                      description: How many records have been written there.
                      format: int64
                      type: integer
                    targetTopic:
                      description: The topic that it is copied to.
                      type: string
                    verified:
                      description: Whether all that was written has been read back.
                      type: boolean
                  required:
                  - lag
                  - name
                  - offsetsCopied
                  - records
                  - targetTopic
                  - verified
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Migration
        type: object
    served: true
    storage: true
    subresources:
      status: {}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topicviews.causey.dev
spec:
  group: causey.dev
  names:
    categories:
    - causey
    kind: TopicView
    plural: topicviews
    shortNames:
    - cview
    singular: topicview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.topic
      name: Topic
      type: string
    - jsonPath: .status.source
      name: Source
      type: string
    - jsonPath: .status.bootstrapServers
      name: Bootstrap
      type: string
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
        description: >-
          A read-only topic that filters and projects another with SQL, and copies no
          data.
        properties:
          spec:
            properties:
              gateway:
                default: default
                description: The ViewGateway that serves the view.
                maxLength: 253
                minLength: 1
                type: string
              headers:
                description: The only headers that pass unchanged. `[]` drops them all. By default all pass.
                items:
                  maxLength: 256
                  type: string
                maxItems: 100
                nullable: true
                type: array
              key:
                description: >-
                  An SQL expression for each record's key. `"NULL"` drops keys. By default they
                  pass unchanged.
                maxLength: 65536
                minLength: 1
                nullable: true
                type: string
              maskedHeaders:
                description: Headers that pass with their value replaced by its keyed hash.
                items:
                  maxLength: 256
                  type: string
                maxItems: 100
                type: array
              maskingKeySecretRef:
                description: "Holds the key for `KEYED_HASH` and `maskedHeaders`: 16 bytes or more. The key in the Secret defaults to `key`."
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
              onError:
                default:
                  type: FAIL_FETCH
                description: What becomes of a record that the statement cannot handle.
                properties:
                  type:
                    default: FAIL_FETCH
                    description: "`FAIL_FETCH` delivers everything before the record, then fails its partition. `DROP` skips and counts it."
                    enum:
                    - FAIL_FETCH
                    - DROP
                    type: string
                type: object
              suspend:
                description: Stops serving. Consumers keep their offsets and wait.
                type: boolean
              tombstones:
                description: "`FILTER` puts a tombstone to the WHERE clause with every field NULL. `PASS` shows every one, and so its key."
                enum:
                - FILTER
                - PASS
                type: string
              topicName:
                description: >-
                  The topic that clients read. The default is `metadata.name`, which cannot hold
                  an underscore.
                nullable: true
                pattern: ^[a-zA-Z0-9._-]{1,249}$
                type: string
              transformation:
                description: Which records and fields the view shows.
                properties:
                  statement:
                    description: "`SELECT … FROM topic [WHERE …]`. The topic cannot change later, since consumers' offsets belong to it."
                    maxLength: 65536
                    minLength: 1
                    type: string
                  type:
                    default: sql
                    description: The statement's language.
                    enum:
                    - sql
                    type: string
                required:
                - statement
                type: object
            required:
            - transformation
            type: object
            x-kubernetes-validations:
            - message: maskedHeaders needs maskingKeySecretRef
              rule: "!has(self.maskedHeaders) || size(self.maskedHeaders) == 0 || has(self.maskingKeySecretRef)"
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
              droppedRecords:
                description: >-
                  How often `DROP` has skipped a record, once for each consumer, since the spec
                  changed or the gateway started.
                format: int64
                type: integer
              lastError:
                description: The latest record that could not be transformed.
                nullable: true
                properties:
                  offset:
                    description: The record's offset.
                    format: int64
                    type: integer
                  partition:
                    description: The record's partition.
                    format: int32
                    type: integer
                  reason:
                    description: What is wrong with it. This never quotes the record.
                    type: string
                required:
                - offset
                - partition
                - reason
                type: object
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              partitions:
                description: How many partitions the view has.
                format: int32
                nullable: true
                type: integer
              source:
                description: The topic that the view reads.
                nullable: true
                type: string
              topic:
                description: The topic that clients read.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: TopicView
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.causey.dev
spec:
  group: causey.dev
  names:
    categories:
    - causey
    kind: Pipeline
    plural: pipelines
    shortNames:
    - cpipe
    singular: pipeline
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.topic
      name: Topic
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.lag
      name: Lag
      type: integer
    - jsonPath: .status.rowsLoaded
      name: Rows
      type: integer
    - jsonPath: .status.rejects
      name: Rejects
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Loads a Kafka topic into a PostgreSQL table, each record exactly once.
        properties:
          spec:
            properties:
              destination:
                description: Where to load it.
                properties:
                  postgres:
                    description: A PostgreSQL table.
                    properties:
                      caSecretRef:
                        description: |-
                          The certificates that the server's must chain to, as PEM. It makes `sslmode=verify-full` the default. The key
                          defaults to `ca.crt`.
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
                      connectionSecretRef:
                        description: Holds a `postgresql://` URI. The key defaults to `uri`.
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
                      deleteOnTombstone:
                        description: Whether a record with a null value deletes the row that its key names.
                        type: boolean
                      keyFields:
                        description: >-
                          The fields that identify a row. A later record with the same key replaces the
                          row.
                        items:
                          maxLength: 63
                          type: string
                        maxItems: 32
                        type: array
                      schema:
                        default: public
                        description: The schema, which is created if it is missing.
                        maxLength: 63
                        minLength: 1
                        type: string
                      table:
                        description: >-
                          The table, spelt exactly. It is created if it is missing, and so is
                          `{table}_rejects`.
                        maxLength: 55
                        minLength: 1
                        type: string
                    required:
                    - connectionSecretRef
                    - table
                    type: object
                    x-kubernetes-validations:
                    - message: deleteOnTombstone needs keyFields
                      rule: "!has(self.deleteOnTombstone) || !self.deleteOnTombstone || has(self.keyFields) && size(self.keyFields) > 0"
                required:
                - postgres
                type: object
              kafka:
                description: The cluster that holds the topic.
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
              onError:
                description: What to do with a record that cannot be loaded.
                properties:
                  type:
                    description: "`DEAD_LETTER` keeps the record in `{table}_rejects` and goes on. `FAIL` stops at it."
                    enum:
                    - DEAD_LETTER
                    - FAIL
                    type: string
                required:
                - type
                type: object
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
                default: 1
                description: How many workers share the topic's partitions.
                format: int32
                maximum: 64.0
                minimum: 1.0
                type: integer
              source:
                description: What to read.
                properties:
                  fields:
                    description: One for each column to fill.
                    items:
                      properties:
                        format:
                          description: |-
                            How the value is written. For numbers: `decimal-comma`. For dates and times: `epoch-days`, `epoch-seconds`,
                            `epoch-millis`, `epoch-micros`, `epoch-nanos`, or a pattern such as `%d/%m/%Y %H:%M`.
                          nullable: true
                          type: string
                        name:
                          description: The column's name, and the default path.
                          maxLength: 63
                          minLength: 1
                          type: string
                        path:
                          description: |-
                            Where the value is: `customer.city`, `items[0].sku`, an XML `@attribute`, `$value`, `$key`, `$key.id`,
                            `$headers.NAME`, `$topic`, `$partition`, `$offset` or `$timestamp`.
                          maxLength: 1024
                          minLength: 1
                          nullable: true
                          type: string
                        timeZone:
                          description: >-
                            For timestamptz, the zone of times that have no offset, such as `UTC` or
                            `Europe/Paris`.
                          nullable: true
                          type: string
                        type:
                          description: |-
                            One of string, boolean, tinyint, smallint, int, bigint, float, double, decimal(p,s), varchar(n), char(n), date,
                            timestamp, timestamptz, uuid, json and xml.
                          pattern: >-
                            (?i)^\s*(string|boolean|tinyint|smallint|int|bigint|float|double|date|timestamp|timestamptz|uuid|json|xml|decimal\s*\(\s*\d+\s*(,\s*\d+\s*)?\)|(var)?char\s*\(\s*\d+\s*\))\s*$
                          type: string
                      required:
                      - name
                      - type
                      type: object
                    maxItems: 1000
                    minItems: 1
                    type: array
                  format:
                    description: How each record's value is written.
                    properties:
                      delimiter:
                        description: For CSV, the character between columns. The default is a comma.
                        maxLength: 2
                        minLength: 1
                        nullable: true
                        type: string
                      encoding:
                        description: >-
                          The character encoding, such as `UTF-16LE` or `windows-1252`. The default is
                          UTF-8.
                        nullable: true
                        type: string
                      header:
                        description: >-
                          For CSV, whether each record's first line names its columns. Without it,
                          columns go by position.
                        nullable: true
                        type: boolean
                      rowElement:
                        description: For XML, the element that makes a row. By default it is each top-level element.
                        nullable: true
                        type: string
                      type:
                        description: The format, which is never guessed.
                        enum:
                        - Json
                        - Csv
                        - Xml
                        - Avro
                        type: string
                    required:
                    - type
                    type: object
                    x-kubernetes-validations:
                    - message: delimiter and header are for type Csv
                      rule: self.type == 'Csv' || !has(self.delimiter) && !has(self.header)
                    - message: rowElement is for type Xml
                      rule: self.type == 'Xml' || !has(self.rowElement)
                    - message: Avro has no encoding
                      rule: self.type != 'Avro' || !has(self.encoding)
                  groupId:
                    description: >-
                      The consumer group, which nothing else may use. The default is
                      `causey.{namespace}.{name}`.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                  keyFormat:
                    description: >-
                      How each record's key is written. It matters for `$key` paths and for
                      `deleteOnTombstone`.
                    enum:
                    - Text
                    - Integer
                    - Json
                    - Avro
                    type: string
                  startFrom:
                    description: Where to begin, the first time that this topic is loaded into this table.
                    enum:
                    - Earliest
                    - GroupOffsets
                    type: string
                  topic:
                    description: The topic. The default is `{topicPrefix}.{name}`.
                    nullable: true
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                  topicPrefix:
                    description: The start of the default topic's name. The default is `oss`.
                    nullable: true
                    pattern: ^[a-zA-Z0-9._-]{1,249}$
                    type: string
                required:
                - fields
                - format
                type: object
              suspend:
                description: |-
                  Stops loading and leaves the consumer group. Once the Ready condition's reason is `Suspended`, the group's
                  offsets may be reset.
                type: boolean
            required:
            - destination
            - kafka
            - source
            type: object
            x-kubernetes-validations:
            - message: each of keyFields must be the name of one of source.fields
              rule: "!has(self.destination.postgres.keyFields) || self.destination.postgres.keyFields.all(k, self.source.fields.exists(f, f.name == k))"
            - message: Avro needs kafka.schemaRegistry
              rule: >-
                has(self.kafka.schemaRegistry) || !(self.source.format.type == 'Avro' ||
                has(self.source.keyFormat) && self.source.keyFormat == 'Avro')
          status:
            default:
              observedGeneration: -1
            description: The part of a status that GitOps tools read. Each kind flattens it into its own.
            nullable: true
            properties:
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
              groupId:
                description: The consumer group that shows the lag.
                type: string
              lag:
                description: How many offsets the table is behind the end of the topic.
                format: int64
                nullable: true
                type: integer
              lastError:
                description: The latest reject's position and reason, or whatever last interrupted the work.
                nullable: true
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              rejects:
                description: Records kept in `{table}_rejects`.
                format: int64
                nullable: true
                type: integer
              replicas:
                description: How many worker pods are at work. It is absent with embedded workers.
                format: int32
                nullable: true
                type: integer
              rowsLoaded:
                description: Rows inserted or upserted.
                format: int64
                nullable: true
                type: integer
              selector:
                description: The label selector of the worker pods, for a HorizontalPodAutoscaler.
                nullable: true
                type: string
              tombstones:
                description: >-
                  Records with a null value. They delete a row under `deleteOnTombstone`, and are
                  otherwise only counted.
                format: int64
                nullable: true
                type: integer
              topic:
                description: The topic that is read.
                type: string
            type: object
        required:
        - spec
        title: Pipeline
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
