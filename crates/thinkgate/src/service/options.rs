//! How long reviews and records last, and what is kept out of the log.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, de};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, Default)]
pub struct ServiceOptions {
    pub reviews: ReviewOptions,
    pub audit: AuditOptions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewOptions {
    /// How long a review waits for a person.
    #[serde(deserialize_with = "deserialize_duration")]
    pub decide_within: Duration,
    /// How long an approval waits to be claimed.
    #[serde(deserialize_with = "deserialize_duration")]
    pub claim_within: Duration,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditOptions {
    /// Nothing is deleted unless this is set.
    #[serde(deserialize_with = "deserialize_duration")]
    pub keep_for: Option<Duration>,
    /// The names of fields whose values stay out of the log.
    pub redact: Vec<String>,
}

impl Default for ReviewOptions {
    fn default() -> Self {
        Self { decide_within: 3 * DAY, claim_within: DAY }
    }
}

/// Reads a length of time such as `90s`, `2h` or `30d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.ok().filter(|length| length.is_positive()).map(|length| length.unsigned_abs());
    length.ok_or_else(|| format!("`{text}` is not a length of time; write it like `90s`, `2h` or `30d`"))
}

pub fn deserialize_duration<'de, D: Deserializer<'de>, T: From<Duration>>(
    deserializer: D,
) -> Result<T, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map(T::from).map_err(de::Error::custom)
}
