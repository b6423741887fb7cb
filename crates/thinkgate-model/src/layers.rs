//! The parts of the network that treat each token on its own.

use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Sum, SumSquareSub};

use crate::LoadError;
use crate::config::Config;
use crate::matmul::{Columns, Product, Rows};
use crate::weights::Weights;

pub struct Linear {
    columns: Columns,
    inputs: usize,
}

impl Linear {
    pub fn read(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self, LoadError> {
        let matrix = weights.whole(&format!("{name}.weight"), &[outputs, inputs])?;
        let bias = weights.whole(&format!("{name}.bias"), &[outputs])?;
        Ok(Self { columns: Columns::new(&Rows::new(&matrix, inputs, inputs), &bias), inputs })
    }

    /// The values in a row of the output, which is padded to whole panels.
    pub fn width(&self) -> usize {
        self.columns.width()
    }

    pub fn write(&self, input: &Rows, out: &mut [f32], stride: usize) {
        Product::whole(input, &self.columns).write(out, stride);
    }

    pub fn apply(&self, input: &[f32]) -> Vec<f32> {
        let input = Rows::new(input, self.inputs, self.inputs);
        let mut out = vec![0.0; input.count() * self.width()];
        self.write(&input, &mut out, self.width());
        out
    }

    pub fn apply_with_gelu(&self, input: &[f32]) -> Vec<f32> {
        let mut out = self.apply(input);
        Gelu {}.map_mut(&mut out);
        out
    }
}

pub struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn read(weights: &Weights, name: &str, config: &Config) -> Result<Self, LoadError> {
        let part = |part| weights.whole(&format!("{name}.LayerNorm.{part}"), &[config.hidden_size]);
        Ok(Self { gain: part("weight")?, bias: part("bias")?, epsilon: config.layer_norm_eps })
    }

    pub fn apply(&self, rows: &mut [f32]) {
        let width = self.gain.len();
        for row in rows.chunks_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.gain),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// A projection that is added to the tokens' states, which are then normalised.
pub struct Residual {
    dense: Linear,
    norm: Norm,
}

impl Residual {
    pub fn read(weights: &Weights, name: &str, inputs: usize, config: &Config) -> Result<Self, LoadError> {
        let dense = Linear::read(weights, &format!("{name}.dense"), inputs, config.hidden_size)?;
        Ok(Self { dense, norm: Norm::read(weights, name, config)? })
    }

    pub fn add(&self, input: &[f32], states: &mut [f32]) {
        for (state, change) in states.iter_mut().zip(self.dense.apply(input)) {
            *state += change;
        }
        self.norm.apply(states);
    }
}
