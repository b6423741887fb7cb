//! Changes whole values and lines, since nearly every change to a byte of JSON or TOML is a syntax error.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

const ODD_VALUES: [&str; 14] = [
    "null",
    "true",
    "0",
    "1",
    "-1",
    "0.005",
    "1e308",
    "18446744073709551615",
    "[]",
    "{}",
    "[{}]",
    "\"\"",
    "\"é İ ß 日本\"",
    "\"9999-12-30\"",
];

pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut hasher = DefaultHasher::new();
    let mut below = |count: usize| {
        seed.hash(&mut hasher);
        hasher.finish() as usize % count
    };
    let (text, kind) = (&data[..size], below(10));
    let spans = if kind < 2 { lines(text) } else { values(text) };
    if kind >= 7 || spans.is_empty() {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let [mut replaced, other] = [(); 2].map(|()| spans[below(spans.len())].clone());
    let new = match kind {
        0 => Vec::new(),
        1 => {
            replaced.end = replaced.start;
            text[other].to_vec()
        }
        2 | 3 => ODD_VALUES[below(ODD_VALUES.len())].into(),
        4 => [&text[replaced.clone()], b",", &text[replaced.clone()]].concat(),
        _ => text[other].to_vec(),
    };
    let mutant = [&text[..replaced.start], &new, &text[replaced.end..]].concat();
    let size = mutant.len().min(max_size);
    data[..size].copy_from_slice(&mutant[..size]);
    size
}

fn lines(text: &[u8]) -> Vec<Range<usize>> {
    let place = |end: &mut usize, line: &[u8]| Some(std::mem::replace(end, *end + line.len())..*end);
    text.split_inclusive(|byte| *byte == b'\n').scan(0, place).collect()
}

/// Strings, numbers and whatever stands in brackets, leaving out JSON's keys.
fn values(text: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut open, mut end) = (Vec::new(), Vec::new(), 0);
    while let Some(first) = text.get(end) {
        let start = end;
        end += 1;
        match first {
            b'[' | b'{' => open.push(start),
            b']' | b'}' => found.extend(open.pop().map(|start| start..end)),
            b'0'..=b'9' => {
                end += text[end..].iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
                found.push(start..end);
            }
            b'"' => {
                while let Some(byte) = text.get(end).filter(|byte| **byte != b'"') {
                    end += 1 + usize::from(*byte == b'\\');
                }
                end = text.len().min(end + 1);
                found.extend((text.get(end) != Some(&b':')).then_some(start..end));
            }
            _ => {}
        }
    }
    found
}
