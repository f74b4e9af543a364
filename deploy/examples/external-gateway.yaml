# A gateway for clients outside the cluster, in front of a Strimzi cluster. Secret causey needs the annotation
# causey.dev/allowed-hosts: prod-kafka-bootstrap, and views.example.com must lead to the load balancer.
apiVersion: causey.dev/v1alpha1
kind: ViewGateway
metadata: {name: partners}
spec:
  kafka:
    bootstrapServers: prod-kafka-bootstrap:9093
    tls: {caSecretRef: {name: prod-cluster-ca-cert}}
    authentication: {type: ScramSha512, username: causey, secretRef: {name: causey}}
  listener:
    advertisedHost: views.example.com
    tls: {secretRef: {name: views-tls}}
    service: {type: LoadBalancer}
