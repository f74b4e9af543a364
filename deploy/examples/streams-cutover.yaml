# Moves a Kafka Streams app to a new application id. Both Deployments carry the annotation
# causey.dev/allow-scaling: "true", and orders-v2 starts at zero replicas.
apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {name: orders}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  desiredState: Planned # then Synced, CutOver and Retired
  source:
    applicationId: orders-v1
    processingGuarantee: exactly_once
    inputTopics: [orders, customers]
    workloadRef: {kind: Deployment, name: orders-v1}
  target:
    applicationId: orders-v2
    sameTopology: true
    workloadRef: {kind: Deployment, name: orders-v2}
  pod:
    resources:
      requests: {cpu: 1, memory: 512Mi}
