//! Instants as records and logs spell them.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::{rfc2822, temporal::DateTimeParser};
use jiff::tz::TimeZone;
use serde_json::Value;

/// Unix times above this are in milliseconds: as seconds they would lie after the year 5000.
const LARGEST_UNIX_SECONDS: f64 = 1e11;

/// Spellings in which the month cannot be mistaken for the day.
const DATE_TIMES: [&str; 2] = ["%Y/%m/%d %H:%M:%S", "%Y/%m/%d %H:%M"];
const DATES: [&str; 7] =
    ["%Y-%m-%d", "%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y"];

/// Reads a date, a date and time, or a Unix time. One without an offset is in `zone`.
pub fn instant(value: &Value, zone: &TimeZone) -> Result<Timestamp, String> {
    let parsed = match value {
        Value::String(text) => spelt(text.trim(), zone),
        Value::Number(number) => number.as_f64().and_then(|unix| {
            let milliseconds = if unix > LARGEST_UNIX_SECONDS { unix } else { unix * 1000.0 };
            Timestamp::from_millisecond(milliseconds as i64).ok()
        }),
        _ => None,
    };
    parsed.ok_or_else(|| format!("{value} is not an unambiguous date; write it like 2027-01-31T09:30:00Z"))
}

fn spelt(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let in_zone = |civil: DateTime| zone.to_timestamp(civil).ok();
    let date = |format| Date::strptime(format, text).ok().filter(|date| date.year() >= 1000);
    let with_offset = text.len() > "2027-01-31".len();
    with_offset
        .then(|| text.parse().ok())
        .flatten()
        .or_else(|| in_zone(text.parse().ok()?))
        .or_else(|| text.strip_suffix(" UTC").and_then(|civil| spelt(civil, &TimeZone::UTC)))
        .or_else(|| rfc2822::parse(text).ok().map(|zoned| zoned.timestamp()))
        .or_else(|| in_zone(DATE_TIMES.iter().find_map(|format| DateTime::strptime(format, text).ok())?))
        .or_else(|| in_zone(DATES.iter().find_map(date)?.into()))
}

/// Reads an IANA name such as `Europe/Paris`, or an offset such as `-05:00`.
pub fn zone(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_spelling_of_one_instant_agrees() {
        let eastern = zone("-05:00").unwrap();
        for spelling in [
            json!("2024-05-15"),
            json!("2024-5-15"),
            json!("2024-05-15T00:00:00"),
            json!("2024-05-15 00:00"),
            json!("2024-05-15T05:00:00.000Z"),
            json!("2024-05-15 07:00:00+02:00"),
            json!("2024-05-15 05:00:00 UTC"),
            json!("2024/05/15"),
            json!("May 15, 2024"),
            json!("15 May 2024"),
            json!("Wed, 15 May 2024 05:00:00 GMT"),
            json!(1_715_749_200),
            json!(1_715_749_200_000_i64),
        ] {
            assert_eq!(instant(&spelling, &eastern).unwrap().as_second(), 1_715_749_200, "{spelling}");
        }
    }

    #[test]
    fn ambiguous_dates_are_refused() {
        for spelling in ["01/02/2024", "01/02/03", "1-2-24", "soon"] {
            assert!(instant(&json!(spelling), &TimeZone::UTC).is_err(), "{spelling}");
        }
    }
}
