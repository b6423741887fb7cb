//! Does the gate help, and what does it cost? The same agent serves the same customer of a simulated
//! shop twice, once plain and once gated. [`benchmark`] compares judges with no agent at all.

mod agent;
pub mod benchmark;
mod comparison;
mod grade;
mod lab;
pub mod pages;
pub mod report;
mod scenario;
pub mod shop;
mod stepping;

pub use agent::Agent;
pub use comparison::{Comparison, Event, Held, Path, Run, Setup, State, Times};
pub use grade::{Grade, reply_matches};
pub use lab::{Lab, LabError};
pub use scenario::Scenario;
