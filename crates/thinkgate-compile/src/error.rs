//! Why a compilation stops.

use std::path::{Path, PathBuf};

use thinkgate::FileError;
use thinkgate_wire::LlmError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// No fault: compile again once each of these prompts has its reply.
    #[error("{} prompts await their replies", .0.len())]
    Waiting(Vec<PathBuf>),
    #[error("{0:#}")]
    File(FileError),
    #[error("asking for `{name}`")]
    Model { name: String, source: LlmError },
    #[error(
        "none of {tries} replies for `{name}` could be used, so nothing was written; the last one failed with: \
         {cause}. To try again, delete {} and the replies to its fixes",
        reply.display()
    )]
    NoUsableReply { name: String, tries: usize, cause: String, reply: PathBuf },
}

impl From<FileError> for CompileError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

pub fn in_file(path: &Path, cause: impl ToString) -> FileError {
    FileError::new(&path.display().to_string(), cause.to_string())
}

/// The results of work done side by side. A fault comes first, and else every waiting prompt.
pub fn gathered<T>(results: Vec<Result<T, CompileError>>) -> Result<Vec<T>, CompileError> {
    let (mut done, mut waiting) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => done.push(value),
            Err(CompileError::Waiting(prompts)) => waiting.extend(prompts),
            Err(fault) => return Err(fault),
        }
    }
    if waiting.is_empty() { Ok(done) } else { Err(CompileError::Waiting(waiting)) }
}
