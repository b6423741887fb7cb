//! The thinkgate command.
