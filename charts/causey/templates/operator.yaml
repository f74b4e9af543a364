{{- $pullSecrets := list }}
{{- range .Values.image.pullSecrets }}
{{- $pullSecrets = append $pullSecrets (dict "name" .) }}
{{- end }}
{{- $pod := omit .Values.workers "mode" }}
{{- $defaults := dict "imagePullPolicy" .Values.image.pullPolicy "imagePullSecrets" $pullSecrets "pod" $pod -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "causey.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels:
      {{- include "causey.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "causey.selector" . | nindent 8 }}
      {{- with .Values.operator.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with $pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "causey.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --workers={{ .Values.workers.mode }}
            - --lease={{ .Release.Name }}
            - --listen={{ .Values.operator.host }}:{{ .Values.operator.port }}
            - --log-format={{ .Values.operator.logFormat }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
          env:
            - name: CAUSEY_WORKER_IMAGE
              value: {{ include "causey.image" . | quote }}
            - name: CAUSEY_WORKER_DEFAULTS
              value: {{ toJson $defaults | quote }}
            - name: RUST_LOG
              value: causey={{ .Values.operator.logLevel }}
          ports:
            - {name: metrics, containerPort: {{ .Values.operator.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
