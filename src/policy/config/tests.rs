use std::path::Path;

use serde_json::{Value, json};

use super::*;

fn load(text: &str) -> Result<Config> {
    Document::parse(text.as_bytes())?.config()
}

fn set(key: &str, typed: &str) -> Result<Value> {
    let path: Vec<String> = key.split('.').map(str::to_owned).collect();
    Document::default().with(&path, typed, &Default::default()).map(|(_, value)| value)
}

#[test]
fn user_values_merge_over_defaults_and_projects_over_those() {
    let config = load(
        r#"{"claude": {"models": {"fast": "haiku"}}, "land": {"gate_timeout_s": 5},
            "engines": {"aider": {"command": ["aider", "{brief}"]}},
            "projects": {"/srv/app": {"land": {"gate": ["make", "{slug}"]}}}}"#,
    )
    .unwrap();
    assert_eq!((&*config.claude.models.default, &*config.claude.models.fast), ("opus", "haiku"));
    assert_eq!(config.engines[&"aider".parse().unwrap()].max_parallel.get(), 4);
    let land = &config.projects[Path::new("/srv/app")].land;
    assert_eq!((land.gate.as_ref().unwrap().program(), land.gate_timeout_s.get()), ("make", 5));
    assert!(config.any_project().land.gate.is_none());
}

#[test]
fn a_file_loads_as_editors_save_it() {
    for text in ["", " \n", "\u{feff}{\r\n}\r\n"] {
        assert_eq!(load(text).unwrap().jobs.lock_wait_s, 1800);
    }
}

#[test]
fn a_file_may_have_comments_trailing_commas_a_schema_and_commands_as_lines() {
    let text = r#"// Mine
        {"$schema": "./schema.json", /* slow */ "test": "make 'a // b'",
         "land": {"gate": "make lint && make {slug}",},}"#;
    let project = load(text).unwrap().any_project();
    assert_eq!(project.test.unwrap().words(), ["make", "a // b"]);
    let gate = project.land.gate.unwrap();
    assert_eq!(gate.words(), ["sh", "-c", r#"make lint && make "${1}""#, "sh", "{slug}"]);
    load("// Nothing yet\n").unwrap();

    let document = Document::parse(text.as_bytes()).unwrap();
    let (edited, _) = document.with(&["test".to_owned()], "true", &Default::default()).unwrap();
    assert_eq!(edited.text(), text.replace(r#""make 'a // b'""#, r#"["true"]"#));
}

#[test]
fn twinlane_keys_load_and_are_named() {
    let text = r#"{"policy_version": 1, "cloud": {"mirror": {"x": 1}}, "wip": {"max_writers": 3},
                   "projects": {"/a": {"test": ["make"], "ship": {"command": ["x"]}, "wt": {"stale_days": 7}}}}"#;
    load(text).unwrap();
    let inert = Document::parse(text.as_bytes()).unwrap().inert_keys().unwrap();
    assert_eq!(inert, ["cloud", "policy_version"]);
}

#[test]
fn each_mistake_is_named_with_its_place_and_the_fix() {
    let deep = format!(r#"{{"cloud": {}{}}}"#, "[".repeat(70), "]".repeat(70));
    for (text, message, hint) in [
        (r#"{"land": {"gaet": []}}"#, "unknown key `land.gaet`", "`land.gate`"),
        (r#"{"wpi": {}}"#, "unknown key `wpi`", "`wip`"),
        (r#"{"projects": {"/a": {"lnad": {}}}}"#, "`lnad` in the project /a", "`land`"),
        (r#"{"engines": {"x": {"comand": ["x"]}}}"#, "`engines.x.comand`", "`engines.x.command`"),
        (r#"{"engines": {"x": {}}}"#, "engines.x.command", "list of words"),
        (r#"{"engines": {"claude": {"command": ["x"]}}}"#, "built in", "another name"),
        (r#"{"land": {"gate": 7}}"#, "land.gate: expected a line", "list of words"),
        (r#"{"land": {"gate": "make 'a"}}"#, "a quote is not closed", "list of words"),
        (r#"{"land": {"gate": " "}}"#, "needs a program", "list of words"),
        (r#"{"land": {"gate": []}}"#, "needs a program", "list of words"),
        (r#"{"land": {"gate": ["{brief}"]}}"#, "unknown placeholder {brief}", "{worktree}"),
        (r#"{"inbox": [5]}"#, "inbox: expected an object", "write it as"),
        (r#"{"land": null}"#, "land: expected an object", "write it as"),
        (r#"{"claude": {"max_parallel": 0}}"#, "claude.max_parallel", "correct that value"),
        (r#"{"routing": {"code": {"primary": "x"}}}"#, "there is no engine x", "engines.x.command"),
        (r#"{"projects": {"app": {}}}"#, "not an absolute path", "full path"),
        ("{\n\"land\": {},\n\"land\": {}}", "`land` is repeated at line 3", "mend"),
        ("{\"land\": {}\n\"wip\": {}}", "Expected comma", "mend"),
        ("[]", "expected a map", "mend"),
        (&deep, "limit of 64 levels", "mend"),
    ] {
        let error = load(text).unwrap_err();
        assert_eq!(error.code, Code::BadConfig);
        assert!(
            error.to_string().contains(message) && error.hint.as_ref().unwrap().contains(hint),
            "{text}: {error:?}"
        );
    }
}

#[test]
fn a_typed_value_takes_the_form_that_its_key_needs() {
    assert_eq!(set("claude.max_parallel", "2").unwrap(), json!(2));
    assert_eq!(set("land.target", "2026").unwrap(), json!("2026"));
    assert_eq!(
        set("land.gate", "cargo test -- 'a b'").unwrap(),
        json!(["cargo", "test", "--", "a b"])
    );
    assert_eq!(set("land.gate", "true").unwrap(), json!(["true"]));
    assert_eq!(set("land.gate", r#"["make"]"#).unwrap(), json!(["make"]));
    assert_eq!(set("land.gate", "null").unwrap(), Value::Null);
    for (key, typed) in [
        ("land.gate", "[make]"),
        ("land.gate", r#"["a", "&&", "b"]"#),
        ("claude.max_parallel", "many"),
    ] {
        assert!(set(key, typed).is_err(), "{typed}");
    }
}

#[test]
fn setting_a_key_keeps_the_rest_of_the_file_as_it_was() {
    let written = "{\r\n\t\"money\":  {\"stop_pct\": 9e1},\r\n\t\"inbox\": {\"show\": 1}\r\n}";
    let path = ["inbox", "show"].map(str::to_owned);
    let document = Document::parse(written.as_bytes()).unwrap();
    let (edited, _) = document.with(&path, "2", &Default::default()).unwrap();
    assert_eq!(edited.text(), written.replace(": 1}", ": 2}"));
}

#[test]
fn a_switch_whose_name_ends_like_a_command_is_not_taken_for_one() {
    let error = load(r#"{"land": {"require_gate": "yes"}}"#).unwrap_err();
    assert!(error.hint.unwrap().starts_with("correct that value"));
}
