//! Decision models that answer the gate's questions.

mod answer;
mod cache;
mod judge;
mod open;
mod scripted;
pub mod split;
mod supervised;

pub use judge::*;
pub use open::*;
pub use scripted::Scripted;
