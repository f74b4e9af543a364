//! Driving Migrations from outside, through kubectl and the command line.

mod bare;
mod file;
mod resource;

pub use bare::{BareApp, INPUT_RECORDS, STOPPED_AT};
pub use file::MigrationFile;
pub use resource::{Migration, Status};

use serde_json::{Value, json};

use crate::fixture::{App, Guarantee, Trial};
use crate::namespace::resource;

/// The spec that migrates a trial's source to its target.
pub fn spec_for(trial: &Trial) -> Value {
    spec_between(&trial.source, &trial.target)
}

pub fn spec_between(source: &App, target: &App) -> Value {
    let mut spec = spec(&source.bootstrap, &source.id, &source.input_topics(), &target.id);
    if source.guarantee == Guarantee::AtLeastOnce {
        spec = merged(spec, json!({"source": {"processingGuarantee": "at_least_once", "cleanShutdown": true}}));
    }
    spec
}

/// `spec` with `changes` laid over it, as a merge patch would.
pub fn merged(mut spec: Value, changes: Value) -> Value {
    let (Some(fields), Value::Object(changes)) = (spec.as_object_mut(), &changes) else { return changes };
    for (name, change) in changes {
        let field = merged(fields.remove(name).unwrap_or_default(), change.clone());
        if !field.is_null() {
            fields.insert(name.clone(), field);
        }
    }
    spec
}

pub fn manifest(name: &str, spec: &Value) -> Value {
    resource("Migration", name, spec)
}

/// The least spec of an exactly-once app.
pub fn spec(bootstrap: &str, source: &str, inputs: &[&str], target: &str) -> Value {
    json!({
        "kafka": {"bootstrapServers": bootstrap},
        "source": {"applicationId": source, "processingGuarantee": "exactly_once", "inputTopics": inputs},
        "target": {"applicationId": target},
    })
}
