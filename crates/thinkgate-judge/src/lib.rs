//! Decision models that answer the gate's questions.

mod judge;

pub use judge::*;
