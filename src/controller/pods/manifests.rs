//! The objects that run a resource's engine.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::fleet::Fleet;
use super::wire::{BRIEF_FILE, KEY_FILE};
use super::{Order, WORKER_LABEL};
use crate::controller::engine::{Exposure, Shape};

pub const STATUS_PORT_NAME: &str = "status";
/// Above every port that a gateway may choose.
const STATUS_PORT: u16 = 65500;
const MOUNT: &str = "/etc/causey";
/// How long a pod behind a Service goes on serving, so that every node has stopped sending it clients.
const DRAIN_SECONDS: u32 = 3;

fn labels(order: &Order) -> Value {
    json!({
        WORKER_LABEL: order.name,
        "app.kubernetes.io/name": "causey",
        "app.kubernetes.io/component": order.role,
        "app.kubernetes.io/managed-by": "causey",
    })
}

fn metadata(order: &Order) -> Value {
    json!({"name": order.name, "labels": labels(order), "annotations": {}, "ownerReferences": [order.owner]})
}

pub fn secret(order: &Order, brief: &str, key: &str) -> Value {
    let data = json!({BRIEF_FILE: BASE64_STANDARD.encode(brief), KEY_FILE: BASE64_STANDARD.encode(key)});
    json!({"metadata": metadata(order), "data": data})
}

pub fn job(order: &Order, shape: &Shape, fleet: &Fleet) -> Value {
    let template = pod(order, shape, fleet, "OnFailure");
    json!({"metadata": metadata(order), "spec": {"backoffLimit": i32::MAX, "template": template}})
}

pub fn deployment(order: &Order, shape: &Shape, fleet: &Fleet) -> Value {
    let spec = json!({
        "replicas": shape.replicas,
        "revisionHistoryLimit": 2,
        "selector": {"matchLabels": {WORKER_LABEL: order.name}},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": pod(order, shape, fleet, "Always"),
    });
    json!({"metadata": metadata(order), "spec": spec})
}

pub fn service(order: &Order, exposure: &Exposure, ports: &BTreeSet<u16>) -> Value {
    let port = |port: &u16| {
        let mut entry = json!({"name": format!("kafka-{port}"), "port": port, "protocol": "TCP"});
        // Clients are told the gateway's own ports, so the node's must be the same.
        if exposure.kind == "NodePort" {
            entry["nodePort"] = json!(port);
        }
        entry
    };
    let ports: Vec<_> = ports.iter().map(port).collect();
    let mut metadata = metadata(order);
    metadata["annotations"] = json!(exposure.annotations);
    json!({"metadata": metadata, "spec": {"type": exposure.kind, "selector": {WORKER_LABEL: order.name}, "ports": ports}})
}

/// It meets the restricted Pod Security level. The image names the user, so that OpenShift may choose another.
fn pod(order: &Order, shape: &Shape, fleet: &Fleet, restart: &str) -> Value {
    let (own, defaults) = (&shape.pod, &fleet.defaults);
    let probe = |path, period| json!({"httpGet": {"path": path, "port": STATUS_PORT_NAME}, "periodSeconds": period, "timeoutSeconds": 5});
    let metrics = shape.metrics_port.map(|port| json!({"name": "metrics", "containerPort": port}));
    let ports =
        Vec::from_iter([json!({"name": STATUS_PORT_NAME, "containerPort": STATUS_PORT})].into_iter().chain(metrics));
    let container = json!({
        "name": "worker",
        "image": fleet.image,
        "imagePullPolicy": defaults.image_pull_policy,
        "args": [
            "worker",
            order.role,
            format!("--dir={MOUNT}"),
            "--host=$(POD_IP)",
            format!("--port={STATUS_PORT}"),
            "--log-format=json",
        ],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": ports,
        "readinessProbe": probe("/readyz", 2),
        "livenessProbe": probe("/healthz", 20),
        "lifecycle": shape.service.as_ref().map(|_| json!({"preStop": {"sleep": {"seconds": DRAIN_SECONDS}}})),
        "resources": own.resources.as_ref().or(defaults.pod.resources.as_ref()),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": "brief", "mountPath": MOUNT, "readOnly": true}, {"name": "tmp", "mountPath": "/tmp"}],
    });
    let spread = json!({
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {WORKER_LABEL: order.name}},
    });
    let spec = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "restartPolicy": restart,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "imagePullSecrets": defaults.image_pull_secrets,
        "nodeSelector": own.node_selector.as_ref().or(defaults.pod.node_selector.as_ref()),
        "tolerations": own.tolerations.as_ref().or(defaults.pod.tolerations.as_ref()),
        "topologySpreadConstraints": [spread],
        "containers": [without_nulls(container)],
        "volumes": [{"name": "brief", "secret": {"secretName": order.name}}, {"name": "tmp", "emptyDir": {}}],
    });
    json!({"metadata": {"labels": labels(order)}, "spec": without_nulls(spec)})
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
