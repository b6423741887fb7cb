//! Conversations, packs, the gate and its loop, free of network and database.

mod conversation;
mod question;
pub mod text;
pub mod time;
mod verdict;

pub use conversation::*;
pub use question::*;
pub use verdict::*;

pub(crate) use text::pattern;
