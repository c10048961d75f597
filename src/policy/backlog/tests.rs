use super::division::{Placed, Places};
use super::*;
use crate::error::Result;
use crate::policy::lanes::{LANE_FILE, Layout, Policy, ProjectFile, Sources};
use crate::policy::split::{self, Survey};
use crate::policy::yaml::Mistakes;

const FILES: [&str; 6] =
    ["src/a.py", "src/b.py", "api/cart.py", "web/cart/page.tsx", "docs/User Guide.md", "Makefile"];

fn settings() -> Settings {
    ProjectFile::default().backlog(&mut Mistakes::default())
}

/// Reads the text as the file of ticket 9.
fn ticket(text: &str) -> Ticket {
    let repository = Repository {
        addresses: vec!["https://github.com/acme/shop".to_owned()],
        files: FILES.map(str::to_owned).into(),
    };
    Ticket::read(RawTicket::from_file("tickets/9.md", 9, text).unwrap(), &settings(), &repository)
}

fn policy(path: &str, text: &str) -> Policy {
    let sources = Sources::new(&Layout::new(None).unwrap(), Default::default());
    sources.with(path, text).load().unwrap()
}

/// Returns the lanes and patterns of the ticket's boundary, and its warnings.
fn boundary(lanes: Option<&str>, text: &str) -> Result<(String, String)> {
    let policy = lanes.map_or(policy(".lanelog/config.yaml", ""), |it| policy(LANE_FILE, it));
    let Boundary { scope, warnings } = ticket(text).boundary(&policy)?;
    let bounds: Vec<String> =
        scope.lanes.iter().map(ToString::to_string).chain(scope.allow).collect();
    Ok((bounds.join(" "), warnings.join("\n")))
}

#[test]
fn paths_are_read_as_people_list_them() {
    const BOTH: &str = "src/a.py src/new.py";
    for (text, paths) in [
        ("Paths: src/a.py", "src/a.py"),
        ("Fix it.\nPaths: src/a.py, src/new.py.\nSee src/b.py", BOTH),
        ("- **Files to change**: `src/a.py` and `src/new.py`\n- Not src/b.py", BOTH),
        ("Paths:\n\n- src/a.py\n- src/new.py\n\nSee src/b.py", BOTH),
        ("Files:\nsrc/a.py\nsrc/new.py\nSee also: src/b.py", BOTH),
        ("## Paths: src/a.py src/new.py\nSee src/b.py", BOTH),
        ("---\npaths: [src/a.py, \"src/new.py\"]\n---\n", BOTH),
        ("---\npaths:\n  - src/a.py\n  - src/new.py\ntitle: src/b.py\n---\n", BOTH),
        ("| File | Why |\n|---|---|\n| src/a.py | like src/b.py |\n| `src/new.py` | new |", BOTH),
        ("## Paths\n| What | Why |\n|-|-|\n| src/a.py<br>src/new.py | slow |", BOTH),
        ("| Method | Path |\n|-|-|\n| GET | /api/orders |", ""),
        ("## Paths\n- src/a.py:42\n- src/new.py#L1-L9\n- `src/a.py::test_it`", BOTH),
        ("## Paths\n- src/a.py - like src/b.py\n- **src/new.py** (new)", BOTH),
        ("## Paths\n### Old\nsrc/a.py\n### New\nsrc/new.py\n## Notes\nsrc/b.py", BOTH),
        ("##\u{a0}Paths\r\r    - src/a.py\r    - src/new.py\r", BOTH),
        ("Paths\n-----\n1. src/a.py\n2. src\\new.py", BOTH),
        ("## Paths\n- [the code](src/a.py)\n- [new](../src/new.py)\n- ~~src/b.py~~", BOTH),
        ("## Paths\n- <del>src/b.py</del> src/a.py", "src/a.py"),
        ("## Paths\n[a](https://github.com/acme/shop/blob/fix/it/src/a.py#L4)", "src/a.py"),
        ("## Paths\nhttps://github.com/Acme/shop/tree/main/web/cart", "web/cart"),
        ("## Paths\n[src/a.py](https://github.com/acme/shopping/blob/main/src/a.py)", ""),
        ("## Paths\ndocs/User Guide.md\nMakefile", "docs/User Guide.md Makefile"),
        (
            "## Paths\n**/cart/**\nsrc/*.{c,h}, *.md\n__init__.py",
            "**/cart/** src/*.{c,h} *.md __init__.py",
        ),
        ("## Paths\napp/(shop)/[id]/page.tsx", "app/(shop)/[id]/page.tsx"),
        ("## Paths\nAll of web/cart/ and/or so on, e.g. Node.js things", "web/cart/"),
        (
            "## Paths\n- src/a.py (not `src/b.py`)\n- Do not touch `web/`\n- Never api/\nOut of scope: docs/",
            "src/a.py",
        ),
        ("Paths: src/a.py, but not web/", "src/a.py"),
        ("## Paths\n- src/a.py\n\nDo not change:\n\n- web/\n- api/", "src/a.py"),
        ("File: src/new.py\nPath: /api/orders\nFile: report.pdf", "src/new.py"),
        ("Paths: /src/a.py, Dockerfile", "src/a.py Dockerfile"),
        ("## Files are lost on upload\nIt is src/b.py", ""),
        ("## Files not to change\nsrc/b.py", ""),
        ("# Files are lost\nFiles are lost on upload: see src/b.py", ""),
    ] {
        assert_eq!(ticket(text).paths.join(" "), paths, "{text}");
    }
}

#[test]
fn a_ticket_never_leaves_its_task_unbounded_in_silence() {
    let lanes = Some("unowned: allow\nlanes: {core: {allow: src/}}");
    for (lanes, text, bounds, warning) in [
        (None, "Paths: src/a.py", "src/a.py", ""),
        (lanes, "Paths: src/a.py", "core", ""),
        (lanes, "Lane: Core\n## Paths\nwhatever fits", "core", ""),
        (lanes, "Paths: docs/new.md", "docs/new.md", ""),
        (None, "Fix src/a.py please", "src/a.py", "mentions: src/a.py"),
        (lanes, "# It fails (src/a.py:42)", "core", "mentions: src/a.py"),
        (None, "Fix src/a.py\n## Out of scope\nsrc/b.py", "src/a.py", "mentions"),
        (
            None,
            "## Paths\n- src/a.py\n- its tests",
            "src/a.py",
            "\"its tests\", so that line is left",
        ),
        (
            None,
            "**Out of scope:** src/b.py\n## Non-goals\n### Web\nweb/cart/",
            "",
            "may change any file",
        ),
        (None, "Paths: src/ except src/b.py", "src/", "rules out src/b.py"),
        (
            Some("unowned: rest\nlanes: {core: {allow: src/}, rest: {allow: x}}"),
            "Paths: `**/*.py`",
            "**/*.py",
            "",
        ),
        (None, "Make it fast", "", "may change any file"),
        (None, "Lane: core", "", "this project has no lane core"),
        (lanes, "## Paths\n~~src/a.py~~\n\n_No response_", "", "may change any free lane"),
    ] {
        let (found, warnings) = boundary(lanes, text).unwrap();
        assert_eq!(found, bounds, "{text}");
        assert!(warnings.contains(warning), "{text}: {warnings}");
        assert_eq!(warnings.is_empty(), warning.is_empty(), "{text}: {warnings}");
    }
    for text in [
        "Paths: the usual ones",
        "## Paths\nEverything",
        "## Paths\n~/src/a.py",
        "## Paths\nC:\\shop\\src\\a.py",
        "## Paths\n[a](https://example.com/a.py)",
        "## Lane\ncore, or web?",
        "## Lane\n- core\n- web",
        "Paths: /home/me/shop/src/a.py",
    ] {
        for lanes in [None, lanes] {
            let error = boundary(lanes, text).unwrap_err();
            assert!(error.to_string().contains("would have no boundary"), "{text}: {error}");
            assert!(error.hint.unwrap().contains("go --ticket 9 --allow PATH"));
        }
    }
}

#[test]
fn blockers_are_read_as_people_write_them() {
    for (text, blockers) in [
        ("blocked by #1 (schema), #2 (api). See #3", &[1, 2][..]),
        ("Blocked by: #3, #4 and #5", &[3, 4, 5]),
        ("Blocked by #3,\n#4", &[3, 4]),
        ("## Blocked by\n\n- #1 Totals\n- [ ] #2 Invoices\n\n## Related\n- #3", &[1, 2]),
        ("### Blocked by\r\r#1\r\rSee #3", &[1]),
        ("- Depends on:\n  - #1\n  - ~~#2~~\n- Related: #3", &[1]),
        ("**Depends on** #3\nSee #4", &[3]),
        ("Depends on issue #1. Depends on `#2` and #4; unlike #3", &[1, 2, 4]),
        ("**Blocked by:** https://github.com/acme/shop/issues/1#issuecomment-7", &[1]),
        ("Blocked by [totals](https://github.com/acme/shop/issues/1), acme/shop#2, #9", &[1, 2]),
        ("Blocked by other/repo#3 and [#4](https://github.com/other/repo/issues/4)", &[]),
        ("---\nblocked_by: [3, 4]\n---\nDepends on ticket 5 and Python 3", &[3, 4, 5]),
        ("## Dependencies\n- [Totals](03-totals.md)", &[3]),
        ("```\nBlocked by #1\n```\n\n    Blocked by #2\n\n~~Blocked by #3~~", &[]),
        ("<!-- e.g. Depends on #1 --> Not blocked by #2. Unblocked by #3. Depends on a/b#4", &[]),
    ] {
        assert_eq!(Vec::from_iter(ticket(text).blocked_by), blockers, "{text}");
    }
}

#[test]
fn features_are_read_however_the_file_was_typed() {
    for spec in [
        "## Scope\n  - Cart\n    - nested\n  - Search",
        "## Scope\n\n    - Cart\n      - nested\n    - Search",
        "## Scope\n\t* Cart\n\t* Search",
        "##\u{a0}Scope\r- Cart\r\r- ~~Loyalty~~\r\r- Search\r",
    ] {
        assert_eq!(coverage::features(spec, &settings()), ["Cart", "Search"], "{spec}");
    }
}

#[test]
fn dividing_refuses_an_unknown_advisor_and_a_threshold_that_is_no_number() {
    let check =
        |text| policy(".lanelog/config.yaml", text).backlog.check(&["claude".parse().unwrap()]);
    check("divide: {advisor: claude-code, thresholds: {min_group_tickets: 2}}").unwrap();
    check("divide: {advisor: auto, thresholds: }").unwrap();
    for (text, cause) in [
        ("divide: {advisor: gpt}", "is gpt, and there is no such engine"),
        ("divide:\n  thresholds: {min_group_tickets: two}", "config.yaml:2:35: `two`"),
        ("divide: {thresholds: 2}", "config.yaml:1:"),
    ] {
        let error = check(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn paths_are_read_from_a_form_however_it_is_written() {
    for (body, paths) in [
        (
            "### Allowed File Paths\r\n\r\n- [x] `./api/__init__.py` (and tests)\r\n* web/**/*.tsx\r\n\r\n### Notes\r\nother/file",
            "api/__init__.py web/**/*.tsx",
        ),
        ("**Target files:** `a/b`, `c\\d`", "a/b c/d"),
        ("## 2. Paths\n```\n# not/a/heading\n**/cart/**\n```\n<!-- e.g.\nsrc/x -->", "**/cart/**"),
        ("## Files\n_No response_\nn/a\n../../etc/passwd\nwhatever seems right\n$(rm -rf ~)", ""),
        ("## Filesystem\nsrc/a\n<!-- never closed\n## Files\nsrc/b", ""),
    ] {
        assert_eq!(ticket(body).paths.join(" "), paths, "{body}");
    }
    assert_eq!(ticket("## Files\nwhatever seems right").ignored, ["whatever seems right"]);
}

#[test]
fn a_lane_comes_from_the_form_and_is_never_a_reserved_one() {
    for (body, lane) in [
        ("### Lane\n\nCheckout Flow", Some("checkout-flow")),
        ("### Lane\n\n_No response_", None),
        ("**Lane**: policy", None),
        ("### Lane\n$(id)", None),
    ] {
        assert_eq!(ticket(body).lane.as_ref().map(|lane| lane.as_str()), lane, "{body}");
    }
}

#[test]
fn only_declared_paths_may_be_new_and_only_paths_that_exist_are_advised() {
    let files = ["api/cart.py", "web/cart/page.tsx"].map(str::to_owned);
    let places = Places::new(&files);
    assert_eq!(
        places.of(&ticket("## Paths\nweb/cart/**/*.tsx\napi/coupons.py\n*.md")),
        ["api/coupons.py", "web/cart/"]
    );
    assert_eq!(
        places.of(&ticket("It fails in api/cart.py. See https://example.com/a and api/gone.py")),
        ["api/cart.py"]
    );
    let advised =
        places.advised("Here you go:\n- #7: `web/cart`\n7 /etc/passwd\n8 api/new.py\n7 web/cart/");
    assert_eq!(Vec::from_iter(advised), [(7, vec!["web/cart/".to_owned()])]);
}

#[test]
fn features_are_the_top_bullets_of_their_sections() {
    let spec = "# Shop\n- no\n## Features\n- **Cart** - add things\n  - nested\n1. [Search](x.md): by name\n```\n- code\n```\n\
                ### Out of scope\n- Loyalty\n### Later\n* Gift cards\n## Install\n- no";
    assert_eq!(coverage::features(spec, &settings()), ["Cart", "Search", "Gift cards"]);
}

#[test]
fn a_file_is_a_ticket_unless_it_is_closed() {
    let read = |text| {
        RawTicket::from_file("tickets/07-gift-cards.md", 7, text)
            .map(|raw| (raw.title, raw.labels.concat()))
    };
    assert_eq!(
        read("\u{feff}---\r\nlane: cart\r\n---\r\n# Gift cards\r\n"),
        Some(("Gift cards".into(), "lane: cart".into()))
    );
    assert_eq!(
        (read("").unwrap().0, read("---\nstatus: Done\n---\n")),
        ("07 gift cards".into(), None)
    );
}

#[test]
fn five_tickets_over_four_features_make_a_lane_for_each_and_one_for_the_rest() {
    let mut files = vec!["README.md".to_owned(), "backend/app/main.py".to_owned()];
    for name in ["auth", "catalog", "payment"] {
        files.push(format!("backend/app/api/{name}.py"));
        files.push(format!("backend/app/domains/{name}/service.py"));
        files.push(format!("frontend/src/features/{name}/index.tsx"));
    }
    let tickets = [
        "## Lane\nauth\n## Paths\nbackend/app/api/auth.py\nfrontend/src/features/auth/",
        "## Lane\npayments\n## Paths\nbackend/app/domains/payment/**",
        "## Lane\npayments\n## Paths\nbackend/app/api/payment.py",
        "## Paths\nbackend/app/api/catalog.py\nbackend/app/api/products.py",
        "## Paths\nbackend/app/api/reviews.py\nfrontend/src/features/reviews/**",
    ]
    .map(ticket);
    let known = Places::new(&files);
    let places: Vec<Vec<String>> = tickets.iter().map(|ticket| known.of(ticket)).collect();
    let mut draft =
        split::propose(&Survey { files: &files, tickets: &places, ..Survey::default() });
    division::follow_tickets(&mut draft, &tickets, &places);

    let policy = draft.load().unwrap();
    let names: Vec<&str> = policy.lanes.iter().map(|lane| lane.name.as_str()).collect();
    assert_eq!(names, ["auth", "catalog", "payments", "platform", "reviews"]);
    let needed = tickets
        .iter()
        .zip(&places)
        .flat_map(|(ticket, paths)| Placed::new(&policy, ticket, paths).lanes);
    let needed: Vec<String> = needed.map(|lane| lane.to_string()).collect();
    assert_eq!(needed, ["auth", "payments", "payments", "catalog", "reviews"]);
}

proptest::proptest! {
    #[test]
    fn no_text_makes_reading_a_ticket_panic(
        text in r"(Paths:|Blocked by|## |- |    |\*\*|__|~~|\]\(|\.\./|\|-\||<!--|[\n\r`*|:#/.,(){\[é a1]){0,40}",
    ) {
        let _ = boundary(None, &text);
    }
}
