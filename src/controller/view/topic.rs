//! The TopicView reconciler.

use std::sync::Arc;

use kube::ResourceExt;
use tokio::sync::watch;

use super::applying;
use super::board::{Board, gateway_of};
use crate::api::status::Health;
use crate::api::view::{TopicView, TopicViewStatus};
use crate::controller::reconciler::Reconciler;
use crate::controller::scope::Scope;
use crate::controller::status::{Verdict, is_observed};
use crate::controller::workers::FIRST_WORD;
use crate::view::gateway::Report;

pub struct Views {
    pub board: Arc<Board>,
    pub gateways_listed: watch::Receiver<bool>,
}

impl Reconciler for Views {
    type Kind = TopicView;

    async fn reconcile(&self, object: &TopicView, scope: &Scope) -> kube::Result<Verdict<TopicViewStatus>> {
        let (key, name) = (gateway_of(object), &object.spec.gateway);
        let mut status = TopicViewStatus { topic: Some(object.topic().to_owned()), ..TopicViewStatus::default() };
        drop(self.gateways_listed.clone().wait_for(|listed| *listed).await);
        if scope.fleet.is_some() && is_observed(object) {
            tokio::time::timeout(FIRST_WORD, self.board.until_posted(&key)).await.ok();
        }
        if !self.board.exists(&key) {
            let message = format!("there is no ViewGateway {name} in this namespace; apply one, or set spec.gateway");
            return Ok(Verdict::new(status, Health::reconciling("GatewayNotFound", message)));
        }
        let post = self.board.read(&key);
        let Report { health, bootstrap_servers, views, .. } = &post.report;
        let own =
            views.get(&object.name_any()).cloned().filter(|own| Some(own.generation) == object.metadata.generation);
        let Some(own) = own else {
            let waiting = Health::reconciling("GatewayNotReady", format!("the gateway says: {}", health.message));
            return Ok(Verdict::keeping(object, if bootstrap_servers.is_some() { applying() } else { waiting }));
        };
        status.bootstrap_servers.clone_from(bootstrap_servers);
        (status.source, status.partitions) = (own.source, own.partitions);
        (status.dropped_records, status.last_error) = (own.dropped_records, own.last_error);
        Ok(Verdict::new(status, own.health))
    }
}
