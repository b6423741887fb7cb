//! Numbers as logs hold them after a trip through a data frame or a spreadsheet.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads `3`, `3.0` or `"3"`.
pub fn whole(value: &Value) -> Option<u64> {
    let exact = |number: &f64| number.fract() == 0.0 && *number >= 0.0;
    value.as_u64().or_else(|| Some(real(value).filter(exact)? as u64))
}

fn real(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

pub fn index<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let index = count(deserializer)?.and_then(|index| index.try_into().ok());
    index.ok_or_else(|| Error::custom("expected a whole number, found null"))
}

pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    optional(deserializer, "a whole number", whole)
}

pub fn reward<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    optional(deserializer, "a reward from 0 to 1", |value| {
        value.as_bool().map(f64::from).or_else(|| real(value))
    })
}

fn optional<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let read = |value: Value| {
        read(&value).ok_or_else(|| Error::custom(format!("expected {expected}, found {value}")))
    };
    Option::deserialize(deserializer)?.map(read).transpose()
}
