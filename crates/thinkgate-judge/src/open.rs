//! From a `--judge` value to a judge that is ready to be asked.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use thinkgate_core::text::{excerpt, suggestion};

use crate::cache::{CacheFile, Cached};
use crate::decisions::{self, Decisions};
use crate::generative::Generative;
use crate::remote::Remote;
use crate::supervised::Supervised;
use crate::systemone::{self, SystemOne};
use crate::{Embedded, Judge};

/// How a judge is run. Which judge it is, with its model, window and price, is in the spec.
#[derive(Clone, Debug)]
pub struct JudgeOptions {
    /// How many answers stay in memory. With zero and no file, every question is asked afresh.
    pub cache_entries: u64,
    /// Keeps answers between runs.
    pub cache_file: Option<PathBuf>,
    /// How many requests the judge has at a time.
    pub concurrency: usize,
    /// The time for one request to a server, retries included. By default it depends on the judge.
    pub timeout: Option<Duration>,
}

impl Default for JudgeOptions {
    fn default() -> Self {
        Self { cache_entries: 100_000, cache_file: None, concurrency: 16, timeout: None }
    }
}

/// Why a judge cannot be set up. A URL may hold a secret, so none is ever quoted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    #[error("unknown judge `{name}`: {advice}")]
    UnknownJudge { name: String, advice: String },
    #[error("cannot use the judge `{judge}`: {problem}")]
    Unusable { judge: String, problem: String },
    #[error("cannot use the answer cache `{}`: {problem}", path.display())]
    CacheFile { path: PathBuf, problem: String },
}

impl SpecError {
    pub(crate) fn unknown(name: &str, known: &[&str]) -> Self {
        Self::UnknownJudge { name: excerpt(name, 20), advice: suggestion(name, known.iter().copied()) }
    }
}

const JUDGES: [&str; 5] = ["none", "local", "systemone", "decisions", "generative"];

/// What a spec can be, for a command's help.
pub const SPEC_HELP: &str = "Who answers the questions: none, local[:MODEL], systemone[:BASE_URL], \
                             decisions[:BASE_URL] or generative:BASE_URL. Add #model=NAME to pick a server's model";

/// Sets up the judge that `spec` names, or none for `none`. Makes no request and loads no model.
pub fn open(spec: &str, options: &JudgeOptions) -> Result<Option<Arc<dyn Judge>>, SpecError> {
    let remote: Arc<dyn Judge> = match name_and_rest(spec) {
        ("none", "") => return Ok(None),
        ("none", _) => {
            return Err(SpecError::Unusable { judge: "none".into(), problem: "it takes no settings".into() });
        }
        ("local", rest) => {
            let judge = Embedded::new(rest.get(1..))
                .map_err(|error| SpecError::Unusable { judge: "local".into(), problem: error.to_string() })?;
            return supervise(Arc::new(judge), options).map(Some);
        }
        ("systemone", rest) => Arc::new(Remote::open(&systemone::SERVICE, SystemOne, rest, options)?),
        ("decisions", rest) => Arc::new(Remote::open(&decisions::SERVICE, Decisions, rest, options)?),
        ("generative", _) => Arc::new(Generative::open(spec, options)?.0),
        (name, _) => return Err(SpecError::unknown(name, &JUDGES)),
    };
    // These limit their own requests, of which one call can make several.
    supervise(remote, &JudgeOptions { concurrency: usize::MAX, ..options.clone() }).map(Some)
}

pub(crate) fn name_and_rest(spec: &str) -> (&str, &str) {
    let spec = spec.trim();
    spec.split_at(spec.find([':', '#']).unwrap_or(spec.len()))
}

/// Puts validation, the limit on concurrency and the answer cache around a judge of your own.
pub fn supervise(judge: Arc<dyn Judge>, options: &JudgeOptions) -> Result<Arc<dyn Judge>, SpecError> {
    let judge = Arc::new(Supervised::new(judge, options.concurrency));
    let file = options.cache_file.as_ref().map(|path| {
        CacheFile::open(path)
            .map_err(|error| SpecError::CacheFile { path: path.clone(), problem: error.to_string() })
    });
    Ok(match file.transpose()? {
        None if options.cache_entries == 0 => judge,
        file => Arc::new(Cached::new(judge, options.cache_entries, file)),
    })
}

/// A builder for an HTTP client, with TLS set up.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that sqlx uses")]
pub fn http_client() -> reqwest::ClientBuilder {
    // Fails only when a provider is installed already, which serves as well.
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().user_agent(concat!("thinkgate/", env!("CARGO_PKG_VERSION")))
}
