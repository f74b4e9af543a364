# Carries a Kafka Streams app's state to StoatFlow. You stop the old app and start the new one.
apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {name: totals}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  desiredState: Planned # then Verified
  source:
    applicationId: totals
    processingGuarantee: exactly_once
    inputTopics: [orders]
  target: {type: StoatFlow, applicationId: totals-stoatflow}
  stores:
    - {name: order-totals, type: kv-timestamped}
  rehearsal: {sourceApplicationId: totals-test, targetApplicationId: totals-stoatflow-test}
