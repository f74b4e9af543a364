# Installs the operator from a Git repository that holds the chart.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: causey, namespace: flux-system}
spec:
  url: https://git.example.com/causey.git
  ref: {branch: main}
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: causey, namespace: flux-system}
spec:
  releaseName: causey
  targetNamespace: causey-system
  interval: 1h
  install: {createNamespace: true}
  chart:
    spec:
      chart: charts/causey
      sourceRef: {kind: GitRepository, name: causey}
  values:
    image: {repository: registry.example.com/causey}
