//! Other clients, three brokers, and a broker with ACLs.

mod brokers;
mod clients;
mod streams;
