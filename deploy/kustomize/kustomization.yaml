apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../charts/causey/definitions
  - namespace.yaml
  # The chart's defaults, as `make manifests` renders them.
  - operator.yaml
configurations:
  - worker-image.yaml
