//! Which faults a seed stands for.

use std::time::Duration;

use fastrand::Rng;

use super::workers::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    KillWorker(Role),
    FreezeWorker(Role),
    /// Freezes a worker, starts another in its place, and then lets the first wake beside it.
    SupplantWorker(Role),
    KillOperator,
    MoveLeaders,
    RestartBroker,
    KillBroker,
    RestartDatabase,
    CrashDatabase,
    CutKafka,
    CutDatabase,
    ApiServerOutage,
}

/// Each kind, and how many of its cards a deck holds.
const DECK: &[(Kind, usize)] = &[
    (Kind::KillWorker(Role::Migration), 5),
    (Kind::KillWorker(Role::Gateway), 2),
    (Kind::KillWorker(Role::Pipeline), 2),
    (Kind::FreezeWorker(Role::Migration), 1),
    (Kind::FreezeWorker(Role::Gateway), 1),
    (Kind::FreezeWorker(Role::Pipeline), 1),
    (Kind::SupplantWorker(Role::Migration), 1),
    (Kind::SupplantWorker(Role::Pipeline), 1),
    (Kind::KillOperator, 3),
    (Kind::MoveLeaders, 3),
    (Kind::RestartBroker, 1),
    (Kind::KillBroker, 1),
    (Kind::RestartDatabase, 1),
    (Kind::CrashDatabase, 1),
    (Kind::CutKafka, 5),
    (Kind::CutDatabase, 2),
    (Kind::ApiServerOutage, 1),
];

pub struct Fault {
    pub kind: Kind,
    /// How long after the one before it is due, whether or not that has ended.
    pub delay: Duration,
    /// Decides its victim and its length.
    pub random: Rng,
}

/// Deals from shuffled decks, so that every 32 faults hold every kind.
pub fn draw(random: &mut Rng, count: usize) -> Vec<Fault> {
    let mut kinds = Vec::new();
    while kinds.len() < count {
        let mut deck: Vec<_> = DECK.iter().flat_map(|&(kind, cards)| std::iter::repeat_n(kind, cards)).collect();
        random.shuffle(&mut deck);
        kinds.extend(deck);
    }
    let fault = |kind| Fault { kind, delay: Duration::from_millis(random.u64(..3000)), random: random.fork() };
    kinds.into_iter().take(count).map(fault).collect()
}
