//! The statistics of every report. Intervals are 95%, and anything random is seeded.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;
const RESAMPLES: usize = 10_000;

/// A value with its interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// A count out of a total. With a total of zero, the interval is from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub hits: u64,
    pub total: u64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    /// For independent trials.
    pub fn wilson(hits: u64, total: u64) -> Self {
        Self::with_effective_size(hits, total, total as f64)
    }

    /// For trials that come in tasks, each given as `(hits, total)`: Wilson's interval at the
    /// sample size that the variance between tasks implies, which is at least the number of tasks
    /// and at most the number of trials. Unlike a bootstrap, it is not empty at a rate of zero.
    pub fn over_tasks(tasks: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let tasks: Vec<_> = tasks.into_iter().filter(|(_, total)| *total > 0).collect();
        let (hits, total) = tasks.iter().fold((0, 0), |sum, task| (sum.0 + task.0, sum.1 + task.1));
        let (count, size) = (tasks.len() as f64, total as f64);
        if tasks.len() < 2 || hits == 0 || hits == total {
            return Self::with_effective_size(hits, total, count);
        }
        let share = hits as f64 / size;
        let squares: f64 = tasks.iter().map(|task| (task.0 as f64 - share * task.1 as f64).powi(2)).sum();
        let variance = count / (count - 1.0) * squares / (size * size);
        Self::with_effective_size(hits, total, (share * (1.0 - share) / variance).clamp(count, size))
    }

    fn with_effective_size(hits: u64, total: u64, size: f64) -> Self {
        if total == 0 {
            return Self { hits, total, low: 0.0, high: 1.0 };
        }
        let (share, pull) = (hits as f64 / total as f64, Z * Z / size);
        let centre = (share + pull / 2.0) / (1.0 + pull);
        let reach = Z * (share * (1.0 - share) / size + pull / (4.0 * size)).sqrt() / (1.0 + pull);
        Self {
            hits,
            total,
            low: (centre - reach).clamp(0.0, share),
            high: (centre + reach).clamp(share, 1.0),
        }
    }

    pub fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.hits as f64 / self.total as f64)
    }

    pub fn estimate(self) -> Option<Estimate> {
        Some(Estimate { value: self.share()?, low: self.low, high: self.high })
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_u64), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// Interpolates between the two nearest values, as NumPy does.
pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share.clamp(0.0, 1.0) * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + place.fract() * (above - below))
}

/// The mean of one value for each task, with a percentile interval from resampling the tasks.
pub fn bootstrap(values: &[f64], seed: u64) -> Option<Estimate> {
    let value = mean(values.iter().copied())?;
    let mut random = StdRng::seed_from_u64(seed);
    let mut resample = || mean(values.iter().map(|_| values[random.random_range(0..values.len())]));
    let means: Vec<f64> = (0..RESAMPLES).filter_map(|_| resample()).collect();
    Some(Estimate { value, low: quantile(&means, 0.025)?, high: quantile(&means, 0.975)? })
}

/// The mean of `second - first` over tasks, each given as `(first, second)`.
pub fn paired_bootstrap(pairs: &[(f64, f64)], seed: u64) -> Option<Estimate> {
    bootstrap(&pairs.iter().map(|(first, second)| second - first).collect::<Vec<_>>(), seed)
}

/// pass^k: the chance that `k` of a task's trials, drawn without replacement, all succeed.
pub fn pass_all(successes: u64, trials: u64, k: u64) -> Option<f64> {
    let draw = |drawn: u64| successes.saturating_sub(drawn) as f64 / (trials - drawn) as f64;
    (k <= trials && successes <= trials).then(|| (0..k).map(draw).product())
}

/// pass@k: the chance that at least one of them does.
pub fn pass_any(successes: u64, trials: u64, k: u64) -> Option<f64> {
    Some(1.0 - pass_all(trials.checked_sub(successes)?, trials, k)?)
}

/// The chance that a positive outscores a negative, with ties as half, from `(score, is_positive)`.
pub fn auroc(scored: &[(f64, bool)]) -> Option<f64> {
    let mut sorted = scored.to_vec();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut wins, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let tied_positives = tied.iter().filter(|(_, is_positive)| *is_positive).count() as f64;
        let tied_negatives = tied.len() as f64 - tied_positives;
        wins += tied_positives * (negatives + tied_negatives / 2.0);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    (positives * negatives > 0.0).then(|| wins / (positives * negatives))
}

/// The mean squared error of `(probability, came_true)`.
pub fn brier(forecasts: &[(f64, bool)]) -> Option<f64> {
    mean(forecasts.iter().map(|(probability, came_true)| (probability - f64::from(*came_true)).powi(2)))
}
