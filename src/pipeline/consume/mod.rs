//! Everything on Kafka's side: the group, its offsets, and reading.

mod lane;
mod member;
mod offsets;
mod source;
mod start;
mod suspend;
mod worker;

pub use suspend::suspend;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::member::Member;
use self::source::Source;
use self::worker::Worker;
use super::report::Reporter;
use super::{Config, Error};
use crate::kafka::Bound;

/// Loads until `stop` or an error. Either way it leaves the group and lets go of all that it had fetched.
pub async fn consume(config: &Config, reporter: &Reporter, stop: &CancellationToken) -> Result<(), Error> {
    let Some(route) = stop.run_until_cancelled(start::open(config, reporter)).await.transpose()? else { return Ok(()) };
    let member = Member::join(config)?;
    let mut worker = Worker { route: &route, member: &member, reporter, mirrored: Default::default() };
    let error = stop.run_until_cancelled(worker.run()).await;
    // If this fails, the group's offsets merely lag until the next claim.
    let farewell = async { worker.publish(&config.database.connect().await?).await };
    let _ = tokio::time::timeout(Duration::from_secs(2), farewell).await;
    member.leave().await;
    error.map_or(Ok(()), Err)
}

/// For a pipeline that is not loading. It is no news if this fails too.
pub async fn report_lag(config: &Config, reporter: &Reporter) {
    if let Ok(ends) = Source::new(config).bounds(Bound::End).await {
        reporter.lag(&ends);
    }
}
