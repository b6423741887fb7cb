//! Bad replies and bad input.

use crate::library::{PLAN, POLICY, Project, RULES, reply_to, tree, usual};

#[test]
fn each_kind_of_mistake_goes_back_with_its_cause() {
    let mistakes = [
        ("rules-renew", "twice.\"", "thrice.\"", "`renew_under_limit` needs a `quote`"),
        ("rules-renew", "RENEW_MOST", "MOST", "`MOST` must start with `renew`"),
        ("rules-renew", "const RENEW_MOST = 2;", "const RENEW_MOST = ;", "in the line: const RENEW_MOST = ;"),
        ("rules-renew", "or renew_was_away", "or renew_away", "unknown fact or question `renew_away`"),
        ("rules-renew", "renewals < RENEW", "renewals <= RENEW", "a third renewal: expected send_back"),
        ("rules-renew", "\n3 = {", "\n1 = {", "says nothing of passage 3"),
        ("rules-renew", "loan = [\"renew_loan\"]", "loan = [\"get_loan\"]", "not one of your tools"),
        ("rules-renew", "=== notes.toml", "=== ../notes.toml", "`notes.toml` is missing"),
        ("plan", "handoff = [\"call_librarian\"]", "", "`call_librarian` has no role"),
        ("plan", "groups.renew", "groups.\"../renew\"", "rename `../renew`"),
        ("plan", "[2, 3, 4]", "[2, 3]", "passage 4 appears nowhere"),
        ("plan", "[tools]", "shadow = true\n[tools]", "`shadow` does not belong here"),
    ];
    for (prompt, right, wrong, cause) in mistakes {
        let project = Project::library();
        let (run, asked) = project
            .answer(|name| if name == prompt { usual(name).replace(right, wrong) } else { usual(name) });
        assert_eq!((run.status, asked.len()), (0, 3), "{wrong}: {run:?}");
        let fix = project.read(format!("exchange/{prompt}.fix-1.prompt.md"));
        let problems = fix.split_once("# What is wrong").unwrap().1;
        assert!(problems.contains(cause), "no `{cause}` in {problems}");
    }
}

#[test]
fn a_fenced_reply_is_used_as_it_is() {
    let (run, asked) = Project::library()
        .answer_whole(|name, prompt| format!("Sure!\n```\n{}```\n", reply_to(prompt, &usual(name))));
    assert_eq!((run.status, asked.len()), (0, 2), "{run:?}");
}

#[test]
fn cut_replies_end_in_an_error_that_leaves_the_pack_alone() {
    let project = Project::library();
    project.answer(usual);
    let pack = tree(&project.path("pack"));
    project.write("policy.md", POLICY.replace("kind", "brief"));
    let (run, asked) = project
        .answer_whole(|name, prompt| if name == "plan" { reply_to(prompt, PLAN) } else { RULES.into() });
    assert_eq!(asked, ["plan", "rules-renew", "rules-renew.fix-1", "rules-renew.fix-2", "rules-renew.fix-3"]);
    assert_eq!(run.status, 2);
    assert!(
        run.stderr.contains("none of 4 replies for `rules-renew`") && run.stderr.contains("cut short"),
        "{run:?}"
    );
    assert_eq!(tree(&project.path("pack")), pack);
}

#[test]
fn a_rule_that_still_fails_is_reported_and_not_enforced() {
    let project = Project::library();
    let (run, asked) = project.answer(|name| usual(name).replace("renewals < RENEW", "renewals <= RENEW"));
    assert_eq!((run.status, asked.len()), (1, 5), "{run:?}");
    assert!(run.stdout.contains("not enforced: `renew_under_limit`."), "{run:?}");
    let pack = thinkgate::Pack::load(&project.path("pack")).unwrap();
    let in_shadow: Vec<_> =
        pack.rules.iter().filter(|rule| rule.shadow).map(|rule| rule.name.as_str()).collect();
    assert_eq!(in_shadow, ["renew_under_limit"]);
    assert!(project.read("pack/coverage.md").contains("twice. | in shadow |"));
    assert_eq!(project.run("test --pack pack").status, 1);
}

#[test]
fn unusable_input_is_refused_before_any_prompt() {
    let large = "word ".repeat(1 << 18);
    let inputs = [
        ("policy.md", "# Only a title\n", "policy.md: the policy has no text"),
        ("policy.md", &large, "the limit is 1048576"),
        ("tools.json", "[]", "tools.json: the list has no tool"),
        ("tools.json", "[{\"name\":", "tools.json: EOF"),
        ("logs.jsonl", "no log", "no episode that can be read"),
        ("pack", "a file", "a pack is a folder"),
    ];
    for (name, content, cause) in inputs {
        let project = Project::library();
        project.write(name, content);
        let run = project.compile("--exchange exchange");
        assert!(run.status == 2 && run.stderr.contains(cause), "{cause}: {run:?}");
        assert!(!project.path("exchange").exists());
    }
}
