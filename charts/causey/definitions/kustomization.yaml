apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - migrations.yaml
  - pipelines.yaml
  - topicviews.yaml
  - viewgateways.yaml
