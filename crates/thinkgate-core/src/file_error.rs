//! A mistake in a file that a person wrote, with its place.

use std::fmt;
use std::ops::Range;

use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};
use serde::de::DeserializeOwned;

use crate::text::{as_saved_on_unix, nearest, without_bom};

/// serde's words, and the user's.
const JARGON: [(&str, &str); 4] = [
    ("unknown field", "unknown key"),
    ("expected u32", "expected a whole number"),
    ("expected usize", "expected a whole number"),
    ("expected f64", "expected a number"),
];

/// Prints as `file:line: message`; as a [`Diagnostic`] it also underlines the place.
#[derive(Debug)]
pub struct FileError(Box<Details>);

#[derive(Debug)]
struct Details {
    source: NamedSource<String>,
    span: Option<Range<usize>>,
    message: String,
    help: Option<String>,
}

/// A named text that errors can point into.
#[derive(Clone, Copy)]
pub struct SourceFile<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl<'a> SourceFile<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        Self { name, text: without_bom(text) }
    }

    pub fn error(self, span: impl Into<Option<Range<usize>>>, message: impl Into<String>) -> FileError {
        let source = NamedSource::new(self.name, self.text.to_owned());
        FileError(Box::new(Details { source, span: span.into(), message: message.into(), help: None }))
    }

    /// An error that underlines a whole line, counted from 1.
    pub fn error_on_line(self, line: usize, message: impl Into<String>) -> FileError {
        let start: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let length = self.text[start..].lines().next().map_or(0, str::len);
        self.error(start..start + length, message)
    }

    pub fn toml<T: DeserializeOwned>(self) -> Result<T, FileError> {
        toml::from_str(self.text).map_err(|error| {
            let message = JARGON
                .iter()
                .fold(error.message().to_owned(), |text, (theirs, ours)| text.replace(theirs, ours));
            // serde words it "unknown … `given`, expected one of `a`, `b`".
            let mut quoted = message.split('`').skip(1).step_by(2);
            match (message.split_once(", expected"), quoted.next()) {
                (Some((problem, expected)), Some(given)) if message.starts_with("unknown") => {
                    let help = nearest(given, quoted).map_or_else(
                        || format!("expected{expected}"),
                        |close| format!("did you mean `{close}`?"),
                    );
                    self.error(error.span(), problem).with_help(help)
                }
                (Some((problem, expected)), _) => {
                    self.error(error.span(), problem).with_help(format!("expected{expected}"))
                }
                _ => self.error(error.span(), &message),
            }
        })
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T, FileError> {
        serde_json::from_str(self.text).map_err(|error| {
            // A JSON file is often one long line, so it gets a line and column but no excerpt.
            FileError::new(self.name, error.to_string())
        })
    }
}

impl FileError {
    /// An error about a file as a whole.
    pub fn new(name: &str, message: impl Into<String>) -> Self {
        SourceFile::new(name, "").error(None, message)
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn file(&self) -> &str {
        self.0.source.name()
    }

    pub fn line(&self) -> Option<usize> {
        let before = self.0.source.inner().as_bytes().get(..self.0.span.as_ref()?.start)?;
        Some(1 + memchr::memchr_iter(b'\n', before).count())
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn advice(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

/// The alternate form, `{:#}`, adds the advice.
impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line() {
            Some(line) => write!(f, "{}:{line}: {}", self.file(), self.message())?,
            None => write!(f, "{}: {}", self.file(), self.message())?,
        }
        match self.advice() {
            Some(advice) if f.alternate() => write!(f, " ({advice})"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for FileError {}

impl Diagnostic for FileError {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.advice()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.0.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(self.0.span.clone()?))))
    }
}

/// Reads a UTF-8 file without its byte order mark, and with line feeds for its line ends.
pub fn read_text(path: &std::path::Path) -> Result<String, FileError> {
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|error| FileError::new(&path.display().to_string(), error.to_string()))?;
    Ok(as_saved_on_unix(&text))
}

/// Reads a file and parses it, so that an error names the file and the place.
pub fn parse_file<T>(
    path: &std::path::Path,
    parse: impl FnOnce(SourceFile<'_>) -> Result<T, FileError>,
) -> Result<T, FileError> {
    parse(SourceFile::new(&path.to_string_lossy(), &read_text(path)?))
}
