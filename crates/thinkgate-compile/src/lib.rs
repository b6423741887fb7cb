//! Turns a policy document into a tested pack.
