//! Text to token ids.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use tokenizers::{
    NormalizedString, Normalizer, NormalizerWrapper, OffsetReferential, OffsetType, PreTokenizedString,
    PreTokenizer, PreTokenizerWrapper,
};

use crate::config::read_json;
use crate::pieces::{Pieces, PiecesFile};
use crate::{LoadError, RunError};

/// The control tokens in `[CLS] premise [SEP] hypothesis [SEP]`.
pub const FRAME_TOKENS: usize = 3;

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    normalizer: Option<NormalizerWrapper>,
    pre_tokenizer: PreTokenizerWrapper,
    model: PiecesFile,
}

#[derive(Deserialize)]
struct AddedToken {
    content: String,
    special: bool,
}

pub struct Tokenizer {
    normalizer: Option<NormalizerWrapper>,
    pre_tokenizer: PreTokenizerWrapper,
    pieces: Pieces,
    start: u32,
    separator: u32,
    /// Control tokens are ordinary pieces too, so text can spell them. Each is swapped for its letters.
    spelled_out: HashMap<u32, Vec<u32>>,
}

impl Tokenizer {
    pub fn read(file: &Path, vocabulary: usize) -> Result<Self, LoadError> {
        Self::new(read_json(file)?, vocabulary).map_err(|cause| LoadError::new(file, cause))
    }

    fn new(file: TokenizerFile, vocabulary: usize) -> tokenizers::Result<Self> {
        let TokenizerFile { added_tokens, normalizer, pre_tokenizer, model } = file;
        if let Some(AddedToken { content, .. }) = added_tokens.iter().find(|token| !token.special) {
            return Err(format!("it adds the token {content:?}, but a DeBERTa-v3 model adds no words").into());
        }
        let pieces = Pieces::new(model, vocabulary)?;
        let id = |token| pieces.id(token).ok_or_else(|| format!("it has no `{token}` token"));
        let (start, separator, spelled_out) = (id("[CLS]")?, id("[SEP]")?, HashMap::new());
        let mut tokenizer = Self { normalizer, pre_tokenizer, pieces, start, separator, spelled_out };
        for name in ["CLS", "SEP", "PAD", "MASK"] {
            if let Some(id) = tokenizer.pieces.id(&format!("[{name}]")) {
                tokenizer.spelled_out.insert(id, tokenizer.pieces_of(&format!("[ {name} ]"))?);
            }
        }
        Ok(tokenizer)
    }

    fn pieces_of(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let mut text = NormalizedString::from(text);
        if let Some(normalizer) = &self.normalizer {
            normalizer.normalize(&mut text)?;
        }
        let mut words = PreTokenizedString::from(text);
        self.pre_tokenizer.pre_tokenize(&mut words)?;
        let words = words.get_splits(OffsetReferential::Normalized, OffsetType::None);
        Ok(words.into_iter().flat_map(|(word, ..)| self.pieces.encode(word)).collect())
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>, RunError> {
        let ids = self.pieces_of(text).map_err(|error| RunError::Tokenizer(error.to_string()))?;
        let as_text = |id| self.spelled_out.get(id).map_or(std::slice::from_ref(id), Vec::as_slice);
        Ok(ids.iter().flat_map(as_text).copied().collect())
    }

    pub fn frame(&self, premise: &[u32], hypothesis: &[u32]) -> Vec<u32> {
        [&[self.start], premise, &[self.separator], hypothesis, &[self.separator]].concat()
    }
}
