//! The gate between an LLM agent and its irreversible actions.
