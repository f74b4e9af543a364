# Loads a topic into a table. Secret orders-db holds a postgresql:// URI under the key uri.
apiVersion: causey.dev/v1alpha1
kind: Pipeline
metadata: {name: orders}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  source:
    topic: orders
    format: {type: Json}
    fields:
      - {name: id, type: bigint}
      - {name: email, type: string}
      - {name: total, type: "decimal(12,2)"}
  destination:
    postgres:
      connectionSecretRef: {name: orders-db}
      table: orders
      keyFields: [id]
