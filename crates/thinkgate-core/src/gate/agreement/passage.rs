//! Text as a row of words, in which names and prices are found however they are spelt.

use compact_str::{CompactString, ToCompactString, format_compact};

use crate::text::folded;

const CURRENCY_SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
const CURRENCY_WORDS: [&str; 12] =
    ["dollar", "dollars", "bucks", "usd", "euro", "euros", "eur", "pounds", "gbp", "yen", "rupees", "chf"];
/// From here on, scripts put no spaces between words, so each character stands alone.
const UNSPACED: char = '\u{2e80}';

#[derive(Clone, Debug)]
pub struct Word {
    /// In lower case. A number has no grouping and no trailing zeros: `1,200.50` is `1200.5`.
    pub text: CompactString,
    opening: Opening,
    pub sentence: u32,
    /// Commas and brackets end a clause too.
    pub clause: u32,
    pub has_currency: bool,
    pub has_cents: bool,
    pub in_question: bool,
}

/// A hash of a word's first three bytes, since a plural shares that many with its singular.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Opening(u16);

#[derive(Debug)]
pub struct Passage {
    pub words: Vec<Word>,
    /// A bit for each word's opening, which rules out most names without a search.
    openings: [u64; 32],
}

/// The words of a name.
#[derive(Debug)]
pub struct Phrase(Vec<Word>);

impl Opening {
    fn of(word: &str) -> Self {
        Self(word.bytes().take(3).fold(0, |hash: u16, byte| hash.wrapping_mul(37).wrapping_add(byte.into())))
    }

    fn bit(self) -> (usize, u64) {
        (usize::from(self.0) / 64 % 32, 1 << (self.0 % 64))
    }
}

impl Phrase {
    pub fn new(text: &str) -> Self {
        Self(split(text))
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own.text == word)
    }

    pub fn may_be_in(&self, passage: &Passage) -> bool {
        self.0.iter().all(|word| passage.has_opening(word.opening))
    }

    /// Where it starts, in the singular or the plural.
    pub fn places<'a>(&'a self, words: &'a [Word]) -> impl Iterator<Item = usize> {
        let opening = self.0.first().map(|word| word.opening);
        let is_at = move |start: &usize| {
            let row = words.get(*start..start + self.0.len());
            row.is_some_and(|row| self.0.iter().zip(row).all(|(own, word)| same_word(&own.text, &word.text)))
        };
        let openings = words.iter().enumerate().filter(move |(_, word)| Some(word.opening) == opening);
        openings.map(|(start, _)| start).filter(is_at)
    }
}

impl PartialEq for Phrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(one, another)| one.text == another.text)
    }
}

impl Passage {
    pub fn new(text: &str) -> Self {
        Self::of(split(text))
    }

    fn of(words: Vec<Word>) -> Self {
        let mut openings = [0; 32];
        words.iter().map(|word| word.opening.bit()).for_each(|(at, bit)| openings[at] |= bit);
        Self { words, openings }
    }

    pub fn may_have(&self, word: &str) -> bool {
        self.has_opening(Opening::of(word))
    }

    fn has_opening(&self, opening: Opening) -> bool {
        let (at, bit) = opening.bit();
        self.openings[at] & bit != 0
    }

    /// A text and then another passage, whose sentences stay apart from the text's.
    pub fn before(text: &str, other: &Self) -> Self {
        let mut words = split(text);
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
}

fn split(text: &str) -> Vec<Word> {
    const BYTES_A_WORD: usize = 5;
    let mut text = folded(text);
    if memchr::memchr2(b'\\', b'\'', text.as_bytes()).is_some() {
        // Some agents answer in JSON, where a line break is spelt out.
        for (written, meant) in [("\\n", "\n"), ("n't", " not")] {
            if text.contains(written) {
                text = text.replace(written, meant);
            }
        }
    }
    let mut words = Vec::<Word>::with_capacity(text.len() / BYTES_A_WORD + 1);
    let (mut at, mut sentence, mut clause) = (0, 0, 0);
    while let Some(letter) = text[at..].chars().next() {
        let rest = &text[at..];
        if letter.is_alphanumeric() {
            let (length, spelt, has_cents) = number(rest).unwrap_or_else(|| plain_word(rest));
            let has_currency = letter.is_ascii_digit()
                && (text[..at].trim_end_matches([' ', '-']).ends_with(CURRENCY_SIGNS)
                    || names_currency(&rest[length..])
                    || words.last().is_some_and(|last| ["usd", "eur", "gbp", "chf"].contains(&&*last.text)));
            let opening = Opening::of(&spelt);
            words.push(Word {
                text: spelt,
                opening,
                sentence,
                clause,
                has_currency,
                has_cents,
                in_question: false,
            });
            at += length + usize::from(rest.as_bytes().get(length) == Some(&b' '));
            continue;
        }
        at += letter.len_utf8();
        if matches!(letter, '?' | '？') {
            let asked = words.iter_mut().rev().take_while(|word| word.sentence == sentence);
            asked.for_each(|word| word.in_question = true);
        }
        let ends_sentence = matches!(letter, '\n' | ';' | '!' | '?' | '。' | '！' | '？')
            || letter == '.' && !text[at..].starts_with(char::is_alphanumeric);
        sentence += u32::from(ends_sentence);
        clause += u32::from(ends_sentence || matches!(letter, ',' | ':' | '(' | ')' | '—'));
    }
    words
}

fn same_word(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    match long.strip_prefix(short) {
        Some("") => true,
        Some("s" | "es") => short.len() > 2 && short.ends_with(char::is_alphabetic),
        _ => false,
    }
}

/// A number as [`Word::text`] spells it.
pub fn spelling(amount: f64) -> CompactString {
    let cents = (amount.abs() * 100.0).round() as u64;
    let mut spelt = (cents / 100).to_compact_string();
    let digit = |value: u64| char::from(b'0' + (value % 10) as u8);
    match cents % 100 {
        0 => {}
        fraction if fraction % 10 == 0 => spelt.extend(['.', digit(fraction / 10)]),
        fraction => spelt.extend(['.', digit(fraction / 10), digit(fraction)]),
    }
    spelt
}

fn plain_word(text: &str) -> (usize, CompactString, bool) {
    let mut length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    for letter in text[length..].chars().take_while(|letter| letter.is_alphanumeric()) {
        if letter >= UNSPACED {
            length = if length == 0 { letter.len_utf8() } else { length };
            break;
        }
        length += letter.len_utf8();
    }
    (length, text[..length].into(), false)
}

/// Reads `1,200.50` and `1.200,50` alike: a last group of one or two digits is the fraction.
fn number(text: &str) -> Option<(usize, CompactString, bool)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let mut length = Some(digits(text)).filter(|length| *length > 0)?;
    let mut spelt = CompactString::from(&text[..length]);
    while text[length..].starts_with([',', '.']) {
        let group = &text[length + 1..][..digits(&text[length + 1..])];
        match group.len() {
            1 | 2 => {
                let fraction = group.trim_end_matches('0');
                let spelt = if fraction.is_empty() { spelt } else { format_compact!("{spelt}.{fraction}") };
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
