//! Runs a script's regular expression outside the engine, in time linear in the text.

use std::cell::RefCell;

use foldhash::HashMap;
use regex::{Regex, RegexBuilder};
use rquickjs::atom::PredefinedAtom;
use rquickjs::{Array, Exception, Object, Result};

/// Compiled patterns lie outside the engine's memory limit, so they have limits of their own.
const MOST_PATTERNS: usize = 64;
const LARGEST_PATTERN: usize = 1 << 20;

/// By their source, with any flags in front.
#[derive(Default)]
pub struct Patterns(RefCell<HashMap<String, Regex>>);

impl Patterns {
    pub fn matches<'js>(&self, expression: &Object<'js>, text: &str) -> Result<Array<'js>> {
        let ctx = expression.ctx();
        let source: Option<String> = expression.get(PredefinedAtom::Source)?;
        let mut source =
            source.ok_or_else(|| Exception::throw_type(ctx, "`matches` takes a regular expression"))?;
        for (property, flag) in [("ignoreCase", "(?i)"), ("multiline", "(?m)"), ("dotAll", "(?s)")] {
            if expression.get(property)? {
                source.insert_str(0, flag);
            }
        }
        let mut compiled = self.0.borrow_mut();
        if !compiled.contains_key(&source) {
            let regex = RegexBuilder::new(&respelt(&source)).size_limit(LARGEST_PATTERN).build();
            let regex = regex.map_err(|error| Exception::throw_syntax(ctx, &error.to_string()))?;
            if compiled.len() >= MOST_PATTERNS {
                compiled.clear();
            }
            compiled.insert(source.clone(), regex);
        }
        let found = Array::new(ctx.clone())?;
        compiled[&source]
            .find_iter(text)
            .enumerate()
            .try_for_each(|(at, one)| found.set(at, one.as_str()))?;
        Ok(found)
    }
}

/// JavaScript's digits and words are ASCII, and its classes have no operators.
fn respelt(source: &str) -> String {
    let (mut spelt, mut in_class) = (String::new(), false);
    let mut letters = source.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some('d') => spelt.push_str("[0-9]"),
                Some('D') => spelt.push_str("[^0-9]"),
                Some('w') => spelt.push_str("[[:word:]]"),
                Some('W') => spelt.push_str("[[:^word:]]"),
                Some(border @ ('b' | 'B')) => spelt.push_str(&format!(r"(?-u:\{border})")),
                Some(plain @ ('<' | '>')) => spelt.push(plain),
                escaped => spelt.extend([Some('\\'), escaped].into_iter().flatten()),
            },
            '[' | '&' | '~' if in_class => spelt.extend(['\\', letter]),
            _ => {
                in_class = letter == '[' || in_class && letter != ']';
                spelt.push(letter);
            }
        }
    }
    spelt
}
