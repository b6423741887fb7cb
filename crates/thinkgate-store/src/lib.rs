//! The audit log and reviews, on SQLite or PostgreSQL.
