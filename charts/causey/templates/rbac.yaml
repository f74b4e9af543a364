{{- $kind := ternary "ClusterRole" "Role" (empty .Values.watchNamespace) }}
{{- $name := printf "%s-%s-operator" .Release.Namespace .Release.Name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "causey.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .Values.watchNamespace }}
  namespace: {{ . }}
  {{- end }}
rules:
  - apiGroups: [causey.dev]
    resources: [migrations, pipelines, topicviews, viewgateways]
    verbs: [list, watch]
  # A Migration reads its target.
  - apiGroups: [causey.dev]
    resources: [pipelines, topicviews]
    verbs: [get]
  - apiGroups: [causey.dev]
    resources: [migrations/status, pipelines/status, topicviews/status, viewgateways/status]
    verbs: [update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Secrets are read by name, and never listed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # A cutover scales workloads, and waits for their pods to end.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- if eq .Values.workers.mode "pods" }}
  # Workers. Annotating a pod makes the kubelet refresh its Secret at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .Values.watchNamespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  {{- include "causey.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "causey.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Release.Name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "causey.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}}
subjects:
  {{- include "causey.subjects" . | nindent 2 }}
