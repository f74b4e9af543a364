# An app that holds a Migration. Flux reads Causey's conditions as they are: it succeeds on Ready and fails on Stalled.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: orders, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: ./orders
  targetNamespace: shop
  interval: 10m
  prune: true
  wait: true
  # Long enough for the first copy.
  timeout: 1h
  patches:
    # Flux would put back the replicas that Causey sets. Remove this once Git has the numbers that the cutover left.
    - target: {kind: Deployment, name: orders-v(1|2)}
      patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: any
          annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}
