use super::*;
use crate::policy::plan::tests::{in_shop, read};

fn verdict(yaml: &str, current: &str) -> Verdict {
    let current = Current::read("plan.yaml", current.as_bytes()).unwrap_or_default();
    let files =
        ["cart/total.py", "search/query.py", "lanes.yaml"].map(|it| RepoPath::new(it.as_bytes()));
    in_shop(&Default::default(), |surroundings| {
        let project = Project {
            surroundings,
            files: &files,
            is_ignored: &|path| path.as_bytes().starts_with(b"cart/build/"),
            usual_engines: &[EngineName::claude()],
        };
        check(yaml, &current, &project, &Heading { asked: "Add\ngift cards", file: "plan.yaml" })
    })
}

#[track_caller]
fn text_of(yaml: &str, current: &str) -> String {
    match verdict(yaml, current) {
        Verdict::Sound { text, .. } => text,
        Verdict::Mistaken { mistakes } => panic!("{mistakes}"),
    }
}

#[track_caller]
fn assert_mistake(yaml: &str, current: &str, expected: &str) {
    let found = verdict(yaml, current);
    assert!(
        matches!(&found, Verdict::Mistaken { mistakes } if mistakes.contains(expected)),
        "{yaml}: {found:?}"
    );
}

#[test]
fn the_file_that_is_written_reads_back_as_the_draft() {
    let yaml = "tasks:\n  - name: no\n    brief: \"Add: a #table\\n\\n  ```\\ngate: x\\n```\\n\"\n    allow: [cart/gift/, 'cart/*.py']\n    \
        done: ['It has: a key', '- so # on']\n  - {brief: \"Use it\\n\", after: no, lane: cart, engine: claude, fix: 0, review: true}";
    let text = text_of(yaml, "");
    assert_eq!(read(&text).unwrap(), read(yaml).unwrap());
    insta::assert_snapshot!(text);
}

#[test]
fn a_draft_can_hold_no_command_and_widen_nothing() {
    for (setting, expected) in [
        ("gate: 'true'", "holds no commands"),
        ("budget: 500", "unknown key `budget`"),
        ("no_verify: true", "unknown key"),
        ("engine: codex", "`engine` is for the user"),
        ("model: opus", "`model` is for the user"),
        ("effort: max", "`effort` is for the user"),
        ("timeout: 999999", "`timeout` is for the user"),
        ("fix: 100", "`fix` is for the user"),
        ("seat: SR1", "`seat` is for the user"),
        ("repo: ../app", "`repo` is for the user"),
        ("lane: policy", "a draft cannot use it"),
    ] {
        assert_mistake(&format!("tasks: {{a: {{brief: A, {setting}}}}}"), "", expected);
        assert_mistake(&format!("defaults: {{{setting}}}\ntasks: {{a: A}}"), "", expected);
    }
    assert_mistake("tasks: {a: {brief_file: a.md}}", "", "`brief_file` is for the user");
}

#[test]
fn a_revision_keeps_what_the_user_has_set_and_cannot_undo_it() {
    let current = "# Mine\ndefaults: {engine: codex, review: true, fix: 0}\ntasks:\n  a: {brief_file: a.md, repo: ../app, lane: ui}\n  b: {brief: B, model: x}";
    let revised = text_of("tasks: {a: {lane: ui}, b: {brief: New, model: x}, c: C}", current);
    assert!(revised.starts_with("# Mine\n# Feedback: Add\n# gift cards\n"), "{revised}");
    let expected = read(&(current.replace("brief: B", "brief: \"New\\n\"") + "\n  c: \"C\\n\""));
    assert_eq!(read(&revised).unwrap(), expected.unwrap());
    for setting in ["review: false", "engine: claude", "repo: ../app", "fix: 1"] {
        assert_mistake(
            &format!("tasks: {{c: {{brief: C, {setting}}}}}"),
            current,
            "is for the user",
        );
    }
}

#[test]
fn a_revision_keeps_the_users_boundaries_or_says_what_has_changed() {
    let current = "tasks:\n- {name: a, brief: A, allow: cart/a/}\n- {brief: Find, timeout: 9, lane: search}\n- {name: c, brief: C}";
    let kept = read(&text_of("tasks: {a: A, find: Find, c: C}", current)).unwrap();
    assert_eq!(
        (&*kept.tasks[0].scope.allow[0], kept.tasks[1].order.timeout_s),
        ("cart/a/", Some(9))
    );
    assert_mistake("tasks: {a: {brief: A, allow: []}}", current, "cannot undo that");
    assert_mistake(
        "tasks: {n: {brief: N, allow: '**'}}",
        "defaults: {allow: cart/}\ntasks: [A]",
        "cannot undo that",
    );
    let Verdict::Sound { warnings, .. } =
        verdict("tasks: {a: {brief: A, allow: cart/}, find: Find}", current)
    else {
        panic!()
    };
    let gone = "the task c is gone, with any settings that you gave it";
    assert_eq!(warnings, ["the boundary of a was cart/a/, and is now cart/", gone]);
}

#[test]
fn a_path_that_cannot_exist_is_a_mistake_and_a_new_one_is_not() {
    for (path, expected) in [
        ("cart/total.py/x", "cart/total.py is a file"),
        ("Cart/new.py", "spells Cart as cart"),
        ("/home/me/shop/cart", "outside the repository"),
        ("../cart", "with no `..`"),
        (".git/hooks/", "git's own folder"),
        ("cart/build/", "git ignores it"),
        ("lanes.yaml", "it is a policy file"),
        ("gifts/", "no lane owns it"),
    ] {
        assert_mistake(&format!("tasks: {{a: {{brief: A, allow: '{path}'}}}}"), "", expected);
    }
    text_of("tasks: {a: {brief: A, allow: [cart/gift/new.py, /search/, '**/*.md']}}", "");
}

#[test]
fn tasks_that_would_collide_need_an_order() {
    let plan = |b: &str| {
        format!(
            "tasks: {{a: {{brief: A, allow: cart/x/}}, m: {{brief: M, after: a}}, b: {{brief: B, {b}}}}}"
        )
    };
    assert_mistake(&plan("lane: cart"), "", "`a` and `b` would collide");
    assert_mistake(&plan("allow: '**/*.py'"), "", "both need `cart/x/`");
    text_of(&plan("lane: cart, after: m"), "");
    text_of(&plan("lane: search"), "");
    assert_mistake("tasks: {taken: T}", "", "other work has the name `taken`");
}

#[test]
fn the_plan_is_found_among_the_words_of_a_reply() {
    let plan = "tasks:\n  a:\n    brief: |\n      Run:\n      ```\n      make\n      ```\n";
    for reply in [
        plan.to_owned(),
        format!("Here it is.\n\n{plan}"),
        format!(
            "```yaml\ntasks: {{old: x}}\n```\nBetter:\n```yaml\n# Plan\n{plan}```\nThen:\n```\nmake\n```\nOK?"
        ),
    ] {
        assert_eq!(find_plan(&reply).as_deref(), Some(plan), "{reply}");
    }
    assert!(read(&find_plan("{\n  \"tasks\": [\"Do it\"]\n}").unwrap()).is_ok());
    assert_eq!(find_plan("Which tasks do you mean?"), None);
}
