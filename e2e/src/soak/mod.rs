//! All three kinds at once, in worker pods on three brokers, under continuous input and a seeded schedule of faults.

mod check;
mod faults;
mod leaders;
mod migrations;
mod orders;
mod schedule;
mod servers;
mod tally;
mod workers;

use anyhow::{Result, ensure};
use tokio::sync::{Mutex, watch};
use tokio::try_join;
use tokio_util::sync::CancellationToken;

use self::faults::Victims;
use self::migrations::Chain;
use self::orders::Orders;
use self::servers::Servers;
pub use self::tally::Tally;
use self::workers::Workers;
use crate::Namespace;

/// Fails if a record was lost, repeated or leaked, if a process crashed by itself, or if a resource asked for a person.
///
/// The seed fixes the faults, their order and their lengths, and the input. Where in the work each falls still varies.
pub async fn run(seed: u64, faults: usize) -> Result<Tally> {
    let mut random = fastrand::Rng::with_seed(seed);
    let schedule = schedule::draw(&mut random, faults);
    let servers = Servers::start().await?;
    let (workers, operator) = (Workers::new(&servers.namespace), Mutex::new(servers.operator().await?));
    let (mut orders, mut chain) = try_join!(Orders::begin(&servers, &workers), Chain::begin(&servers, seed))?;

    let ((phase, phases), calm) = (watch::channel(Default::default()), CancellationToken::new());
    let victims = Victims { servers: &servers, workers: &workers, operator, phases };
    let work = async {
        let faults = async {
            let _calm = calm.drop_guard_ref();
            victims.suffer(schedule).await
        };
        let (mut tally, (), ()) = try_join!(faults, orders.flow(&calm), chain.run(&workers, &phase, &calm))?;
        try_join!(orders.judge(&mut tally.orders), chain.judge(&mut tally.migrations))?;
        Ok(tally)
    };
    let tally = workers.with_kubelet(work).await?;
    workers::ensure_sound(&mut *victims.operator.lock().await)?;
    ensure_nothing_stalled(&servers.namespace).await.map(|()| tally)
}

/// Every fault passes by itself, so none may look as if it needed a person.
async fn ensure_nothing_stalled(namespace: &Namespace) -> Result<()> {
    let events = namespace.list("events").await?;
    let warnings = events.iter().filter(|event| event["type"] == "Warning");
    let warnings: Vec<_> = warnings
        .map(|event| format!("{} {}: {}", event["involvedObject"]["name"], event["reason"], event["message"]))
        .collect();
    ensure!(warnings.is_empty(), "resources stalled on the way:\n{}", warnings.join("\n"));
    Ok(())
}
