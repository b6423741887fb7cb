//! The server, driven over HTTP on loopback.

mod access;
mod audit;
mod claims;
mod dashboard;
mod field_failures;
mod harness;
mod limits;
mod reviews;
