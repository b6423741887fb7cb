//! Compiling into a folder that already holds a pack.

use crate::library::{POLICY, Project, Run, episode, tree, usual};

/// The policy now allows three renewals.
fn recompile(project: &Project) -> Run {
    project.write("policy.md", POLICY.replace("twice", "three times"));
    let changed = |name: &str| {
        usual(name)
            .replace("twice", "three times")
            .replace("MOST = 2", "MOST = 3")
            .replace("renewals = 2", "renewals = 3")
    };
    project.answer(changed).0
}

fn compiled() -> Project {
    let project = Project::library();
    assert_eq!(project.answer(usual).0.status, 0);
    project
}

#[test]
fn edits_and_other_files_are_kept_and_changed_verdicts_are_shown() {
    let project = compiled();
    project.edit("pack/checks.js", "days overdue", "days late");
    project.write("pack/notes/todo.txt", "mine");
    project.log(&[episode("L-1", 0), episode("L-2", 2)]);
    let run = recompile(&project);
    assert_eq!(run.status, 0, "{run:?}");
    let script = project.read("pack/checks.js");
    assert!(script.contains("days late") && script.contains("MOST = 3"), "{script}");
    assert_eq!(project.read("pack/notes/todo.txt"), "mine");
    assert!(run.stdout.contains("talk-L-2") && !run.stdout.contains("talk-L-1"), "{run:?}");
    assert!(project.read("exchange/rules-renew.prompt.md").contains("<previous>"));

    let pack = tree(&project.path("pack"));
    assert_eq!(project.compile("--exchange exchange").status, 0);
    assert_eq!(tree(&project.path("pack")), pack);
}

#[test]
fn a_clash_leaves_the_pack_alone_and_proposes_the_new_one() {
    let own_case = |project: &Project| {
        project.write(
            "pack/cases/mine.toml",
            project.read("pack/cases/renew.toml").replace("name = \"", "name = \"my "),
        )
    };
    type Edit = fn(&Project);
    let clashes: [(Edit, &str); 3] = [
        (|project| project.edit("pack/checks.js", "MOST = 2", "MOST = 1 + 1"), "`checks.js` was edited"),
        (
            |project| std::fs::remove_file(project.path("pack/.compiled.json")).unwrap(),
            "the compiler did not write",
        ),
        (own_case, "my a third renewal"),
    ];
    for (edit, cause) in clashes {
        let project = compiled();
        edit(&project);
        let pack = tree(&project.path("pack"));
        let run = recompile(&project);
        assert!(run.status == 1 && run.stderr.contains(cause), "{cause}: {run:?}");
        assert_eq!(tree(&project.path("pack")), pack);
        assert!(project.read("pack.proposed/checks.js").contains("MOST = 3"));
    }
}

#[test]
fn a_run_that_died_between_the_renames_loses_nothing() {
    let project = compiled();
    project.edit("pack/checks.js", "days overdue", "days late");
    std::fs::rename(project.path("pack"), project.path(".pack.replaced")).unwrap();
    assert_eq!(recompile(&project).status, 0);
    assert!(project.read("pack/checks.js").contains("days late"));
}
