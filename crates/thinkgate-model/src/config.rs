//! A model's `config.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::LoadError;
use crate::matmul::PANEL;

/// Attention takes memory in the square of this.
const MOST_POSITIONS: usize = 4096;
const MOST_WIDTH: usize = 1 << 16;

#[derive(Debug, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub position_buckets: usize,
    pub vocab_size: usize,
    pub layer_norm_eps: f32,
    pub id2label: BTreeMap<usize, String>,
    #[serde(skip)]
    pub entailment_label: usize,
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, LoadError> {
    let text = std::fs::read_to_string(file).map_err(|error| LoadError::new(file, error))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| LoadError::new(file, error))
}

impl Config {
    pub fn read(file: &Path) -> Result<Self, LoadError> {
        Self::parse(read_json(file)?).map_err(|cause| LoadError::new(file, cause))
    }

    fn parse(settings: Value) -> Result<Self, String> {
        check_architecture(&settings)?;
        let mut config = Self::deserialize(settings).map_err(|error| error.to_string())?;
        config.check_sizes()?;
        config.entailment_label = (config.id2label.values())
            .position(|label| label.eq_ignore_ascii_case("entailment"))
            .filter(|_| config.id2label.len() > 1)
            .ok_or("`id2label` must name `entailment` and another label, as an NLI model's does")?;
        Ok(config)
    }

    fn check_sizes(&self) -> Result<(), String> {
        for (name, size, step, most) in [
            ("num_hidden_layers", self.num_hidden_layers, 1, 256),
            ("num_attention_heads", self.num_attention_heads, 1, 256),
            ("hidden_size", self.hidden_size, PANEL * self.num_attention_heads.min(256), MOST_WIDTH),
            ("intermediate_size", self.intermediate_size, PANEL, MOST_WIDTH),
            ("max_position_embeddings", self.max_position_embeddings, PANEL, MOST_POSITIONS),
            ("position_buckets", self.position_buckets, PANEL / 2, self.max_position_embeddings),
        ] {
            if !(1..=most).contains(&size) || !size.is_multiple_of(step) {
                return Err(format!("`{name}` is {size}; it must be {step} to {most}, in steps of {step}"));
            }
        }
        Ok(())
    }
}

/// Other members of the DeBERTa family have the same tensors and would give wrong answers quietly.
fn check_architecture(settings: &Value) -> Result<(), String> {
    // Null stands for a setting whose absence means the same.
    let supported = json!({
        "model_type": ["deberta-v2"],
        "relative_attention": [true],
        "share_att_key": [true],
        "position_biased_input": [false],
        "pos_att_type": [["p2c", "c2p"], ["c2p", "p2c"], "p2c|c2p", "c2p|p2c"],
        "norm_rel_ebd": ["layer_norm"],
        "hidden_act": ["gelu", null],
        "pooler_hidden_act": ["gelu", null],
        "type_vocab_size": [0, null],
        "conv_kernel_size": [0, null],
        "max_relative_positions": [-1, null, settings["max_position_embeddings"]],
    });
    for (name, allowed) in supported.as_object().into_iter().flatten() {
        let given = &settings[name];
        if !allowed.as_array().is_some_and(|allowed| allowed.contains(given)) {
            return Err(format!("`{name}` is {given}, but a DeBERTa-v3 model has {}", allowed[0]));
        }
    }
    Ok(())
}
