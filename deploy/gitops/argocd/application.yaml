# An app that holds a Migration and the two Deployments which it scales.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: orders, namespace: argocd}
spec:
  project: default
  source: {repoURL: "https://git.example.com/shop.git", targetRevision: main, path: orders}
  destination: {name: in-cluster, namespace: shop}
  ignoreDifferences:
    - {group: apps, kind: Deployment, name: orders-v1, jsonPointers: [/spec/replicas]}
    - {group: apps, kind: Deployment, name: orders-v2, jsonPointers: [/spec/replicas]}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Without it, the next sync of any other change would put the replicas back.
    syncOptions: [RespectIgnoreDifferences=true]
