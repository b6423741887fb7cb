//! Fetching a model from Hugging Face, once.

use std::error::Error;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::source::Repository;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a download may make no progress.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const LOCK_POLL: Duration = Duration::from_millis(100);

/// Where models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
    pub home: Option<PathBuf>,
    pub offline: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot download `{model}`: {problem}; to use a copy instead, give `--judge local:FOLDER`")]
pub struct DownloadError {
    model: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("there is no home folder to keep it in, and `HF_HOME` is not set")]
    NoHome,
    #[error("`HF_HUB_OFFLINE` is set")]
    Offline,
    #[error("the server answered {1} for `{0}`")]
    Status(&'static str, reqwest::StatusCode),
    #[error("`{0}` arrived with the wrong checksum")]
    Checksum(&'static str),
    #[error("{0}")]
    Network(String),
    #[error("cannot write `{}`: {}", .0.display(), .1)]
    Disk(PathBuf, io::Error),
}

impl From<reqwest::Error> for Problem {
    /// Leaves out the address, which is signed after a redirect.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        Self::Network(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl Hub {
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let cache = variable("XDG_CACHE_HOME").map(PathBuf::from);
        let cache = cache.or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN"),
            home: variable("HF_HOME").map(PathBuf::from).or_else(|| Some(cache?.join("huggingface"))),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_on),
        }
    }

    /// The model's folder. If its files are all there, nothing is requested or written.
    pub async fn fetch(&self, repository: &Repository) -> Result<PathBuf, DownloadError> {
        self.fill(repository)
            .await
            .map_err(|problem| DownloadError { model: repository.name.clone(), problem })
    }

    async fn fill(&self, repository: &Repository) -> Result<PathBuf, Problem> {
        let home = self.home.as_ref().ok_or(Problem::NoHome)?;
        let folder = home.join("thinkgate").join(&repository.name).join(repository.revision());
        let missing =
            || repository.files().filter(|(name, _)| !folder.join(name).is_file()).collect::<Vec<_>>();
        if missing().is_empty() {
            return Ok(folder);
        }
        if self.offline {
            return Err(Problem::Offline);
        }
        // Straight to the terminal, since a first run should never sit silent, whatever is logged.
        writeln!(io::stderr(), "Downloading the judge's model, once, to {}", folder.display()).ok();
        let _lock = lock(&folder).await.map_err(|error| Problem::Disk(folder.clone(), error))?;
        let client =
            crate::http_client().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).build()?;
        let base = self.endpoint.trim_end_matches('/');
        for (name, checksum) in missing() {
            let mut request =
                client.get(format!("{base}/{}/resolve/{}/{name}", repository.name, repository.revision()));
            if let Some(token) = &self.token {
                request = request.bearer_auth(token.trim());
            }
            save(request.send().await?, &folder, name, checksum).await?;
        }
        Ok(folder)
    }
}

/// Waits for any other process that is downloading. The system frees the lock of one that dies.
async fn lock(folder: &Path) -> io::Result<File> {
    std::fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// The file gets its name only when it is whole and on the disk.
async fn save(
    mut response: reqwest::Response,
    folder: &Path,
    name: &'static str,
    checksum: Option<&str>,
) -> Result<(), Problem> {
    if response.status() != reqwest::StatusCode::OK {
        return Err(Problem::Status(name, response.status()));
    }
    let partial = folder.join("download.part");
    let disk = |error| Problem::Disk(partial.clone(), error);
    let mut file = tokio::fs::File::create(&partial).await.map_err(disk)?;
    let (bar, mut hash) = (progress_bar(name, response.content_length()), Sha256::new());
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk).await.map_err(disk)?;
        hash.update(&chunk);
        bar.inc(chunk.len() as u64);
    }
    if checksum.is_some_and(|checksum| checksum != hex::encode(hash.finalize())) {
        return Err(Problem::Checksum(name));
    }
    file.flush().await.map_err(disk)?;
    file.sync_all().await.map_err(disk)?;
    tokio::fs::rename(&partial, folder.join(name)).await.map_err(disk)
}

fn progress_bar(name: &'static str, length: Option<u64>) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta}");
    (length.map_or_else(ProgressBar::no_length, ProgressBar::new))
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(name)
        .with_finish(ProgressFinish::AndClear)
}
