apiVersion: v1
kind: Namespace
metadata:
  name: causey-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
