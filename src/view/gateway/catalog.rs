//! What the gateway shows at one moment. A topic that is not in here does not exist for clients.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use globset::{Glob, GlobSet};
use uuid::Uuid;

use super::tally::Tally;
use crate::view::transform::Transform;

#[derive(Default)]
pub struct Catalog {
    /// The live brokers for which a port is open.
    pub brokers: BTreeMap<i32, Broker>,
    pub views: HashMap<String, Arc<View>>,
    pub passthrough: Passthrough,
    /// Every anchor on the cluster. One served as a plain topic would look empty, and reset its consumers' offsets.
    pub anchors: HashSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    pub address: String,
    pub port: u16,
}

pub struct View {
    pub topic: String,
    pub anchor_id: Uuid,
    pub source: String,
    pub source_id: Uuid,
    /// `None` while the view is suspended or its spec is refused. Consumers then keep their partitions, and wait.
    pub serving: Option<Arc<Serving>>,
}

pub struct Serving {
    pub transform: Transform,
    pub tally: Tally,
}

pub enum Route {
    View(Arc<View>),
    Passthrough,
    Hidden,
}

impl Catalog {
    pub fn route(&self, topic: &str) -> Route {
        match self.views.get(topic) {
            Some(view) => Route::View(view.clone()),
            None if self.passes(topic) => Route::Passthrough,
            None => Route::Hidden,
        }
    }

    pub fn passes(&self, topic: &str) -> bool {
        self.passthrough.matches(topic) && !self.anchors.contains(topic)
    }

    pub fn shows(&self, topic: &str) -> bool {
        !matches!(self.route(topic), Route::Hidden)
    }

    /// What now serves a view that was looked up earlier.
    pub fn serving(&self, view: &View) -> Option<Arc<Serving>> {
        self.views.get(&view.topic).filter(|now| now.anchor_id == view.anchor_id)?.serving.clone()
    }

    pub fn view_with_id(&self, id: Uuid) -> Option<&Arc<View>> {
        self.views.values().find(|view| view.anchor_id == id)
    }
}

#[derive(Clone, Default)]
pub struct Passthrough(GlobSet);

impl Passthrough {
    pub fn new(globs: &[String]) -> Result<Self, globset::Error> {
        let globs = globs.iter().map(|glob| Glob::new(glob.trim())).collect::<Result<Vec<_>, _>>()?;
        GlobSet::new(globs).map(Self)
    }

    /// No glob reaches Kafka's own topics, or Causey's.
    pub fn matches(&self, topic: &str) -> bool {
        !topic.starts_with("__") && !topic.starts_with("causey.") && self.0.is_match(topic)
    }
}
