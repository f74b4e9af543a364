# Hands a consumer's place to a Pipeline, which waits until the Migration has given its group offsets.
apiVersion: causey.dev/v1alpha1
kind: Pipeline
metadata: {name: payments}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  source:
    topic: payments
    startFrom: GroupOffsets
    format: {type: Json}
    fields:
      - {name: id, type: bigint}
      - {name: amount, type: "decimal(12,2)"}
  destination:
    postgres: {connectionSecretRef: {name: orders-db}, table: payments}
---
apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {name: payments-loader}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  desiredState: Planned # then CutOver
  source:
    groupId: payments-loader
    processingGuarantee: at_least_once
    cleanShutdown: true
    inputTopics: [payments]
    workloadRef: {kind: Deployment, name: payments-loader}
  target: {type: Pipeline, name: payments}
