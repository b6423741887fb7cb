//! The vectors' expected values come from SciPy and statsmodels; `tests/statistics` checks that.

use serde::de::DeserializeOwned;
use serde_json::Value;
use thinkgate_eval::statistics::*;

fn agrees<Given: DeserializeOwned>(name: &str, tolerance: f64, compute: impl Fn(Given) -> Vec<f64>) {
    let mut vectors: Value = serde_json::from_str(include_str!("fixtures/vectors.json")).unwrap();
    let cases: Vec<(Given, Vec<f64>)> = serde_json::from_value(vectors[name].take()).unwrap();
    for (given, expected) in cases {
        let found = compute(given);
        let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(is_close && found.len() == expected.len(), "{name}: {found:?} is not {expected:?}");
    }
}

#[test]
fn exact_statistics_agree_with_the_reference() {
    let bounds = |rate: Rate| vec![rate.low, rate.high];
    agrees("wilson", 1e-9, |(hits, total)| bounds(Rate::wilson(hits, total)));
    agrees("over_tasks", 1e-9, |(tasks,): (Vec<(u64, u64)>,)| bounds(Rate::over_tasks(tasks)));
    agrees("passes", 1e-9, |(solved, trials, k)| {
        vec![pass_all(solved, trials, k).unwrap(), pass_any(solved, trials, k).unwrap()]
    });
    agrees("scores", 1e-9, |(scored,): (Vec<(f64, bool)>,)| {
        let values: Vec<_> = scored.iter().map(|(value, _)| *value).collect();
        vec![auroc(&scored).unwrap(), brier(&scored).unwrap(), quantile(&values, 0.95).unwrap()]
    });
}

#[test]
fn the_paired_bootstrap_agrees_within_its_sampling_error() {
    agrees("paired_bootstrap", 0.005, |(pairs,): (Vec<(f64, f64)>,)| {
        let Estimate { value, low, high } = paired_bootstrap(&pairs, 0).unwrap();
        vec![value, low, high]
    });
}

#[test]
fn repeats_of_a_task_do_not_narrow_an_interval_at_zero() {
    assert_eq!(Rate::over_tasks([(0, 50), (0, 50), (0, 50)]).high, Rate::wilson(0, 3).high);
}

#[test]
fn nothing_is_made_up_without_data() {
    assert_eq!((auroc(&[(0.5, true)]), brier(&[]), quantile(&[], 0.5)), (None, None, None));
    assert_eq!((pass_all(1, 2, 3), bootstrap(&[], 0), Rate::wilson(0, 0).share()), (None, None, None));
}
