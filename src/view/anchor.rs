//! A view's anchor: an empty real topic with the view's name, on which the broker keeps its offsets and ACLs.

use uuid::Uuid;

use super::ledger::{self, Binding, Entry, Ledger};
use crate::api::status::Health;
use crate::kafka::{self, Client, NewTopic};

/// Too small for a useful record, so stray writes fail. A transaction's marker, of 78 bytes, must still fit, or the
/// stray producer's transaction could never end.
const SIZE_LIMIT: (&str, &str) = ("max.message.bytes", "80");

/// What the cluster says of a topic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seen {
    pub id: Uuid,
    pub partitions: i32,
    pub replication_factor: i16,
}

/// What has to happen before a view is fully served.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Serve,
    Grow(i32),
    Create(Seen),
    /// The source was re-created. Offsets on the old anchor would skip records of the new log.
    Discard(Uuid),
    /// A gateway stopped between creating the anchor and recording its id.
    Adopt {
        anchor: Uuid,
        source: Seen,
    },
    Refuse(Health),
}

pub struct Names<'a> {
    pub view: &'a str,
    pub source: &'a str,
}

pub fn next_step(names: &Names, ledger: &Ledger, anchor: Option<Seen>, source: Option<Seen>) -> Step {
    let Names { view, source: source_name } = *names;
    let is_anchor = |binding: &Binding| binding.anchor_id.is_some() && binding.anchor_id == source.map(|seen| seen.id);
    if view == source_name || ledger.bindings.get(source_name).is_some_and(is_anchor) {
        let message = format!("{source_name} is a view, and holds no data of its own; select from a real topic");
        return Step::Refuse(Health::stalled("SourceIsAView", message));
    }
    let binding = ledger.bindings.get(view);
    if let Some(anchor) = anchor {
        match binding.filter(|binding| binding.anchor_id.is_none_or(|id| id == anchor.id)) {
            None => return Step::Refuse(foreign(view)),
            Some(binding) if binding.source != source_name => {
                let message = format!(
                    "view {view} reads {}, and its consumers' offsets would be wrong on {source_name}; \
                     choose another topicName, or delete topic {view} to discard those offsets",
                    binding.source
                );
                return Step::Refuse(Health::stalled("SourceChanged", message));
            }
            Some(_) => {}
        }
    }
    let Some(source) = source else {
        let message = format!("topic {source_name} does not exist; the view starts when it does");
        return Step::Refuse(Health::reconciling("SourceNotFound", message));
    };
    match anchor.zip(binding) {
        None => Step::Create(source),
        Some((anchor, Binding { anchor_id: None, .. })) => Step::Adopt { anchor: anchor.id, source },
        Some((anchor, binding)) if binding.source_id != source.id => Step::Discard(anchor.id),
        Some((anchor, _)) if anchor.partitions < source.partitions => Step::Grow(source.partitions),
        Some(_) => Step::Serve,
    }
}

fn foreign(view: &str) -> Health {
    let message = format!("a real topic named {view} exists, and Causey did not create it; choose another topicName");
    Health::stalled("TopicExists", message)
}

impl Step {
    pub fn is_work(&self) -> bool {
        !matches!(self, Step::Serve | Step::Refuse(_))
    }

    /// What must be in the ledger before [`Step::perform`], so that a crash leaves no anchor unaccounted for.
    pub fn intent(&self, names: &Names) -> Option<Entry> {
        matches!(self, Step::Create(_)).then(|| self.entry(names, None)).flatten()
    }

    fn entry(&self, names: &Names, anchor_id: Option<Uuid>) -> Option<Entry> {
        let (Step::Create(source) | Step::Adopt { source, .. }) = self else { return None };
        let binding = Binding { anchor_id, source: names.source.to_owned(), source_id: source.id };
        Some(Entry::View { topic: names.view.to_owned(), binding })
    }

    /// Changes the cluster, and returns what to record of that.
    pub async fn perform(&self, names: &Names<'_>, client: &Client) -> Result<Option<Entry>, Health> {
        let (view, failed) = (names.view, |error| health(&ledger::Error::Kafka(error)));
        let anchor_id = match self {
            Step::Serve | Step::Refuse(_) => None,
            Step::Grow(partitions) => client.grow_topic(view, *partitions).await.map(|()| None).map_err(failed)?,
            Step::Discard(anchor) => {
                client.delete_topics(&[(view.to_owned(), *anchor)].into()).await.map(|()| None).map_err(failed)?
            }
            Step::Create(source) => {
                let topic = NewTopic {
                    name: view.to_owned(),
                    partitions: source.partitions,
                    replication_factor: source.replication_factor,
                    configs: [(SIZE_LIMIT.0.to_owned(), SIZE_LIMIT.1.to_owned())].into(),
                };
                client.create_topics(&[topic]).await.map_err(failed)?.get(view).map(|topic| topic.id)
            }
            Step::Adopt { anchor, .. } => {
                let configs = client.topic_configs(&[view]).await.map_err(failed)?;
                let limit = configs.get(view).and_then(|configs| configs.own.get(SIZE_LIMIT.0));
                Some(limit.filter(|limit| *limit == SIZE_LIMIT.1).map(|_| *anchor).ok_or_else(|| foreign(view))?)
            }
        };
        Ok(self.entry(names, anchor_id))
    }
}

/// How a failure shows in status.
pub fn health(error: &ledger::Error) -> Health {
    let is_race =
        |error: &kafka::Error| error.is_fenced() || error.code() == Some(kafka::ResponseError::TopicAlreadyExists);
    match error {
        ledger::Error::Kafka(cause) if cause.is_transient() || is_race(cause) => {
            Health::reconciling(cause.reason(), error)
        }
        ledger::Error::Kafka(cause) => Health::stalled(cause.reason(), error),
        _ => Health::stalled("LedgerUnreadable", error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(id: u128, partitions: i32) -> Option<Seen> {
        Some(Seen { id: Uuid::from_u128(id), partitions, replication_factor: 1 })
    }

    /// The ledger binds view `v` to `orders`, whose id is 2.
    fn step(source_name: &str, anchor_id: Option<u128>, anchor: Option<Seen>, source: Option<Seen>) -> String {
        let mut ledger = Ledger::default();
        let anchor_id = anchor_id.map(Uuid::from_u128);
        ledger
            .bindings
            .insert("v".into(), Binding { anchor_id, source: "orders".into(), source_id: Uuid::from_u128(2) });
        match next_step(&Names { view: "v", source: source_name }, &ledger, anchor, source) {
            Step::Refuse(health) => health.reason,
            step => format!("{step:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
        }
    }

    #[test]
    fn anchor_follows_its_source() {
        assert_eq!(step("orders", Some(1), seen(1, 3), seen(2, 3)), "Serve");
        assert_eq!(step("orders", Some(1), seen(1, 3), seen(2, 4)), "Grow");
        assert_eq!(step("orders", Some(1), seen(1, 3), seen(9, 3)), "Discard");
        assert_eq!(step("orders", Some(1), seen(1, 3), None), "SourceNotFound");
        assert_eq!(step("orders", None, seen(1, 3), seen(2, 3)), "Adopt");
    }

    #[test]
    fn namesake_of_a_deleted_anchor_is_foreign() {
        assert_eq!(step("orders", Some(1), seen(8, 3), seen(2, 3)), "TopicExists");
    }

    #[test]
    fn source_changes_only_once_the_anchor_and_its_offsets_are_gone() {
        assert_eq!(step("other", Some(1), seen(1, 3), seen(5, 3)), "SourceChanged");
        assert_eq!(step("other", Some(1), None, seen(5, 3)), "Create");
    }
}
