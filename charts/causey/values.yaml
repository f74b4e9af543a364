image:
  # Where you have pushed the image that the Dockerfile builds. The operator and its workers share it.
  repository: causey
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. Each namespace that has workers needs its own copy.
  pullSecrets: []

# The only namespace to serve, with a Role in place of a ClusterRole. Empty serves them all.
watchNamespace: ""

crds:
  # Upgrades the CRDs with the release, and leaves them when it is uninstalled. Only one release in a cluster can.
  install: true

operator:
  # One leads, and the others wait.
  replicas: 1
  logFormat: json
  logLevel: info
  # For /metrics and the probes. In an IPv6 cluster, set the host to "[::]".
  host: 0.0.0.0
  port: 8080
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  priorityClassName: ""

workers:
  # pods: a Job or a Deployment for each resource. embedded: tasks of the operator, with no Service for a gateway.
  mode: pods
  # A resource's spec.pod replaces each of these.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For all three, such as the labels that your Prometheus selects by.
  labels: {}
