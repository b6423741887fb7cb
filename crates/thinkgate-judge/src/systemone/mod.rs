//! The System One protocol, from both sides: asking a server, and answering as one.

mod client;
mod request;
mod response;
mod state;

pub(crate) use client::{SERVICE, SystemOne};
pub use request::{MOST_REQUEST_BYTES, Request};
pub use response::{Failure, models};
