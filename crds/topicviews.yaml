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
