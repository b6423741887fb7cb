//! Text with `{name}` placeholders.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static PLACEHOLDER: LazyLock<Regex> = crate::pattern!(r"\{([A-Za-z_][A-Za-z0-9_]*)\}");

#[derive(Clone, Debug, PartialEq)]
pub struct Template(pub String);

impl Template {
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        PLACEHOLDER.find_iter(&self.0).map(|found| found.as_str().trim_matches(['{', '}']))
    }

    /// Fills in one pass, so a value that looks like a placeholder stays as it is.
    pub fn fill(&self, value: &impl Fn(&str) -> String) -> String {
        if !self.0.contains('{') {
            return self.0.clone();
        }
        PLACEHOLDER.replace_all(&self.0, |found: &Captures<'_>| value(&found[1])).into_owned()
    }
}
