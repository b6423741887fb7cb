//! Turns a policy document into a tested pack.
//!
//! A model plans the pack, writes one part for each group of tools, and repairs the parts against
//! logs. Every reply is loaded and its cases are run before it counts. A [`Compiler`] keeps no
//! state: each run starts from the top, and the [`Exchange`] supplies the replies that it has.

mod assemble;
mod author;
mod compiler;
mod coverage;
mod destination;
mod error;
mod exchange;
mod filter;
mod flags;
mod logs;
mod part;
mod passages;
mod plan;
mod prompts;
mod reply;
mod rounds;
mod samples;
mod sources;
mod summary;
mod trial;

pub use compiler::{Compiled, Compiler};
pub use destination::Destination;
pub use error::CompileError;
pub use exchange::{Event, Exchange, Model};
pub use logs::Logs;
pub use sources::Sources;
