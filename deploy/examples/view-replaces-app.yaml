# Retires an app that only filters a topic, and moves its consumers to the view of view.yaml.
apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {name: orders-transformer}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  desiredState: Planned # then Verified
  source:
    applicationId: orders-transformer
    processingGuarantee: at_least_once
    cleanShutdown: true
    inputTopics: [orders]
    outputTopic: orders_fr_kstreams
  target:
    type: TopicView
    name: orders-fr
    consumers: [{group: fr-fulfillment}]
