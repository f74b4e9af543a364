{{- define "causey.monitoringMetadata" -}}
{{ include "causey.metadata" . }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "causey.monitoringMetadata" . | nindent 2 }}
spec:
  # The operator, and the gateways that have a metricsPort.
  selector:
    matchLabels: {app.kubernetes.io/name: causey}
  namespaceSelector:
    {{- if .Values.watchNamespace }}
    matchNames: {{ list .Release.Namespace .Values.watchNamespace | uniq | toJson }}
    {{- else }}
    any: true
    {{- end }}
  podMetricsEndpoints:
    # A resource's metrics keep its own namespace, not the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "causey.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "causey.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  causey.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
