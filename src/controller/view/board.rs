//! Where gateways leave word for their views.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::mpsc;
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};

use crate::api::view::{TopicView, ViewGateway};
use crate::view::gateway::{Endpoints, Report};

pub struct Board {
    gateways: Store<ViewGateway>,
    views: Store<TopicView>,
    wake_view: mpsc::UnboundedSender<ObjectRef<TopicView>>,
    posts: Mutex<HashMap<ObjectRef<ViewGateway>, Arc<Post>>>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Post {
    pub report: Report,
    pub endpoints: Option<Endpoints>,
}

pub fn gateway_of(view: &TopicView) -> ObjectRef<ViewGateway> {
    ObjectRef::new(&view.spec.gateway).within(&view.namespace().unwrap_or_default())
}

impl Board {
    pub fn new(
        gateways: Store<ViewGateway>,
        views: Store<TopicView>,
        wake_view: mpsc::UnboundedSender<ObjectRef<TopicView>>,
    ) -> Self {
        Self { gateways, views, wake_view, posts: Mutex::default() }
    }

    pub fn exists(&self, gateway: &ObjectRef<ViewGateway>) -> bool {
        self.gateways.get(gateway).is_some()
    }

    /// The oldest first, since it keeps a topic that two claim.
    pub fn views_of(&self, gateway: &ObjectRef<ViewGateway>) -> Vec<Arc<TopicView>> {
        let mut views = self.views.state();
        views.retain(|view| gateway_of(view) == *gateway);
        views.sort_by_cached_key(|view| (view.creation_timestamp(), view.name_any()));
        views
    }

    pub fn read(&self, gateway: &ObjectRef<ViewGateway>) -> Arc<Post> {
        self.posts.lock().unwrap().get(gateway).cloned().unwrap_or_default()
    }

    /// A new operator must not say that a view is not served before it has asked the pods.
    pub async fn until_posted(&self, gateway: &ObjectRef<ViewGateway>) {
        while self.exists(gateway) && !self.posts.lock().unwrap().contains_key(gateway) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn post(&self, gateway: &ObjectRef<ViewGateway>, post: Option<Post>) {
        let (post, mut posts) = (post.map(Arc::new), self.posts.lock().unwrap());
        let earlier = match post.clone() {
            Some(post) => posts.insert(gateway.clone(), post),
            None => posts.remove(gateway),
        };
        for view in self.views_of(gateway).iter().filter(|_| earlier != post) {
            self.wake_view.unbounded_send(ObjectRef::from_obj(&**view)).ok();
        }
    }
}
