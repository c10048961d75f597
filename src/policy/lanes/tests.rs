use proptest::prelude::*;

use super::*;
use crate::events::Scope;
use crate::platform::git::{Change, RepoPath};

pub(super) fn load_files(files: &[(&str, &str)]) -> Result<Policy> {
    let files = files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec()));
    Sources::new(&Layout::new(None).unwrap(), files.collect()).load()
}

pub(super) fn load(text: &str) -> Result<Policy> {
    load_files(&[(LANE_FILE, text)])
}

pub(super) fn owner(policy: &Policy, path: &str) -> String {
    match policy.ownership(&RepoPath::new(path.as_bytes())).owner {
        Owner::Lane(lane, _) => lane.name.to_string(),
        Owner::Zone(zone, _) => format!("@{}", zone.name),
        other => other.describe(),
    }
}

/// A leading `+` marks a path as added. `lanes` may be empty.
pub(super) fn reasons(
    policy: &Policy,
    lanes: &str,
    seat: Option<&str>,
    quality: Option<&[QualityRun]>,
    path: &str,
) -> Vec<Reason> {
    let lanes = lanes.split_whitespace().map(|lane| lane.parse().unwrap()).collect();
    let scope = Scope { lanes, seat: seat.map(|seat| seat.parse().unwrap()), ..Scope::default() };
    let changes = [Change {
        path: RepoPath::new(path.trim_start_matches('+').as_bytes()),
        added: path.starts_with('+'),
    }];
    let case =
        Case { scope: &scope, changes: &changes, held: &Held::default(), permits: &[], quality };
    judge(policy, &case).unwrap().violations.iter().map(|violation| violation.reason).collect()
}

#[test]
fn patterns_mean_what_people_expect() {
    let folder =
        ["./a/legacy/**", "/a/legacy/**", r"a\legacy\**", "a/legacy/", "a/legacy", " a//legacy "];
    let folders = folder.map(|pattern| {
        (
            pattern,
            &["a/legacy", "a/legacy/x", "a/legacy/x/y"][..],
            &["a/legacy2", "b/a/legacy/x"][..],
        )
    });
    for (pattern, hits, misses) in folders.into_iter().chain([
        ("a/*.{ts,tsx}", &["a/x.ts", "a/.x.tsx"][..], &["a/x.js", "a/b/x.ts"][..]),
        ("a/{b,c/{d,e}}/", &["a/b/x", "a/c/e/x"], &["a/c/x"]),
        ("app/[id]/**", &["app/[id]/page"], &["app/i/page"]),
        ("app/(shop)/[[...slug]]/**", &["app/(shop)/[[...slug]]/page"], &["app/shop/s/page"]),
        ("{{project}}/*", &["{{project}}/x"], &["project/x"]),
        ("**/auth/**", &["auth/x", "src/auth/x/y"], &["src/authentic/x"]),
        ("packages/*/", &["packages/a/x"], &["packages/README.md"]),
        ("caf\u{e9}/**", &["cafe\u{301}/x", "caf\u{e9}/x"], &["cafe/x"]),
        ("cafe\u{301}/", &["caf\u{e9}/x"], &["Caf\u{e9}/x"]),
        ("a/?.rs", &["a/é.rs", "a/x.rs"], &["a/xy.rs", "a/.rs"]),
        ("a/**", &["a/line\nbreak", "a/x."], &[r"a\evil.py"]),
    ]) {
        let policy = load(&format!("lanes: {{a: {{allow: '{pattern}'}}}}")).unwrap();
        for path in hits {
            assert_eq!(owner(&policy, path), "a", "{pattern} and {path}");
        }
        for path in misses {
            assert_eq!(owner(&policy, path), "no lane", "{pattern} and {path}");
        }
    }
}

#[test]
fn the_four_rules_decide_in_order() {
    let text = "
lanes:
  wide: {allow: [src/**], deny: ['**/*.pem']}
  cart: {allow: [src/cart/**, src/main.rs], deny: [src/cart/old/**]}
  tests: {allow: ['src/**/*_test.rs']}
  rest: {claims: unowned, deny: [secret/]}
shared:
  spine: {paths: ['**/main.rs']}";
    let policy = load(text).unwrap();
    for (path, expected) in [
        ("src/main.rs", "@spine"),
        ("src/cart/x_test.rs", "cart"),
        ("src/x_test.rs", "tests"),
        ("src/cart/old/x", "wide"),
        ("src/cart/key.pem", "cart"),
        ("src/key.pem", "rest"),
        ("secret/x", "no lane"),
    ] {
        assert_eq!(owner(&policy, path), expected, "{path}");
    }
}

#[test]
fn zones_and_policy_files_bind_every_lane() {
    let text = "
unowned: allow
lanes:
  all: {allow: '**', deny: [old/]}
  core: {allow: core/}
shared:
  spine: {steward: core, paths: main.rs}
  front: {paths: README.md}
  steps: {mode: append_only, steward: core, paths: steps/}
  locks: {mode: open, paths: '*.{lock,yaml}'}";
    let policy = load(text).unwrap();
    for (lanes, path, expected) in [
        ("core", "main.rs", None),
        ("all", "main.rs", Some(Reason::Shared)),
        ("", "main.rs", Some(Reason::Shared)),
        ("core", "README.md", Some(Reason::Shared)),
        ("all", "+steps/2", None),
        ("all", "steps/1", Some(Reason::Shared)),
        ("core", "steps/1", None),
        ("core", "Cargo.lock", None),
        ("all", "old/x", Some(Reason::Denied)),
        ("core", "old/x", None),
        ("all", "core/x", Some(Reason::NotAllowed)),
        ("all core", "core/x", None),
        ("all", "lanes.yaml", Some(Reason::Policy)),
        ("all", "+.lanelog/capabilities/me.json", Some(Reason::Policy)),
        ("all", ".github/workflows/lanelog-gate.yml", Some(Reason::Policy)),
        ("policy", "lanes.yaml", None),
        ("policy", "Cargo.lock", Some(Reason::NotAllowed)),
    ] {
        assert_eq!(
            reasons(&policy, lanes, None, None, path),
            Vec::from_iter(expected),
            "{lanes}: {path}"
        );
    }
}

#[test]
fn absence_is_never_permission_at_a_capability_gate() {
    let gates = ["native", "proved", "untagged", "unavailable", "unrated"]
        .map(|name| format!("  {name}: {{paths: {name}/}}\n"));
    let config = format!(
        "capability_gates:\n{}quality: {{commands: ['true', {{command: audit, satisfies: proved}}]}}",
        gates.concat()
    );
    let card = r#"{"seat": "S", "forbidden_paths": ["native/keys"], "capabilities":
        {"native": "native", "proved": "author-required", "untagged": "author-required", "unavailable": "unavailable"}}"#;
    let policy =
        load_files(&[(".lanelog/config.yaml", &config), (".lanelog/capabilities/s.json", card)])
            .unwrap();
    let run = |exit_code| {
        [QualityRun {
            command: "audit".into(),
            satisfies: Some("proved".into()),
            exit_code,
            output: String::new(),
        }]
    };
    let green = run(Some(0));
    let red = run(Some(1));
    for (seat, quality, path, expected) in [
        ("S", None, "native/x", None),
        ("S", Some(&green[..]), "proved/x", None),
        ("S", Some(&red), "proved/x", Some(Reason::Capability)),
        ("S", None, "proved/x", Some(Reason::Capability)),
        ("S", Some(&green), "untagged/x", Some(Reason::Capability)),
        ("S", Some(&green), "unavailable/x", Some(Reason::Capability)),
        ("S", Some(&green), "unrated/x", Some(Reason::Capability)),
        ("S", Some(&green), "native/keys/x", Some(Reason::Forbidden)),
        ("nobody", Some(&green), "native/x", Some(Reason::Capability)),
    ] {
        assert_eq!(
            reasons(&policy, "", Some(seat), quality, path),
            Vec::from_iter(expected),
            "{seat}: {path}"
        );
    }
}

#[test]
fn each_mistake_has_its_place_and_its_fix() {
    let bomb: String = (1..9)
        .map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10)))
        .collect();
    for (rest, expected) in [
        ("    denny: [a/x]", "4:5: unknown key `denny`; write `deny`"),
        ("  deny: [a/x]", "4:9: expected `key: value` lines here"),
        ("deny: [a/x]", "4:1: unknown key `deny`; check its indentation"),
        ("    allow: [b/**]", "4:5: `allow` is declared twice; merge it with the one on line 3"),
        ("  a: {allow: b/}", "4:3: `a` is declared twice"),
        ("version: 99", "4:10: version 99 is not one that this lanelog reads; write `version: 1`"),
        ("  b: {allow: []}", "4:14: the lane `b` has no `allow` patterns"),
        ("  b:", "4:3: the lane `b` has no `allow` patterns"),
        ("  b: {allow: ['!a/legacy/**']}", "list what to leave out under `deny`"),
        ("    deny:\n      - !a/legacy/**", "list what to leave out under `deny`"),
        ("    deny:\n      - **/x", "5:9"),
        ("    deny:\n      - **/x", "put quotes around a pattern that starts with *"),
        ("\tdeny: a/x", "indent with spaces, not tabs"),
        ("    deny:\n      - a/x\n        - a/y", "line up their dashes"),
        ("    deny: a/x/**, a/y/**", "one pattern for each list item"),
        ("    deny: a/x/** b/y/**", "whole segment"),
        ("    deny: a/**.pem", "whole segment"),
        ("    deny: 'a/*.{pem,key'", "do not pair up"),
        ("    deny: ../a", "no `..`"),
        ("    deny:\n      -a/x", "a space after the dash"),
        ("    deny:\n      a/x\n      b/y", "several lines run together"),
        ("    deny: a/x a/y", "one pattern for each list item"),
        ("    deny: a/x,a/y", "one pattern for each list item"),
        ("    deny: a/x/# old", "a space before a comment"),
        (r"    deny: 'a/\[id\]/**'", "need no backslash"),
        ("    deny: a/*.[ch]", "use braces"),
        ("    deny:\n      - #a/x", "this item is empty"),
        ("    deny: {a/x: true}", "expected one value"),
        ("  policy: {allow: b/}", "reserved"),
        ("  b: {allow: a}", "the lanes `a` (`a/**`, line 3) and `b` (`a`) tie"),
        (
            "  b: {allow: 'x/*.rs'}\n  c: {allow: 'x/ab*s'}",
            "`b` (`x/*.rs`, line 4) and `c` (`x/ab*s`) tie for paths such as x/ab.rs",
        ),
        ("shared: {z: {paths: z/}, y: {paths: z/, mode: open}}", "the zones `z`"),
        ("shared: {z: {paths: z/, mode: append-only}}", "write escalate or append_only or open"),
        ("shared: {z: {paths: z/, steward: b}}", "there is no lane `b`"),
        ("unowned: alow", "there is no lane `alow`"),
        ("  b: {claims: unowned}\n  c: {claims: unowned}", "`c` claims what is unowned"),
        ("---\nlanes: {}", "a second document"),
        (&format!("x-0: &a0 [x]\n{bomb}"), "over a million values"),
    ] {
        let error = load(&format!("lanes:\n  a:\n    allow: [a/**]\n{rest}\n")).unwrap_err();
        assert!(
            error.code == Code::BadPolicy && error.to_string().contains(expected),
            "{rest}\n{error}"
        );
    }
    assert!(load("").is_err());
}

#[test]
fn a_file_that_would_be_passed_over_or_a_blank_command_is_a_mistake() {
    let lanes = "lanes: {a: {allow: a/}}";
    for (files, expected) in [
        (&[(".lanelog/lanes.yaml", lanes)][..], "move it to the repository's root"),
        (
            &[(".lanelog/config.yaml", "ports:"), (".lanekeeper/config.yaml", lanes)],
            "its `lanes` would be ignored",
        ),
        (&[(".lanelog/config.yaml", "quality: {commands: [{command: ''}]}")], "has no `command`"),
    ] {
        assert!(load_files(files).unwrap_err().to_string().contains(expected), "{expected}");
    }
}

#[test]
fn all_mistakes_are_reported_at_once() {
    let files = [
        (LANE_FILE, "version: 2\nlanes: {a: {alow: a/}}"),
        (".lanelog/config.yaml", "qualty: {}"),
        (".lanelog/capabilities/s.json", "{}"),
    ];
    assert!(load_files(&files).unwrap_err().to_string().starts_with("the policy has 5 mistakes"));
}

#[test]
fn equally_specific_patterns_are_no_tie_unless_one_path_is_left_to_both() {
    for rest in [
        "b: {allow: 'x/*.py'}",
        "b: {allow: 'x/ab*s', deny: '**/*.rs'}",
        "b: {allow: 'x/ab*s'}\nshared: {z: {paths: 'x/a*'}}",
    ] {
        load(&format!("lanes:\n  a: {{allow: 'x/*.rs'}}\n  {rest}")).unwrap();
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for text in [
        "\u{feff}lanes:  \r\n  a:\r\n    allow:\r\n    - a/**  \r\n    deny:\r\n      - \"a/old\"\r\nshared:\r\n",
        "---\n{\"version\": 1, \"lanes\": {\"a\": {\"allow\": [\"a/**\"], \"deny\": \"a/old\"}}}",
        "x-base: &base {deny: &old [a/old], allow: b/}\nlanes:\n  a:\n    <<: *base\n    allow: a/ # mine\n  c: {allow: c/, deny: *old}",
    ] {
        let policy =
            load_files(&[(LANE_FILE, text), (".lanelog/config.yaml", "ports:\n")]).unwrap();
        assert_eq!(
            ["a/x", "a/old/x", "b/x"].map(|path| owner(&policy, path)),
            ["a", "no lane", "no lane"],
            "{text}"
        );
    }
}

#[test]
fn lanekeepers_shared_lanes_and_generated_paths_keep_their_meaning_until_a_lane_file_wins() {
    let config = "generated: ['*.lock']\nlanes:\n- {name: app, allow: [src/**]}\n- {name: db, shared: true, allow: ['**/db.py']}";
    let policy = load_files(&[(".lanekeeper/config.yaml", config)]).unwrap();
    let faults = [("app", "src/db.py"), ("db", "src/db.py"), ("app", "uv.lock")]
        .map(|(lane, path)| reasons(&policy, lane, None, None, path).len());
    assert_eq!(faults, [1, 0, 0]);
    let policy = load_files(&[
        (".lanekeeper/config.yaml", config),
        (LANE_FILE, "lanes: {app: {allow: src/**}}"),
    ])
    .unwrap();
    assert_eq!(
        (owner(&policy, "src/db.py"), policy.notes[0].ends_with("they differ in db")),
        ("app".into(), true)
    );
}

#[test]
fn the_example_means_what_its_comments_say() {
    let policy = load(include_str!("../../../examples/lanes.yaml")).unwrap();
    assert_eq!((policy.lanes.len(), policy.zones.len()), (17, 8));
    for (path, expected) in [
        ("web/app/patients/[id]/records/page.tsx", "records"),
        ("api/clinic/booking/v1/slots.py", "legacy"),
        ("api/clinic/booking/waitlist_hooks.py", "waitlist"),
        ("api/tests/billing/insurance/test_claim.py", "insurance"),
        ("api/tests/billing/conftest.py", "@test-fixtures"),
        ("docs/changes/12.md", "@release-notes"),
        ("web/package.json", "greenfield"),
    ] {
        assert_eq!(owner(&policy, path), expected);
    }
}

// What follows is a reference matcher, which is too slow to use and simple enough to trust.

fn naive_name(pattern: &[char], name: &[char]) -> bool {
    match pattern {
        [] => name.is_empty(),
        ['*', rest @ ..] => (0..=name.len()).any(|skip| naive_name(rest, &name[skip..])),
        [c, rest @ ..] => {
            name.first().is_some_and(|first| *c == '?' || c == first)
                && naive_name(rest, &name[1..])
        }
    }
}

fn naive_path(pattern: &[&str], path: &[&str]) -> bool {
    let chars = |text: &str| text.chars().collect::<Vec<_>>();
    match pattern {
        [] => path.is_empty(),
        ["**"] => !path.is_empty(),
        ["**", rest @ ..] => (0..=path.len()).any(|skip| naive_path(rest, &path[skip..])),
        [name] | [name, "**"] if !name.contains(['*', '?']) => path.first() == Some(name),
        [name, rest @ ..] => {
            path.first().is_some_and(|first| naive_name(&chars(name), &chars(first)))
                && naive_path(rest, &path[1..])
        }
    }
}

fn naive_matches(pattern: &str, path: &str) -> bool {
    naive_path(&pattern.split('/').collect::<Vec<_>>(), &path.split('/').collect::<Vec<_>>())
}

type Declared = (String, Vec<String>, Vec<String>);

fn naive_rank(pattern: &str) -> (usize, usize) {
    (pattern.split('/').filter(|name| !name.contains(['*', '?'])).count(), pattern.chars().count())
}

/// Returns the lanes with the best claim to a path. More than one is a tie.
fn naive_owners<'a>(lanes: &'a [Declared], path: &str) -> Vec<&'a str> {
    let claim = |(_, allow, deny): &Declared| {
        allow
            .iter()
            .filter(|pattern| naive_matches(pattern, path))
            .map(|pattern| naive_rank(pattern))
            .max()
            .filter(|_| !deny.iter().any(|pattern| naive_matches(pattern, path)))
    };
    let best = lanes.iter().filter_map(claim).max();
    lanes
        .iter()
        .filter(|lane| best.is_some() && claim(lane) == best)
        .map(|lane| lane.0.as_str())
        .collect()
}

/// Returns whether the lane denies a name that the path has, below the folders that its claim spells out.
fn naive_is_denied_by_name(lanes: &[Declared], lane: &str, path: &str) -> bool {
    let (_, allow, deny) = lanes.iter().find(|(name, ..)| name == lane).unwrap();
    let claims = allow.iter().filter(|pattern| naive_matches(pattern, path));
    let claim = claims.max_by_key(|pattern| naive_rank(pattern)).unwrap();
    let spelled_out = claim.split('/').take_while(|name| !name.contains(['*', '?'])).count();
    let rest = path.split('/').skip(spelled_out).collect::<Vec<_>>().join("/");
    let mut names = deny.iter().filter(|pattern| !pattern.contains('/') && *pattern != "*");
    !rest.is_empty() && names.any(|name| naive_matches(&format!("**/{name}"), &rest))
}

fn any_pattern() -> impl Strategy<Value = String> {
    let names =
        prop::sample::select(vec!["a", "b", "é", "[a]", "x.", "*", "a*", "*.x", "?", "*?b", "**"]);
    prop::collection::vec(names, 1..4).prop_map(|mut names| {
        names.dedup_by(|one, other| (*one, *other) == ("**", "**"));
        names.join("/")
    })
}

fn any_paths() -> impl Strategy<Value = Vec<String>> {
    let names = prop::sample::select(vec!["a", "b", "é", "[a]", "x.", "ab", "a.x", "a\nb"]);
    prop::collection::vec(prop::collection::vec(names, 1..5).prop_map(|names| names.join("/")), 60)
}

fn any_lanes() -> impl Strategy<Value = Vec<Declared>> {
    let lane =
        (prop::collection::vec(any_pattern(), 1..3), prop::collection::vec(any_pattern(), 0..2));
    let named = |lanes: Vec<_>| {
        lanes
            .into_iter()
            .enumerate()
            .map(|(n, (allow, deny))| (format!("l{n}"), allow, deny))
            .collect::<Vec<_>>()
    };
    prop::collection::vec(lane, 1..5).prop_map(named).prop_shuffle()
}

proptest! {
    #[test]
    fn ownership_agrees_with_the_reference_in_any_order(lanes in any_lanes(), zone in any_pattern(), zoned: bool, paths in any_paths()) {
        let file = |lanes: &mut dyn Iterator<Item = &Declared>| {
            let lanes: String = lanes.map(|(name, allow, deny)| format!("  {name}: {{allow: {allow:?}, deny: {deny:?}}}\n")).collect();
            format!("lanes:\n{lanes}{}", if zoned { format!("shared: {{z: {{paths: {zone:?}}}}}") } else { String::new() })
        };
        let forward = load(&file(&mut lanes.iter()));
        let backward = load(&file(&mut lanes.iter().rev()));
        prop_assert_eq!(forward.is_ok(), backward.is_ok());
        for policy in [forward, backward] {
            match policy {
                Err(error) => prop_assert!(error.to_string().lines().skip(1).all(|line| line.contains(" tie for ")), "{error}"),
                Ok(policy) => for path in &paths {
                    let expected = match naive_owners(&lanes, path).as_slice() {
                        _ if zoned && naive_matches(&zone, path) => "@z".to_owned(),
                        [] => "no lane".to_owned(),
                        [only] if naive_is_denied_by_name(&lanes, only, path) => "no lane".to_owned(),
                        owners => owners.join(" ties with "),
                    };
                    prop_assert_eq!(owner(&policy, path), expected, "{:?}", path);
                },
            }
        }
    }

    #[test]
    fn a_witness_is_real_and_none_means_that_there_is_none(texts in [any_pattern(), any_pattern(), any_pattern()], paths in any_paths()) {
        let [one, other, except] = texts.clone().map(|text| Pattern::parse(&text).unwrap().globs.remove(0));
        let fits = |path: &str| texts.clone().map(|text| naive_matches(&text, path)) == [true, true, false];
        match overlap::witness(&[&one, &other], &[&except]) {
            Some(path) => prop_assert!(fits(&path), "{path:?}"),
            None => prop_assert!(!paths.iter().any(|path| fits(path))),
        }
    }
}

#[test]
fn a_deny_and_a_role_hold_where_anyone_may_add_a_file() {
    let lanes = "unowned: allow\nanyone_may_add: [tests/]\nlanes:\n  app: {allow: src/, deny: '*.pem'}\n  \
        qa: {allow: tests/}\n  gold: {allow: tests/gold/, owner: senior}";
    let sources = Sources::new(&Layout::new(None).unwrap(), Default::default());
    let policy = sources.with(LANE_FILE, lanes).load().unwrap();
    let reason = |lane: &str, path: &str| {
        let scope = Scope { lanes: vec![lane.parse().unwrap()], ..Scope::default() };
        let changes = &[Change { path: RepoPath::new(path.as_bytes()), added: true }];
        let case =
            Case { scope: &scope, changes, held: &Held::default(), permits: &[], quality: None };
        judge(&policy, &case).unwrap().violations.pop().map(|violation| violation.reason)
    };
    assert_eq!(reason("app", "tests/new.py"), None);
    assert_eq!(reason("app", "tests/gold/new.py"), Some(Reason::NotAllowed));
    for (lane, path) in [("app", "tests/k.pem"), ("app", "misc/deep/k.pem"), ("qa", "src/k.pem")] {
        assert_eq!(reason(lane, path), Some(Reason::Denied), "{path}");
    }
}
