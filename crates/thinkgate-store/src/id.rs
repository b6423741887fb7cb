//! Ids that sort by time and cannot be guessed.

use jiff::Timestamp;

pub(crate) const DECISION: &str = "dec";
pub(crate) const REVIEW: &str = "rev";

/// Sorts after every id.
pub(crate) const END: &str = "~";

pub fn new_id(prefix: &str, at: Timestamp) -> String {
    first_at(prefix, at) + &hex::encode(rand::random::<[u8; 10]>())
}

/// A secret of 192 random bits.
pub fn new_token(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// Sorts before the ids made at `at` or later, and after the earlier ones.
pub(crate) fn first_at(prefix: &str, at: Timestamp) -> String {
    format!("{prefix}_{:015x}", at.as_microsecond().max(0))
}

/// An id from a caller, made safe to look up: PostgreSQL fails on text that holds a NUL.
pub(crate) fn sought(id: &str) -> String {
    id.replace('\0', " ")
}
