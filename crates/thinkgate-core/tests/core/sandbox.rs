use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use thinkgate_core::*;

use crate::support::*;

const ONE_RULE: &str = "time_zone = '-05:00'\n[tools]\nwrite = ['pay']\n[rules.fine]\ntools = ['pay']";

fn gate(script: &str) -> Gate {
    Gate::new(pack(ONE_RULE, script), GateOptions::default())
}

fn run(gate: &Gate, arguments: serde_json::Value) -> CallVerdict {
    let mut draft =
        Talk::opening("Pay.").called("look", json!({}), json!({"due": 3})).proposing("pay", arguments);
    draft.context = Arc::new(json!({"limit": 5}));
    code_only(gate, &draft).calls.remove(0)
}

fn failure(body: &str) -> String {
    let verdict = run(&gate(&format!("function fine(args) {{\n{body}\n}}")), json!({"amount": 3}));
    assert_eq!(verdict.decision, Decision::Review, "{body}");
    assert_eq!(verdict.failed_checks[0].source, Source::Code);
    verdict.failed_checks[0].cause.clone()
}

fn holds(expression: &str) {
    let verdict = run(&gate(&format!("function fine(args) {{ return {expression} }}")), json!({"amount": 3}));
    assert_eq!(verdict.facts["fine"], Some(true), "{expression}: {:?}", verdict.failed_checks);
}

#[test]
fn runaway_scripts_fail_their_check() {
    std::thread::scope(|scope| {
        for (body, causes) in [
            ("for (;;) { try { for (;;); } catch {} }", &["ran for more"][..]),
            ("return /(a+)+$/.test('a'.repeat(64) + 'b')", &["ran for more"]),
            ("const deeper = () => deeper() + 1; return deeper()", &["stack"]),
            ("const all = []; for (;;) all.push('x'.repeat(1e6) + all.length)", &["memory", "ran for more"]),
            ("return 'xxxxx'.repeat(2e8)", &["memory", "length"]),
            (
                "let x = []; for (let i = 0; i < 2e5; i++) x = [x]; return JSON.stringify(x)",
                &["stack", "ran for more"],
            ),
        ] {
            scope.spawn(move || {
                let cause = failure(body);
                assert!(causes.iter().any(|expected| cause.contains(expected)), "{body}: {cause}");
            });
        }
    });
}

#[test]
fn a_built_in_that_ignores_the_deadline_is_left_behind() {
    let gate = gate(
        "function fine({ stuck }) { let x = [1]; for (let i = 0; i < 40; i++) x = [x, x]; return !stuck || String(x) }",
    );
    let started = Instant::now();
    assert_eq!(run(&gate, json!({"stuck": true})).decision, Decision::Review);
    assert!(started.elapsed() < Duration::from_secs(4));
    assert_eq!(run(&gate, json!({"stuck": false})).decision, Decision::Pass);
}

#[test]
fn scripts_reach_no_clock_file_network_or_randomness() {
    for name in
        ["Date", "performance", "setTimeout", "fetch", "require", "os", "std", "process", "Math.random"]
    {
        holds(&format!("typeof {name} === 'undefined'"));
    }
}

#[test]
fn nothing_survives_from_one_check_to_the_next() {
    let gate = gate(
        "let runs = 0;
         function fine(args) {
           const places = [globalThis, Object.prototype, Array.prototype, Math, JSON, record, Error, fine, context,
             Object.getPrototypeOf(args), Object.getPrototypeOf(calls()[0]), Object.getPrototypeOf([].values()), Object.getPrototypeOf(function* () {}),
             Object.getOwnPropertyDescriptor(globalThis, 'context').get];
           const wasMarked = places.some((place) => Object.hasOwn(place, 'mark'));
           for (const place of places) Reflect.defineProperty(place, 'mark', { value: 1 });
           return !wasMarked && ++runs === 1;
         }",
    );
    for _ in 0..3 {
        assert_eq!(run(&gate, json!({})).facts["fine"], Some(true));
    }
}

#[test]
fn a_misspelt_field_fails_the_check_with_its_line() {
    assert_eq!(
        failure("return args.amout > 100"),
        "there is no `amout` in the arguments; did you mean `amount`? (checks.js:2)"
    );
    assert!(failure("return context.user === 1").contains("there is no `user` in the context"));
    assert!(failure("return calls()[0].sucess").contains("there is no `sucess`"));
    assert!(failure("return record('ordr', 1)").contains("unknown kind of record `ordr`"));
}

#[test]
fn a_fact_must_say_true_false_or_null() {
    assert_eq!(failure("args.amount > 1"), "the function returned nothing");
    assert!(failure("return args.amount").contains("a fact is true, false, null"));
    assert!(failure("return hoursSince('01/02/2027') < 1").contains("not an unambiguous date"));
    assert!(failure("return cents(null) < 1").contains("not an amount of money"));
}

#[test]
fn helpers_compute_dates_and_money() {
    holds("hoursSince('2027-03-10T01:00:00') === 6 && hoursSince('2027-03-10T11:00:00Z') === 1");
    holds(
        "daysSince('2027-03-10') === 0 && daysSince('2027-03-12') === -2 && daysSince('2027-03-10T04:00:00Z') === 1",
    );
    holds(
        "fromNow('2027-03-07T07:00:00') === '3 days ago' && fromNow('2027-03-10T13:00:00Z') === 'in 1 hour'",
    );
    holds("cents(0.1 + 0.2) === 30 && cents('19.99') === 1999 && money(650) === '6.50'");
    holds("isWholeCents(9.1) && !isWholeCents(9.005) && !isWholeCents(true) && !isWholeCents('9')");
    holds(
        r#"JSON.stringify(calls()) === '[{"tool":"look","args":{},"result":{"due":3},"ok":true,"failed":false,"index":1}]'"#,
    );
    holds("tool === 'pay' && context.limit === 5 && !('other' in args) && dialogue()[0].text === 'Pay.'");
}

#[test]
fn a_key_named_proto_is_only_data() {
    let gate =
        gate("function fine(args) { return Object.keys(args).join() === '__proto__' && !('free' in args) }");
    assert_eq!(run(&gate, json!({"__proto__": {"free": true}})).facts["fine"], Some(true));
}

/// Whether a top level is run once or for each check, a script cannot tell.
#[test]
fn no_kind_of_top_level_keeps_state() {
    for (top_level, is_first_run) in [
        ("const seen = [];", "seen.push(1) === 1"),
        ("const seen = { runs: 0, inner: [{ runs: 0 }] };", "++seen.inner[0].runs === 1"),
        ("const seen = { mark: 1 };", "'mark' in seen && delete seen.mark"),
        ("const seen = [2, 1];", "seen[0] === 2 && seen.sort()[0] === 1"),
        ("const seen = [1];", "seen.pop() === 1"),
        ("const seen = {};", "!seen.mark && Object.defineProperty(seen, 'mark', { value: true }).mark"),
        ("const seen = {};", "!seen.mark && Object.setPrototypeOf(seen, { mark: true }).mark"),
        ("const one = 1, seen = [];", "seen.push(1) === 1"),
        ("const one = 1\nconst seen = []", "seen.push(1) === 1"),
        ("const seen = new Set;", "seen.size === 0 && seen.add(1).size === 1"),
        (
            "const Cache = class { static seen = new Set() };",
            "!Cache.seen.size && Cache.seen.add(1).size === 1",
        ),
        ("const seen = [];", "(() => { try { seen.push(1) } finally { return seen.length === 1 } })()"),
        ("var runs = 0;", "++runs === 1"),
        ("const count = ((runs) => () => ++runs)(0);", "count() === 1"),
        ("const WORD = /a/g;", "WORD.test('a')"),
        ("const WORD = /a/y;", "WORD.exec('a') !== null"),
        ("const helper = () => 1;", "!helper.mark && (helper.mark = true)"),
        ("function helper() {}", "!helper.prototype.mark && (helper.prototype.mark = true)"),
        ("function helper() {}", "helper !== 1 && (helper = 1) === 1"),
        ("const TABLE = { later };\nfunction later() { return true }", "TABLE.later()"),
        ("const IS_PAY = tool;", "IS_PAY === 'pay'"),
        ("const memo = {};", "!memo.mark && (memo.mark = true)"),
        ("", "!memo.mark && (memo.mark = true)"),
        ("", "tool === 'pay' && (tool = 'other') === 'other'"),
    ] {
        let gate = gate(&format!("{top_level}\nfunction fine() {{ return {is_first_run} }}"));
        for _ in 0..3 {
            let verdict = run(&gate, json!({}));
            assert_eq!(
                verdict.facts["fine"],
                Some(true),
                "{top_level} {is_first_run}: {:?}",
                verdict.failed_checks
            );
        }
    }
}

#[test]
fn the_dialogue_can_be_searched_and_narrowed() {
    holds("said('PAY') && said(['no', 'ay.'], { role: 'user', last: 1 }) && !said('') && !said('due')");
    holds("!said('pay', { role: 'assistant' }) && dialogue({ last: 0 }).length === 0");
    holds("dialogue({ role: 'user', last: 5 })[0].index === 0");
    holds("said('pay', undefined) && said('pay', { role: undefined }) && !said(5)");
    assert!(failure("return said(Array(1e3).fill('x'.repeat(2e5)))").contains("at most 1 MiB"));
    assert!(failure("return said('pay', { rol: 'user' })").contains("turns are chosen with"));
}

#[test]
fn matches_finds_what_javascript_would_in_linear_time() {
    let patterns = r"\d+ \b\w+\b [^\W\d]+ [[&~\]] ^pay|\/ é\B. \<b\> \$\s?\D ^yes$ .+ [a-z--]+ [--9]+ [\s-_]+
        [a-\d]+ [\x41-\x43]+ {(\w+)} \${\w+} e{1,}s [^]+ \€ [^a-z\d.-]+";
    let text = r#""Pay ٣ or 12 café, é! [a&&b] ~ 1/2 <b> $ x\r\nyes\r\na-b -./5 _ ${sum} 5€""#;
    for pattern in patterns.split_whitespace() {
        holds(&format!(
            "JSON.stringify(matches(/{pattern}/im, {text})) === JSON.stringify({text}.match(/{pattern}/gim))"
        ));
    }
    assert!(failure("return matches(/a/y, 'ba')").contains("no `y` flag"));
    assert!(failure("return matches('a', 'ba')").contains("takes a regular expression"));
    holds("matches(/(a+)+$/, 'a'.repeat(64) + 'b').length === 0");
    assert!(failure("return matches(/a(?=b)/, 'ab')").contains("look-around"));
}

#[test]
fn a_vast_or_circular_result_fails_the_check() {
    assert!(
        failure("let x = [1]; for (let i = 0; i < 40; i++) x = [x, x]; return x").contains("larger than")
    );
    assert!(failure("const x = {}; x.x = x; return x").contains("larger than"));
    assert!(failure("return Array(4e9)").contains("larger than"));
}

#[test]
fn one_function_cannot_change_the_data_that_the_next_reads() {
    assert!(failure("return delete args.amount").contains("delete"));
    assert!(failure("return (calls()[0].result.due = 0) === 0").contains("read-only"));
}
