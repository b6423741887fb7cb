//! The policy document, from which findings show the passage that they rest on.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::as_saved_on_unix;

#[derive(Clone, Debug)]
pub struct Policy(String);

impl Policy {
    pub fn new(text: &str) -> Self {
        static SPACE_AT_END: LazyLock<Regex> = crate::pattern!(r"(?m)[ \t]+$");
        // A heading of one line, underlined as in Markdown's other form.
        static UNDERLINED: LazyLock<Regex> = crate::pattern!(r"(?m)(\A\n*|\n\n)([^#\n].*)\n(?:={3,}|-{3,})$");
        let text = as_saved_on_unix(text).replace('\u{a0}', " ");
        Self(UNDERLINED.replace_all(&SPACE_AT_END.replace_all(&text, ""), "$1# $2").into_owned())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| line.starts_with('#')).map(bare)
    }

    /// Whether the policy holds these words, however its lines are wrapped.
    pub fn quotes(&self, words: &str) -> bool {
        let folded = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        folded(&self.0).contains(&folded(words))
    }

    /// The text under `Heading`, or for `Heading > words`, its first paragraph that starts with the
    /// words or else holds them.
    pub fn passage(&self, citation: &str) -> Option<&str> {
        let (heading, words) = citation.split_once(" > ").unwrap_or((citation, ""));
        let section = self.section(heading.trim())?;
        if words.is_empty() {
            return Some(section);
        }
        let words = words.trim().to_lowercase();
        let paragraphs = || section.split("\n\n").map(str::trim);
        paragraphs()
            .find(|paragraph| bare(paragraph).to_lowercase().starts_with(&words))
            .or_else(|| paragraphs().find(|paragraph| paragraph.to_lowercase().contains(&words)))
    }

    /// Runs to the next Markdown heading; under a heading of plain text, to the next blank line.
    fn section(&self, heading: &str) -> Option<&str> {
        let lower = |letter: char| letter.to_lowercase();
        let titled = |line: &&str| bare(line).chars().flat_map(lower).eq(heading.chars().flat_map(lower));
        let lines = || self.0.lines().filter(titled);
        let title = lines().find(|line| line.starts_with('#')).or_else(|| lines().next())?;
        let title_end = title.as_ptr() as usize - self.0.as_ptr() as usize + title.len();
        let body = self.0[title_end..].trim_start();
        let end = body.find(if title.starts_with('#') { "\n#" } else { "\n\n" });
        Some(body[..end.unwrap_or(body.len())].trim_end())
    }
}

fn bare(line: &str) -> &str {
    line.trim_matches(|mark: char| mark.is_whitespace() || "#*_:".contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_is_found_however_the_policy_was_saved() {
        for text in [
            "# Délais\n\nOne.\n\nTwo\nlines.\n\n# Other\nThree.",
            "\u{feff}## DÉLAIS \r\n \r\nOne. \r\n\t\r\nTwo \r\nlines.\r\n# Other",
            "Délais\n======\nOne.\n\nTwo\nlines.\n\nOther\n-----\n\nThree.",
        ] {
            let policy = Policy::new(text);
            assert_eq!(policy.passage("Délais"), Some("One.\n\nTwo\nlines."), "{text}");
            assert_eq!(policy.passage("Délais > two"), Some("Two\nlines."), "{text}");
        }
    }
}
