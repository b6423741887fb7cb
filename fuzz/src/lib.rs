//! The importers are compiled from their source, since their crate needs the judges and the databases.

extern crate self as thinkgate_eval;

#[path = "../../crates/thinkgate-eval/src/episode/mod.rs"]
pub mod episode;
pub mod invariants;
pub mod mutator;
