//! Puts the gateway's address wherever a response has a broker's, so that no client goes round it.

use kafka_protocol::messages::{BrokerId, DescribeClusterResponse, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::Gateway;
use super::dispatch::Call;
use crate::kafka::{ResponseError, Result};

impl Gateway {
    /// False, with the address blanked, for a broker that has no port yet.
    pub fn advertise(&self, broker: BrokerId, host: &mut StrBytes, port: &mut i32) -> bool {
        let own = self.catalog().brokers.get(&broker.0).map(|broker| broker.port);
        (*host, *port) = own.map_or((StrBytes::default(), -1), |own| (self.host.clone(), own.into()));
        if own.is_none() && broker.0 >= 0 {
            self.stale.notify_one();
        }
        own.is_some()
    }
}

pub async fn in_find_coordinator(call: Call, mut response: FindCoordinatorResponse) -> Result<FindCoordinatorResponse> {
    let rewrite = |broker: &mut BrokerId, host: &mut StrBytes, port: &mut i32, code: &mut i16| {
        if !call.session.gateway.advertise(*broker, host, port) && *code == 0 {
            (*broker, *code) = (BrokerId(-1), ResponseError::CoordinatorNotAvailable.code());
        }
    };
    if call.version < 4 {
        rewrite(&mut response.node_id, &mut response.host, &mut response.port, &mut response.error_code);
    }
    for found in &mut response.coordinators {
        rewrite(&mut found.node_id, &mut found.host, &mut found.port, &mut found.error_code);
    }
    Ok(response)
}

pub async fn in_describe_cluster(call: Call, mut response: DescribeClusterResponse) -> Result<DescribeClusterResponse> {
    let gateway = &call.session.gateway;
    response.brokers.retain_mut(|broker| gateway.advertise(broker.broker_id, &mut broker.host, &mut broker.port));
    Ok(response)
}
