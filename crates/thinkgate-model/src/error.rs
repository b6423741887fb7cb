//! What can go wrong in loading and in running a model.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("cannot load `{}`: {cause}", file.display())]
pub struct LoadError {
    file: PathBuf,
    cause: String,
}

impl LoadError {
    pub(crate) fn new(file: &Path, cause: impl Display) -> Self {
        Self { file: file.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("the text has {tokens} tokens and the model reads {window}")]
    TooLong { tokens: usize, window: usize },
    #[error("cannot tokenize the text: {0}")]
    Tokenizer(String),
    /// Word embeddings are read from the file as they are needed.
    #[error(transparent)]
    Weights(#[from] LoadError),
}
