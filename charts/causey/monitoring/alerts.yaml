groups:
  - name: causey
    rules:
      - alert: CauseyHasNoLeader
        expr: absent(causey_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Causey operator is leading, so no status changes and no cutover goes on.
      - alert: CauseyReconcilesFail
        expr: sum by (kind) (rate(causey_reconciles_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps failing the operator's requests for {{ $labels.kind }} resources. See its log.
      - alert: CauseyResourceStalled
        expr: max by (kind, namespace, name) (causey_resource_state{state="Stalled"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person. Its Ready condition says why."
      # A Migration may wait for days, for its copy or for a person.
      - alert: CauseyResourceNotReady
        expr: max by (kind, namespace, name) (causey_resource_state{state="Reconciling", kind!="Migration"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not ready. Its Ready condition says why."
      - alert: CauseyTargetHasNotCommitted
        expr: max by (namespace, name) (causey_migration_rollback_line) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The target of Migration {{ $labels.namespace }}/{{ $labels.name }} has started, but has committed nothing.
      - alert: CauseyPipelineFallsBehind
        expr: >-
          max by (namespace, name) (causey_pipeline_lag) > 10000
          and max by (namespace, name) (deriv(causey_pipeline_lag[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.namespace }}/{{ $labels.name }} is {{ $value }} offsets behind, and losing ground.
      - alert: CauseyPipelineRejectsRecords
        expr: max by (namespace, name) (increase(causey_pipeline_rejects_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pipeline {{ $labels.namespace }}/{{ $labels.name }} has put records into its rejects table.
      - alert: CauseyViewDropsRecords
        expr: sum by (namespace, view) (increase(causey_view_dropped_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: View {{ $labels.view }} skips records that its statement cannot handle. Its status shows the latest.
