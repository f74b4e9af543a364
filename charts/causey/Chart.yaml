apiVersion: v2
name: causey
description: A Kubernetes operator that moves Kafka workloads without losing or repeating a record
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kafka, migration, operator, postgresql]
