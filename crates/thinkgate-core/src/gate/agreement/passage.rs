//! Text as a row of words, in which names and prices are found however they are spelt.

use std::ops::Range;

use crate::text::folded;

const CURRENCY_SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
const CURRENCY_WORDS: [&str; 12] =
    ["dollar", "dollars", "bucks", "usd", "euro", "euros", "eur", "pounds", "gbp", "yen", "rupees", "chf"];
/// From here on, scripts put no spaces between words, so each character stands alone.
const UNSPACED: char = '\u{2e80}';

#[derive(Clone, Debug)]
pub struct Word {
    /// In lower case. A number has no grouping and no trailing zeros: `1,200.50` is `1200.5`.
    pub text: String,
    pub sentence: usize,
    /// Commas and brackets end a clause too.
    pub clause: usize,
    pub has_currency: bool,
    pub has_cents: bool,
    pub in_question: bool,
}

#[derive(Debug)]
pub struct Passage {
    pub words: Vec<Word>,
    /// A bit for how each word starts, which rules out most names without a search.
    starts: [u64; 32],
}

impl Passage {
    pub fn new(text: &str) -> Self {
        Self::of(Self::split(text))
    }

    fn of(words: Vec<Word>) -> Self {
        let mut starts = [0; 32];
        words.iter().map(|word| start_bit(&word.text)).for_each(|(at, bit)| starts[at] |= bit);
        Self { words, starts }
    }

    pub fn may_have(&self, word: &str) -> bool {
        let (at, bit) = start_bit(word);
        self.starts[at] & bit != 0
    }

    fn split(text: &str) -> Vec<Word> {
        let mut text =
            if text.is_ascii() && !text.contains('*') { text.to_ascii_lowercase() } else { folded(text) };
        if text.contains(['\\', '\'']) {
            // Some agents answer in JSON, where a line break is spelt out.
            text = text.replace("\\n", "\n").replace("n't", " not");
        }
        let (mut words, mut sentence, mut clause) = (Vec::<Word>::new(), 0, 0);
        let mut at = 0;
        while let Some(letter) = text[at..].chars().next() {
            let rest = &text[at..];
            if letter.is_alphanumeric() {
                let (length, spelt, has_cents) = number(rest).unwrap_or_else(|| plain_word(rest));
                let has_currency = letter.is_ascii_digit()
                    && (text[..at].trim_end_matches([' ', '-']).ends_with(CURRENCY_SIGNS)
                        || names_currency(&rest[length..])
                        || words
                            .last()
                            .is_some_and(|last| ["usd", "eur", "gbp", "chf"].contains(&&*last.text)));
                words.push(Word {
                    text: spelt,
                    sentence,
                    clause,
                    has_currency,
                    has_cents,
                    in_question: false,
                });
                at += length;
                continue;
            }
            at += letter.len_utf8();
            if matches!(letter, '?' | '？') {
                let asked = words.iter_mut().rev().take_while(|word| word.sentence == sentence);
                asked.for_each(|word| word.in_question = true);
            }
            let ends_sentence = "\n;!?。！？".contains(letter)
                || letter == '.' && !text[at..].starts_with(char::is_alphanumeric);
            sentence += usize::from(ends_sentence);
            clause += usize::from(ends_sentence || ",:()—".contains(letter));
        }
        words
    }

    /// A text and then another passage, whose sentences stay apart from the text's.
    pub fn before(text: &str, other: &Self) -> Self {
        let mut words = Self::split(text);
        let (sentence, clause) = words.last().map_or((0, 0), |last| (last.sentence + 1, last.clause + 1));
        words.extend(other.words.iter().map(|word| Word {
            sentence: word.sentence + sentence,
            clause: word.clause + clause,
            ..word.clone()
        }));
        Self::of(words)
    }

    pub fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.text.as_str()))
    }

    pub fn sentences(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|a, b| a.sentence == b.sentence)
    }

    pub fn keeping(&self, keep: impl Fn(&[Word]) -> bool) -> Self {
        Self::of(self.sentences().filter(|sentence| keep(sentence)).flatten().cloned().collect())
    }

    pub fn phrase(text: &str) -> Vec<String> {
        Self::split(text).into_iter().map(|word| word.text).collect()
    }
}

/// Three bytes, since a plural shares that many with its singular.
fn start_bit(word: &str) -> (usize, u64) {
    let hash = word.bytes().take(3).fold(0, |hash, byte| hash * 37 + usize::from(byte));
    (hash / 64 % 32, 1 << (hash % 64))
}

/// Where a phrase stands, in the singular or the plural.
pub fn places<'a>(words: &'a [Word], phrase: &'a [String]) -> impl Iterator<Item = Range<usize>> {
    let is_at = move |start: &usize| {
        !phrase.is_empty()
            && phrase.iter().zip(&words[*start..]).all(|(part, word)| same_word(part, &word.text))
    };
    (0..(words.len() + 1).saturating_sub(phrase.len())).filter(is_at).map(|start| start..start + phrase.len())
}

fn same_word(a: &str, b: &str) -> bool {
    if a.as_bytes().first() != b.as_bytes().first() {
        return false;
    }
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    match long.strip_prefix(short) {
        Some("") => true,
        Some("s" | "es") => short.len() > 2 && short.ends_with(char::is_alphabetic),
        _ => false,
    }
}

/// A number as [`Word::text`] spells it.
pub fn spelling(amount: f64) -> String {
    ((amount.abs() * 100.0).round() / 100.0).to_string()
}

fn plain_word(text: &str) -> (usize, String, bool) {
    let ends = |(at, letter): &(usize, char)| {
        *at > 0 && (!letter.is_alphanumeric() || *letter >= UNSPACED || text.starts_with(|c| c >= UNSPACED))
    };
    let length = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    (length, text[..length].to_owned(), false)
}

/// Reads `1,200.50` and `1.200,50` alike: a last group of one or two digits is the fraction.
fn number(text: &str) -> Option<(usize, String, bool)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let mut length = Some(digits(text)).filter(|length| *length > 0)?;
    let mut spelt = text[..length].to_owned();
    while text[length..].starts_with([',', '.']) {
        let group = &text[length + 1..][..digits(&text[length + 1..])];
        match group.len() {
            1 | 2 => {
                let fraction = group.trim_end_matches('0');
                let spelt = if fraction.is_empty() { spelt } else { format!("{spelt}.{fraction}") };
                return Some((length + 1 + group.len(), spelt, true));
            }
            3 => spelt.push_str(group),
            _ => break,
        }
        length += 1 + group.len();
    }
    Some((length, spelt, false))
}

fn names_currency(after: &str) -> bool {
    let after = after.trim_start_matches(' ');
    let word = after.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    let opens_no_amount = |rest: &str| !rest.trim_start().starts_with(|next: char| next.is_ascii_digit());
    after.strip_prefix(CURRENCY_SIGNS).is_some_and(opens_no_amount) || CURRENCY_WORDS.contains(&word)
}
