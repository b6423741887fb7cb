//! Text to token ids.

use std::collections::HashMap;
use std::path::Path;

use crate::config::read_json;
use crate::{LoadError, RunError};

/// The control tokens in `[CLS] premise [SEP] hypothesis [SEP]`.
pub const FRAME_TOKENS: usize = 3;

pub struct Tokenizer {
    pieces: tokenizers::Tokenizer,
    start: u32,
    separator: u32,
    /// Control tokens are ordinary entries of the vocabulary too, so text can spell them even when
    /// the library is told not to look for them. Each is swapped for its letters.
    spelled_out: HashMap<u32, Vec<u32>>,
}

impl Tokenizer {
    pub fn read(file: &Path, vocabulary: usize) -> Result<Self, LoadError> {
        Self::new(read_json(file)?, vocabulary).map_err(|cause| LoadError::new(file, cause))
    }

    fn new(mut pieces: tokenizers::Tokenizer, vocabulary: usize) -> tokenizers::Result<Self> {
        let size = pieces.get_vocab_size(false);
        if size > vocabulary {
            return Err(format!("it has {size} tokens and the model has {vocabulary}").into());
        }
        pieces.with_padding(None).with_truncation(None)?;
        pieces.set_encode_special_tokens(true);
        let mut spelled_out = HashMap::new();
        for name in ["CLS", "SEP", "PAD", "MASK"] {
            if let Some(id) = pieces.token_to_id(&format!("[{name}]")) {
                spelled_out.insert(id, pieces.encode_fast(format!("[ {name} ]"), false)?.get_ids().to_vec());
            }
        }
        let id = |token| pieces.token_to_id(token).ok_or_else(|| format!("it has no `{token}` token"));
        Ok(Self { start: id("[CLS]")?, separator: id("[SEP]")?, spelled_out, pieces })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, RunError> {
        let encoding =
            self.pieces.encode_fast(text, false).map_err(|error| RunError::Tokenizer(error.to_string()))?;
        let as_text = |id| self.spelled_out.get(id).map_or(std::slice::from_ref(id), Vec::as_slice);
        Ok(encoding.get_ids().iter().flat_map(as_text).copied().collect())
    }

    pub fn frame(&self, premise: &[u32], hypothesis: &[u32]) -> Vec<u32> {
        [&[self.start], premise, &[self.separator], hypothesis, &[self.separator]].concat()
    }
}
