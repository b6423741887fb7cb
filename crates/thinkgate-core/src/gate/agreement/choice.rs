//! Which of a choice's candidates a passage speaks of.

use compact_str::CompactString;
use serde_json::Value;

use super::passage::{Passage, Phrase, Word, spelling};
use crate::text::excerpt;

/// Words that can stand between "not" and the name that it denies.
const FILLERS: [&str; 16] = [
    "ending", "in", "id", "the", "my", "a", "an", "that", "this", "your", "to", "on", "for", "with", "one",
    "number",
];
/// "I don't want the kettle" asks for its return, but "I don't want the Visa" rules the card out.
const WISHES: [&str; 8] = ["want", "need", "use", "using", "charge", "it", "go", "please"];

/// What a pack's `candidates` function returns.
pub struct Choice<'a> {
    pub chosen: Vec<Candidate<'a>>,
    pub others: Vec<Candidate<'a>>,
}

/// One thing, as the names that it goes by.
pub struct Candidate<'a> {
    /// The first name, which is the one that calls use.
    first: Option<&'a Value>,
    names: Vec<Name>,
}

#[derive(PartialEq)]
pub enum Name {
    Phrase(Phrase),
    Price(CompactString),
    /// Phrases that name the thing only when one sentence has them all.
    Together(Vec<Phrase>),
}

impl Name {
    fn parse(written: &Value) -> Option<Self> {
        match written {
            Value::String(text) => Some(Self::Phrase(Phrase::new(text))),
            Value::Array(texts) => texts
                .iter()
                .map(|text| text.as_str().map(Phrase::new))
                .collect::<Option<_>>()
                .map(Self::Together),
            price => price.as_f64().map(spelling).map(Self::Price),
        }
    }

    fn has(&self, word: &str) -> bool {
        matches!(self, Self::Phrase(phrase) if phrase.has(word))
    }
}

/// How a name is spoken of. Of several mentions, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    Silent,
    Refused,
    /// Only by a name that others have too.
    Shared,
    Named,
}

/// What tells a refusal from a mention, for one reference and one call.
pub struct Grammar {
    pub exclusive: bool,
    /// The words of the tool's name, the reference's name and its action.
    pub own_words: Vec<String>,
}

impl Grammar {
    /// Whether a word says nothing beyond what the call is about.
    pub fn is_filler(&self, word: &str) -> bool {
        FILLERS.contains(&word) || self.own_words.iter().any(|own| own == word)
    }

    /// Reads backwards from the name that starts at `start`, and past the thing's other `names`, so
    /// that "not the Visa ending in 1234" refuses both.
    pub fn stance(&self, words: &[Word], start: usize, names: &[Name]) -> Stance {
        const REACH: usize = 10;
        let mut following = "";
        for word in
            words[..start].iter().rev().take(REACH).take_while(|word| word.clause == words[start].clause)
        {
            let word = word.text.as_str();
            match (word, following) {
                ("not" | "never" | "dont" | "except" | "excluding", _) => return Stance::Refused,
                ("keep" | "keeping", _) if !self.exclusive => return Stance::Refused,
                ("instead", "of") | ("rather" | "other", "than") => return Stance::Silent,
                ("of" | "than", _) => {}
                _ if self.is_filler(word) || names.iter().any(|name| name.has(word)) => {}
                _ if WISHES.contains(&word) && (self.exclusive || following == "to") => {}
                _ => break,
            }
            following = word;
        }
        Stance::Named
    }

    fn stance_on_phrase(&self, words: &[Word], phrase: &Phrase, names: &[Name]) -> Stance {
        phrase.places(words).map(|start| self.stance(words, start, names)).max().unwrap_or(Stance::Silent)
    }

    fn stance_on(&self, passage: &Passage, name: &Name, names: &[Name]) -> Stance {
        let words = &passage.words;
        let may_have = |phrase: &Phrase| phrase.may_be_in(passage);
        match name {
            Name::Phrase(phrase) if !may_have(phrase) => Stance::Silent,
            Name::Price(price) if !passage.may_have(price) => Stance::Silent,
            Name::Together(phrases) if !phrases.iter().all(may_have) => Stance::Silent,
            Name::Phrase(phrase) => self.stance_on_phrase(words, phrase, names),
            Name::Price(price) => (0..words.len())
                .filter(|at| (words[*at].has_currency || words[*at].has_cents) && words[*at].text == *price)
                .map(|at| self.stance(words, at, names))
                .max()
                .unwrap_or(Stance::Silent),
            Name::Together(phrases) => {
                let has_all = |sentence: &[Word]| {
                    phrases.iter().all(|phrase| self.stance_on_phrase(sentence, phrase, &[]) == Stance::Named)
                };
                let is_named = !phrases.is_empty() && passage.sentences().any(has_all);
                if is_named { Stance::Named } else { Stance::Silent }
            }
        }
    }
}

impl<'a> Candidate<'a> {
    fn parse(written: &'a Value) -> Result<Self, String> {
        let listed = written.as_array().ok_or_else(|| unexpected(written, "a list of names"))?;
        let name = |name| {
            Name::parse(name).ok_or_else(|| unexpected(name, "a string, a price or a list of strings"))
        };
        Ok(Self { first: listed.first(), names: listed.iter().map(name).collect::<Result<_, _>>()? })
    }

    pub fn label(&self) -> String {
        match self.first {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(texts)) => texts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
            price => price.and_then(Value::as_f64).map(spelling).unwrap_or_default().into(),
        }
    }

    fn goes_by(&self, name: &Name) -> bool {
        self.names.contains(name)
    }
}

fn unexpected(found: &Value, wanted: &str) -> String {
    format!("{} is not {wanted}", excerpt(&found.to_string(), 60))
}

/// What one passage says of a choice.
pub struct Reading<'a> {
    /// One for each of the chosen.
    pub chosen: Vec<Stance>,
    /// The others that it names.
    pub rivals: Vec<&'a Candidate<'a>>,
}

impl<'a> Choice<'a> {
    pub fn parse(written: &'a Value) -> Result<Self, String> {
        let list = |name: &str| match (&written[name], written.as_object().map(|members| members.len())) {
            (Value::Array(candidates), Some(2)) => candidates.iter().map(Candidate::parse).collect(),
            _ => Err(unexpected(written, "of that shape")),
        };
        Ok(Self { chosen: list("chosen")?, others: list("others")? })
    }

    /// A name that several candidates share stands for the one that the passage also singles out,
    /// and failing that for all of them. So it can clear a call, but never convict one.
    pub fn read(&self, passage: &Passage, grammar: &Grammar) -> Reading<'_> {
        let all: Vec<&Candidate<'_>> = self.chosen.iter().chain(&self.others).collect();
        let spoken: Vec<Vec<(&Name, Stance)>> = all
            .iter()
            .map(|candidate| {
                let stances = candidate
                    .names
                    .iter()
                    .map(|name| (name, grammar.stance_on(passage, name, &candidate.names)));
                stances.filter(|(_, stance)| *stance != Stance::Silent).collect()
            })
            .collect();
        let is_unique = |name: &Name| all.iter().filter(|candidate| candidate.goes_by(name)).count() == 1;
        let singled_out: Vec<Option<Stance>> = spoken
            .iter()
            .map(|names| names.iter().filter(|(name, _)| is_unique(name)).map(|(_, stance)| *stance).max())
            .collect();
        let is_claimed = |name: &Name| {
            all.iter()
                .zip(&singled_out)
                .any(|(other, own)| *own == Some(Stance::Named) && other.goes_by(name))
        };
        let stance = |at: usize, counts: &dyn Fn(&Name) -> bool| {
            let is_named = |(name, stance): &(&Name, Stance)| {
                *stance == Stance::Named && counts(name) && !is_claimed(name)
            };
            singled_out[at].unwrap_or_else(|| {
                if spoken[at].iter().any(is_named) { Stance::Shared } else { Stance::Silent }
            })
        };
        let is_foreign = |name: &Name| !self.chosen.iter().any(|chosen| chosen.goes_by(name));
        Reading {
            chosen: (0..self.chosen.len()).map(|at| stance(at, &|_| true)).collect(),
            rivals: (self.chosen.len()..all.len())
                .filter(|at| stance(*at, &is_foreign) >= Stance::Shared)
                .map(|at| all[at])
                .collect(),
        }
    }
}
