//! What must hold for any input. Each `hold` panics if it does not.

pub mod logs;
pub mod packs;
pub mod rules;
pub mod streams;
mod verdicts;

/// With CRLF and a byte order mark.
fn as_saved_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace("\r\n", "\n").replace('\n', "\r\n"))
}
