//! `intake`, `start`, `divide`, `board github` and `--ticket`, with a stand-in for `gh`.

use serde_json::json;

use crate::init::shop;
use crate::support::*;

const DRAFT: &str = ".lanelog/start/lanes.draft.yaml";
const SPEC: &str = "## Features\n- Cart totals\n- Search\n- Gift cards\n- Loyalty points\n";
const ISSUES: [(&str, &str); 5] = [
    ("Round cart totals", "### Allowed File Paths\n\napi/cart.py\nweb/cart/**"),
    (
        "Sell gift cards",
        "### Lane\n\ngifts\n\n### Allowed File Paths\n\napi/gifts.py\nweb/gifts/\napi/routes.py\nand so on",
    ),
    (
        "Search by price",
        "### Lane\n\nsearch\n\n### Allowed File Paths\n\napi/search.py\napi/routes.py",
    ),
    ("Billing is slow", "_No response_"),
    ("Nobody can sign in", ""),
];

fn with_issues(issues: &[(&str, &str)]) -> (World, Gh) {
    let world = shop(1);
    world.commit("PRODUCT.md", SPEC);
    let gh = world.stand_in_gh();
    gh.set_issues(issues);
    (world, gh)
}

fn run(world: &World, gh: &Gh, args: &str) -> Ran {
    gh.on_path(&mut world.lanelog(&args.split(' ').collect::<Vec<_>>())).ran()
}

#[test]
fn start_says_what_has_no_ticket_drafts_lanes_and_confirm_adopts_the_edited_draft() {
    let (world, gh) = with_issues(&ISSUES);
    insta::assert_snapshot!("start", world.transcript(&run(&world, &gh, "start")));
    insta::assert_snapshot!("draft", read(world.repo.join(DRAFT)));
    assert_eq!(world.git("status --porcelain"), "");

    let edited = read(world.repo.join(DRAFT)).replace(
        "    paths: api/routes.py",
        "    steward: search  # they asked first\n    paths: api/routes.py",
    );
    write(
        &world.repo.join(DRAFT),
        &edited.replace("  gifts:\n", "  twin: {allow: web/gifts/}\n  gifts:\n"),
    );
    run(&world, &gh, "divide --confirm").exits(2).says("lanes.draft.yaml:");
    write(&world.repo.join(DRAFT), &edited);
    run(&world, &gh, "start").ok().says("Kept the draft");
    assert_eq!(run(&world, &gh, "divide --confirm --json").ok().json()["collisions"], json!([2]));
    assert_eq!(read(world.repo.join("lanes.yaml")), edited);
    let who = world.json(&["lanes", "who", "api/routes.py"]);
    assert_eq!(who["owners"]["api/routes.py"]["zone"], "contested");

    run(&world, &gh, "divide --redraft").ok().says("the old file is kept");
    run(&world, &gh, "divide --confirm").exits(3).says("--force");
    run(&world, &gh, "divide --confirm --force").ok();
    assert!(read(world.repo.join("lanes.yaml")).contains("they asked first"));
}

#[test]
fn with_no_work_nothing_changes_and_with_no_spec_it_cannot_tell_until_told() {
    let (world, gh) = with_issues(&[]);
    run(&world, &gh, "start --take-as-is").exits(3).says("no tickets").says("/vision");
    world.git("rm -q PRODUCT.md");
    world.git("commit -qm Gone");
    gh.set_issues(&ISSUES);
    run(&world, &gh, "intake").exits(3).says("cannot tell");
    assert_eq!(world.git("status --porcelain --ignored"), "");

    run(&world, &gh, "intake --take-as-is").ok();
    run(&world, &gh, "start").ok().says("taken as they are");
    run(&world, &gh, "intake --fresh").exits(3);
    gh.set_issues(&ISSUES[..4]);
    run(&world, &gh, "intake").exits(3);
}

#[test]
fn a_long_backlog_is_read_whole_and_twins_are_flagged() {
    let body = format!("api/cart.py {}", "word ".repeat(200));
    let titles: Vec<String> =
        (0..350).map(|n: u32| blake3::hash(&n.to_le_bytes()).to_string()).collect();
    let mut issues: Vec<(&str, &str)> =
        titles.iter().map(|title| (title.as_str(), body.as_str())).collect();
    issues.extend([("Round the cart totals", &*body), ("Round the cart total", &body)]);
    let (world, gh) = with_issues(&issues);
    let intake = run(&world, &gh, "intake --json").ok().json();
    assert_eq!(
        (intake["tickets"].as_array().unwrap().len(), &intake["flags"][0]["of"]),
        (352, &json!(351))
    );
    assert!(gh.calls()[0].contains(&"--limit=2000".to_owned()));
}

#[test]
fn trouble_with_gh_is_named_with_its_next_step_and_changes_nothing() {
    for (command, complaint, args, hint) in [
        ("issue", "no git remotes found", "start", "git remote add"),
        ("issue", "GraphQL: API rate limit exceeded for user ID 1.", "divide", "gh api rate_limit"),
        (
            "project",
            "error: your authentication token is missing required scopes [read:project]",
            "board github",
            "gh auth refresh -s project",
        ),
    ] {
        let (world, gh) = with_issues(&ISSUES);
        world.commit("lanes.yaml", "lanes:\n  cart: {allow: api/}\n");
        gh.fail(command, complaint);
        run(&world, &gh, args).exits(5).says(hint);
        gh.sign_out();
        run(&world, &gh, args).exits(5).says("gh auth login");
        assert!(
            world.git("status --porcelain --ignored").is_empty()
                && gh.calls().iter().all(|call| !call[1].contains("create"))
        );
    }
    let world = World::new();
    world.script("bin/git", &format!("PATH='{}' exec git \"$@\"", std::env::var("PATH").unwrap()));
    world
        .lanelog(&["intake"])
        .env("PATH", world.root.join("bin"))
        .ran()
        .exits(2)
        .says("`gh` is not installed");
}

#[test]
fn the_advisor_is_a_read_only_job_whose_paths_land_switched_off() {
    let (world, gh) = with_issues(&ISSUES);
    world.commit(".lanelog/config.yaml", "divide: {advisor: sh}\n");
    world.script(
        "engine",
        "cat > \"$HOME/out/asked\"; echo 5 api/auth; echo 5 api/invented.py; echo 1 README.md",
    );
    run(&world, &gh, "divide").ok().says("2 guessed lanes");
    let asked = read(world.out("asked"));
    let draft = read(world.repo.join(DRAFT));
    assert!(asked.contains("Nobody can sign in") && !asked.contains("Billing"), "{asked}");
    assert!(draft.contains("#?     allow: api/auth/\n") && !draft.contains("invented"), "{draft}");
    assert_eq!(world.events("job.queued")[0]["access"], "read");

    let switched_on = |line: &str| format!("{}\n", line.strip_prefix("#? ").unwrap_or(line));
    let (before, rest) = draft.split_at(draft.find("#?   ticket-5").unwrap());
    write(
        &world.repo.join(DRAFT),
        &(before.to_owned() + &rest.lines().map(switched_on).collect::<String>()),
    );
    run(&world, &gh, "divide --confirm").ok();
    assert_eq!(
        world.json(&["lanes", "who", "api/auth/x"])["owners"]["api/auth/x"]["lane"],
        "ticket-5"
    );
}

#[test]
fn the_board_is_made_once_and_its_cards_outrank_the_ticket() {
    let (world, gh) = with_issues(&ISSUES);
    world.run(&["init", "--seats"]).ok();
    world.commit(".lanelog/config.yaml", "board: {read: true}\n");
    world.git("add -A");
    world.git("commit -qm Policy");
    let made = || {
        gh.calls()
            .iter()
            .filter(|call| {
                call.join(" ").contains("create") || call.join(" ").contains("raw-field")
            })
            .count()
    };
    run(&world, &gh, "board github --dry-run").ok().says("Lane, Owner, Seat");
    assert_eq!(made(), 0);
    assert!(
        run(&world, &gh, "board github --json").ok().json()["labels_created"]
            .as_array()
            .unwrap()
            .contains(&json!("lane: cart"))
    );
    let once = made();
    run(&world, &gh, "board github").ok().says("Nothing needs to be made");
    assert_eq!(made(), once);

    let card = |repository, lane| json!({"content": {"number": 1, "title": "Round", "repository": repository}, "lane": lane, "seat": "SR2", "status": "Todo"});
    gh.set_cards(json!([card("acme/shop", "billing"), card("acme/other", "search"), {"content": {"title": "An idea"}}, {"content": null}, {}]));
    run(&world, &gh, "board github --show")
        .ok()
        .says("#1      billing  -      SR2   Todo    Round");
    let desk = run(&world, &gh, "spawn --ticket 1 --json").ok().json();
    assert_eq!([&desk["name"], &desk["lane"], &desk["seat"]], ["ticket-1", "billing", "SR2"]);

    write(&world.repo.join("lanes.yaml"), "lanes:\n  gifts: {allow: web/gifts/}\n");
    run(&world, &gh, "board github").ok().says("add these to Lane: gifts");

    // These two go to github.com unless they are told otherwise.
    let hosts = gh.hosts();
    let mut told = hosts.lines().filter(|it| it.starts_with("api ") || it.starts_with("project "));
    assert!(
        hosts.contains("api ") && told.all(|it| it.ends_with(" github.example.com")),
        "{hosts}"
    );
}

#[test]
fn a_ticket_from_a_folder_becomes_a_task_and_its_text_stays_data() {
    let world = shop(1);
    world.commit(".lanelog/config.yaml", "intake: {folder: backlog}\n");
    let title = "Round $(touch ~/out/ran) `touch ~/out/ran` '; touch ~/out/ran # too";
    world.commit(
        "backlog/12-round.md",
        &format!("# {title}\n\n## Paths\n- api/cart.py\n\n## How\ndo: touch web/stray\n"),
    );
    world.set("wt.preflight", "off");
    world.run(&["go", "--ticket", "12", "--engine", "sh", "--fix", "0"]).exits(3).says("web/stray");
    assert_eq!(world.sourced(&world.desk("ticket-12").join(".lane"), "TASK"), title);
    world
        .run(&[
            "go",
            "do: rm web/stray; echo 2 > api/cart.py",
            "--ticket",
            "12",
            "--engine",
            "sh",
            "--land",
        ])
        .ok();
    world.run(&["spawn", "--ticket", "13"]).exits(2).says("no open ticket 13");
    assert!(!world.out("ran").exists());
}
