//! Policy files as people write them, and the way back for work that has strayed.

use super::tests::{load, load_files, owner, reasons};
use super::*;
use crate::platform::git::{Change, RepoPath};

#[test]
fn a_denied_name_holds_in_every_folder_and_hands_nothing_to_another_lane() {
    let text = "
unowned: allow
lanes:
  app: {allow: [src/, web/docs/], deny: ['*.pem', secret/, docs/, /build/]}
  rest: {allow: '**'}";
    let policy = load(text).unwrap();
    for path in ["src/secret/k.pem", "src/k.pem", "src/a/secret/x", "src/docs/x"] {
        assert_eq!(reasons(&policy, "app", None, None, path), [Reason::Denied], "{path}");
        assert_eq!(reasons(&policy, "", None, None, path), [Reason::Denied], "{path}");
        assert_eq!(reasons(&policy, "rest", None, None, path), [Reason::Denied], "{path}");
    }
    for path in ["src/secrets/x", "src/k.pem.md", "src/build/x", "web/docs/x"] {
        assert_eq!(owner(&policy, path), "app", "{path}");
    }
    let unmatched = lint::lint(&policy, &[RepoPath::new(b"src/k.pem")]).unmatched;
    assert!(unmatched.iter().all(|idle| idle.pattern != "*.pem"));
}

#[test]
fn a_name_that_a_seat_is_forbidden_holds_in_every_folder() {
    let card = r#"{"seat": "S", "forbidden_paths": ["*.pem"]}"#;
    let policy = load_files(&[(".lanelog/capabilities/s.json", card)]).unwrap();
    assert_eq!(reasons(&policy, "", Some("S"), None, "src/k.pem"), [Reason::Forbidden]);
}

#[test]
fn a_pattern_that_cannot_match_is_named_with_its_cause() {
    let files = ["src/a.py", "web/b.ts", "My Docs/c.md"].map(|path| RepoPath::new(path.as_bytes()));
    let slip = |text| Pattern::parse(text).unwrap().slip(&files);
    for (text, cause, is_certain) in [
        ("src web", "one path with a space", true),
        ("src new/", "one path with a space", true),
        ("New Docs/", "one path with a space", false),
        ("~/src", "outside the repository", true),
        ("/home/ann/shop/src", "outside the repository", true),
        (r"C:\shop\src", "outside the repository", true),
    ] {
        let slip = slip(text).unwrap();
        assert!(slip.cause.contains(cause) && slip.is_certain == is_certain, "{slip:?}");
    }
    for text in ["My Docs/", "new/", "new/*.{ts, tsx}"] {
        assert_eq!(slip(text), None);
    }
    let notes = load("lanes:\n  a: {allow: src web}").unwrap().slips(&files);
    assert!(notes[0].starts_with("line 2 of the policy: `src web` matches no file"), "{notes:?}");
}

#[test]
fn either_spelling_of_yaml_loads_and_is_protected_but_not_both() {
    let lanes = "lanes: {all: {allow: '**'}}";
    let config = "quality: {commands: ['true']}";
    let policy = load_files(&[("lanes.yml", lanes), (".lanelog/config.yml", config)]).unwrap();
    assert_eq!((policy.lanes.len(), policy.quality.len()), (1, 1));
    for path in ["lanes.yml", "+lanes.yaml", ".lanelog/config.yml"] {
        assert_eq!(reasons(&policy, "all", None, None, path), [Reason::Policy]);
    }
    for (files, cause) in [
        ([("lanes.yml", lanes), ("lanes.yaml", lanes)], "there is a lanes.yml too"),
        ([(".lanelog/config.yml", ""), (".lanelog/config.yaml", "")], "config.yml too"),
        ([("lanes.yml", lanes), (".lanelog/lanes.yml", lanes)], "move it"),
    ] {
        assert!(load_files(&files).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn a_widening_keeps_the_boundary_and_adds_only_what_helps() {
    let text = "
lanes:
  app: {allow: src/, deny: '*.pem'}
  ci: {allow: pyproject.toml}
  web: {allow: web/}
  busy: {allow: busy/}
shared:
  routes: {steward: web, paths: routes.py}";
    let policy = load(text).unwrap();
    let mut held = Held::default();
    held.lanes.insert("busy".parse().unwrap(), "other".parse().unwrap());
    for (lanes, allow, paths, expected) in [
        ("app", "", "src/a|pyproject.toml|web/a|web/b", Some("app ci web")),
        ("app", "", "routes.py", Some("app web")),
        ("", "", "src/a|routes.py", Some("app web")),
        ("", "src/a", "src/a|web/a, b.ts", Some("src/a web/a??b.ts")),
        ("app", "src/a", "src/b|web/a", Some("app web src/a src/b web/a")),
        ("app", "", "src/k.pem|web/a", Some("app web")),
        ("app", "", "src/k.pem", None),
        ("app", "", "nobody/a", None),
        ("app", "", "lanes.yaml", None),
        ("app", "", "busy/a", None),
        ("policy", "", "src/a", None),
    ] {
        let scope = Scope {
            lanes: lanes.split_whitespace().map(|lane| lane.parse().unwrap()).collect(),
            allow: allow.split_whitespace().map(str::to_owned).collect(),
            ..Scope::default()
        };
        let change = |path: &str| Change { path: RepoPath::new(path.as_bytes()), added: false };
        let changes: Vec<Change> = paths.split('|').map(change).collect();
        let case =
            Case { scope: &scope, changes: &changes, held: &held, permits: &[], quality: None };
        let found = widening(&policy, &case, &judge(&policy, &case).unwrap()).map(|wider| {
            let lanes = wider.lanes.iter().map(ToString::to_string);
            lanes.chain(wider.allow).collect::<Vec<_>>().join(" ")
        });
        assert_eq!(found.as_deref(), expected, "{paths}");
    }
}
