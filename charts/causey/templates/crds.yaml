{{- /* Helm never upgrades what is under crds/, so these are templates. Deleting one would delete every resource. */}}
{{- if .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (.Files.Get "definitions/crds.yaml") -1 | compact }}
{{- $crd := fromYaml . }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
