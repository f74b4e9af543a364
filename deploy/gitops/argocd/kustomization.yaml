# A component for the kustomization that installs Argo CD. It adds the health check to argocd-cm.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.causey.dev_Migration=health.lua
      - resource.customizations.health.causey.dev_Pipeline=health.lua
      - resource.customizations.health.causey.dev_TopicView=health.lua
      - resource.customizations.health.causey.dev_ViewGateway=health.lua
