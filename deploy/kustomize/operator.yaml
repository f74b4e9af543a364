---
# Source: causey/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: causey
  namespace: causey-system
  labels:
    app.kubernetes.io/name: causey
    app.kubernetes.io/instance: causey
    app.kubernetes.io/component: operator
---
# Source: causey/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: causey-system-causey-operator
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
---
# Source: causey/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: causey-system-causey-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: causey-system-causey-operator}
subjects:
  - kind: ServiceAccount
    name: causey
    namespace: causey-system
---
# Source: causey/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: causey
  namespace: causey-system
  labels:
    app.kubernetes.io/name: causey
    app.kubernetes.io/instance: causey
    app.kubernetes.io/component: operator
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [causey]
    verbs: [get, update]
---
# Source: causey/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: causey
  namespace: causey-system
  labels:
    app.kubernetes.io/name: causey
    app.kubernetes.io/instance: causey
    app.kubernetes.io/component: operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: causey}
subjects:
  - kind: ServiceAccount
    name: causey
    namespace: causey-system

---
# Source: causey/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: causey
  namespace: causey-system
  labels:
    app.kubernetes.io/name: causey
    app.kubernetes.io/instance: causey
    app.kubernetes.io/component: operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: causey
      app.kubernetes.io/instance: causey
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: causey
        app.kubernetes.io/instance: causey
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: causey
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "causey:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --workers=pods
            - --lease=causey
            - --listen=0.0.0.0:8080
            - --log-format=json
          env:
            - name: CAUSEY_WORKER_IMAGE
              value: "causey:0.1.0"
            - name: CAUSEY_WORKER_DEFAULTS
              value: "{\"imagePullPolicy\":\"IfNotPresent\",\"imagePullSecrets\":[],\"pod\":{\"nodeSelector\":{},\"resources\":{\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"}},\"tolerations\":[]}}"
            - name: RUST_LOG
              value: causey=info
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {"requests":{"cpu":"50m","memory":"128Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
