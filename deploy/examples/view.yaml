# Serves a filtered topic inside the cluster, at causey-gateway-default:6969.
apiVersion: causey.dev/v1alpha1
kind: ViewGateway
metadata: {name: default}
spec:
  kafka: {bootstrapServers: "kafka.kafka:9092"}
  listener: {metricsPort: 9090}
---
apiVersion: causey.dev/v1alpha1
kind: TopicView
metadata: {name: orders-fr}
spec:
  topicName: orders_fr_view
  transformation:
    statement: SELECT orderId, country, item, amount FROM orders WHERE country = 'FR'
