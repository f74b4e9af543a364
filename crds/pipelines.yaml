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
