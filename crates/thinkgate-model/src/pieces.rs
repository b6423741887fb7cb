//! SentencePiece's unigram model: a word as its likeliest run of pieces.
//!
//! The one in `tokenizers` builds a trie, which takes as long as loading the network does, and a
//! third of the judge's memory. Views are short, so looking up each stretch of a word costs less.

use std::collections::HashMap;

use serde::Deserialize;

/// How much less likely than the rarest piece an unknown character is, as a logarithm.
const UNKNOWN_PENALTY: f64 = 10.0;

/// The `model` of a `tokenizer.json`.
#[derive(Deserialize)]
pub struct PiecesFile {
    /// Each piece with its log-probability, by id.
    vocab: Vec<(Box<str>, f64)>,
    unk_id: u32,
    #[serde(default)]
    byte_fallback: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    id: u32,
    score: f64,
}

/// The likeliest run up to some point in a word, by its last piece.
#[derive(Clone, Copy)]
struct Run {
    id: u32,
    start: usize,
    score: f64,
}

pub struct Pieces {
    by_text: HashMap<Box<str>, Piece>,
    unknown: Piece,
    /// In characters.
    longest: usize,
}

impl Pieces {
    /// `vocabulary` is how many tokens the network knows.
    pub fn new(file: PiecesFile, vocabulary: usize) -> Result<Self, String> {
        let PiecesFile { vocab, unk_id, byte_fallback } = file;
        if vocab.len() > vocabulary {
            return Err(format!("it has {} tokens and the model has {vocabulary}", vocab.len()));
        }
        if unk_id as usize >= vocab.len() {
            return Err(format!("`unk_id` is {unk_id}, and it has {} tokens", vocab.len()));
        }
        if byte_fallback {
            return Err("`byte_fallback` is true, but a DeBERTa-v3 model has false".into());
        }
        let rarest = vocab.iter().map(|(_, score)| *score).fold(f64::INFINITY, f64::min);
        Ok(Self {
            unknown: Piece { id: unk_id, score: rarest - UNKNOWN_PENALTY },
            longest: vocab.iter().map(|(text, _)| text.chars().count()).fold(1, usize::max),
            by_text: vocab
                .into_iter()
                .zip(0..)
                .map(|((text, score), id)| (text, Piece { id, score }))
                .collect(),
        })
    }

    pub fn id(&self, text: &str) -> Option<u32> {
        self.by_text.get(text).map(|piece| piece.id)
    }

    /// Unknown characters in a row give one token.
    pub fn encode(&self, word: &str) -> Vec<u32> {
        let borders: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        let mut best = vec![Run { id: self.unknown.id, start: 0, score: 0.0 }];
        for end in 1..borders.len() {
            let ending_here = (end.saturating_sub(self.longest)..end).filter_map(|start| {
                let known = self.by_text.get(&word[borders[start]..borders[end]]);
                let piece = known.or((start + 1 == end).then_some(&self.unknown))?;
                Some(Run { id: piece.id, start, score: best[start].score + piece.score })
            });
            let likeliest =
                ending_here.reduce(|run, other| if other.score > run.score { other } else { run });
            best.extend(likeliest);
        }
        let mut ids = Vec::new();
        let mut end = best.len() - 1;
        while end > 0 {
            ids.push(best[end].id);
            end = best[end].start;
        }
        ids.reverse();
        ids.dedup_by(|a, b| a == b && *a == self.unknown.id);
        ids
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use tokenizers::Model;
    use tokenizers::models::unigram::Unigram;

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        /// Whole scores make ties common.
        #[test]
        fn any_word_is_cut_as_the_library_cuts_it(
            scored in prop::collection::vec(("[abé病]{1,4}", -6..0), 0..40),
            word in "[abé病🤒]{0,20}",
        ) {
            let scored = scored.into_iter().map(|(text, score)| (text, f64::from(score)));
            let vocab: Vec<_> = [("?".to_owned(), 0.0)].into_iter().chain(scored).collect();
            let expected = Unigram::from(vocab.clone(), Some(0), false).unwrap().tokenize(&word).unwrap();
            let vocab = vocab.into_iter().map(|(text, score)| (text.into(), score)).collect();
            let pieces = Pieces::new(PiecesFile { vocab, unk_id: 0, byte_fallback: false }, 100).unwrap();
            prop_assert_eq!(pieces.encode(&word), expected.iter().map(|token| token.id).collect::<Vec<_>>());
        }
    }
}
