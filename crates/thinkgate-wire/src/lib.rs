//! Chat Completions, Responses and Anthropic formats, their streams, and the LLM client.
