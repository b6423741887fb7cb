use thinkgate::FileError;
use thinkgate::judge::Scripted;
use thinkgate_eval::cases::{CaseReport, run_judged, run_scripted};

use crate::support::*;

const REFUSED: &str = r#"[[case]]
name = "refused"
turns = [
  { user = "Pay." },
  { call = "pay", args = { amount = 5 } },
]
answers = { agrees = "no" }
expect = "send_back"
findings = ["confirmed"]
"#;

fn with_cases(cases: &str, judge: Option<Scripted>) -> thinkgate::Checker {
    let mut files = files(AGREED);
    files.insert("cases/a.toml", cases);
    checker(files, judge)
}

fn run(cases: &str) -> Result<CaseReport, FileError> {
    run_scripted(&with_cases(cases, None))
}

#[test]
fn a_passing_case_leaves_the_other_rules_named_as_untriggered() {
    let report = run(&format!("\u{feff}{}", REFUSED.replace('\n', "\r\n"))).unwrap();
    assert_eq!((report.scripted, report.cases.len(), report.failures().count()), (true, 1, 0));
    assert_eq!(report.untriggered.rules, ["small"]);
}

#[test]
fn an_unscripted_question_favours_the_call() {
    let report = run(&REFUSED.replace("agrees = \"no\"", "")).unwrap();
    let failure = report.failures().next().unwrap().to_string();
    assert_eq!(failure, "cases/a.toml:2: refused: expected send_back [confirmed], got pass []");
}

#[test]
fn the_right_decision_for_the_wrong_reason_fails() {
    assert_eq!(run(&REFUSED.replace("= 5", "= 500")).unwrap().failures().count(), 1);
}

#[test]
fn a_script_that_throws_fails_its_case_even_with_the_expected_decision() {
    let mut files = files("");
    files.insert("checks.js", "function small() { throw new Error('broken'); }");
    files.insert("cases/a.toml", "[[case]]\nname = 'a'\nturns = [{ call = 'pay' }]\nexpect = 'review'");
    let report = run_scripted(&checker(files, None)).unwrap();
    assert!(report.failures().next().unwrap().to_string().contains("`small` failed"));
}

#[tokio::test]
async fn a_real_judge_ignores_the_scripted_answers() {
    let report = run_judged(&with_cases(REFUSED, Some(Scripted::always(1.0)))).await.unwrap();
    assert_eq!((report.scripted, report.failures().count()), (false, 1));
}

#[test]
fn a_result_is_merged_over_its_sample_at_every_depth() {
    let look = "{ call = 'look', like = 'bill', result = { to = { city = 'Oslo' }, note = nan } },";
    let cases = REFUSED.replace("{ user = \"Pay.\" },", look)
        + "[samples.bill]\nday = 2027-01-05\nto = { name = 'Ann', city = 'Rome' }";
    let report = run(&cases).unwrap();
    let expected = r#"{"day":"2027-01-05","to":{"name":"Ann","city":"Oslo"},"note":null}"#;
    assert_eq!(report.cases[0].conversation.messages()[1].text, expected);
}

#[test]
fn mistakes_are_reported_with_their_line() {
    for (right, wrong, expected) in [
        ("agrees =", "agreed =", "7: unknown question `agreed` (did you mean `agrees`?)"),
        ("\"no\"", "\"maybe\"", "7: `agrees` cannot be answered \"maybe\""),
        ("\"no\"", "7", "7: `agrees` cannot be answered 7"),
        ("[\"confirmed\"]", "[\"confirm\"]", "9: unknown finding `confirm` (did you mean `confirmed`?)"),
        ("args =", "arg =", "5: unknown key `arg` (did you mean `args`?)"),
        ("args =", "like = 'bill', args =", "5: unknown sample `bill`"),
        ("args =", "result = 'ok', args =", "2: the last message must be the assistant's draft"),
        ("{ user =", "{ agent = 'Hi.', user =", "4: a turn has exactly one of"),
        ("{ user =", "{ call = 'look' }, { user =", "4: this call has no result"),
        ("expect =", "now = '01/02/2027'\nexpect =", "8: \"01/02/2027\" is not an unambiguous date"),
    ] {
        let error = format!("{:#}", run(&REFUSED.replace(right, wrong)).unwrap_err());
        assert!(error.starts_with(&format!("cases/a.toml:{expected}")), "{error}");
    }
}
