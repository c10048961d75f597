//! Making desks: all or nothing, side by side, and in every kind of repository.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

const LANES: &str =
    "lanes:\n  tea: {allow: [tea/], deny: [tea/old/], owner: senior}\n  pie: {allow: [pie/]}\n";

#[test]
fn twenty_at_once_get_their_own_of_everything_even_while_the_config_is_locked() {
    let world = World::new();
    // Each desk takes a writer slot.
    world.set("wip.max_writers", "20");
    world.git("update-ref refs/remotes/origin/main main");
    let config = read(world.repo.join(".git/config"));
    write(&world.repo.join(".git/config.lock"), "");
    let start =
        |n| world.spawn_command(&format!("d{n}"), &["--base", "origin/main"]).spawn().unwrap();
    let started: Vec<_> = (0..20).map(start).collect();
    let desks: Vec<Value> = started.into_iter().map(|child| child.ran().ok().json()).collect();
    for field in ["/id", "/branch", "/worktree", "/ports/backend", "/ports/frontend"] {
        let values: BTreeSet<_> =
            desks.iter().map(|it| it.pointer(field).unwrap().to_string()).collect();
        assert_eq!(values.len(), 20, "{field}");
    }
    assert_eq!(world.git("branch").lines().count(), 21);
    assert_eq!(read(world.repo.join(".git/config")), config);
    world.run(&["doctor"]).ok();
}

#[test]
fn a_desk_holds_its_lane_and_gets_a_seat_that_fits_the_role() {
    let world = World::new();
    world.commit("lanes.yaml", LANES);
    for seat in ["JR1", "SR1"] {
        world.commit(
            &format!(".lanelog/capabilities/{seat}.json"),
            &json!({"seat": seat}).to_string(),
        );
    }
    assert_eq!(refusal(world.spawn_command("a", &[]).ran(), 2), "usage");
    assert_eq!(refusal(world.spawn_command("a", &["--lane", "cake"]).ran(), 2), "unknown_lane");
    assert_eq!(
        refusal(world.spawn_command("a", &["--lane", "tea", "--seat", "JR1"]).ran(), 3),
        "seat_refused"
    );
    world.assert_nothing_is_left();

    let desk = world.spawn("a", &["--lane", "tea"]);
    assert_eq!(
        [&desk["id"], &desk["lane"], &desk["seat"], &desk["state"]],
        ["agent-001", "tea", "SR1", "created"]
    );
    let lane = |name| world.sourced(&world.desk("a").join(".lane"), name);
    assert_eq!(["ROLE", "ALLOW", "DENY"].map(lane), ["senior", "tea/", "tea/old/"]);
    assert_eq!(
        refusal(world.spawn_command("b", &["--lane", "tea", "--force"]).ran(), 3),
        "lane_held"
    );
    assert_eq!(refusal(world.spawn_command("a", &["--lane", "pie"]).ran(), 3), "name_taken");
    assert_eq!(world.spawn("b", &["--lane", "pie"])["seat"], "JR1");

    world.run(&["cleanup", "a"]).ok();
    assert_eq!(world.spawn("a", &["--lane", "tea"])["id"], "agent-003");
}

#[test]
fn the_cap_holds_for_spawn_and_go() {
    let world = World::new();
    world.commit(".lanelog/config.yaml", "defaults: {max_agents: 1}");
    world.spawn("a", &[]);
    assert_eq!(refusal(world.spawn_command("b", &[]).ran(), 3), "too_many");
    assert_eq!(refusal(world.go("b", "touch b", &[]), 3), "too_many");
    world.spawn("b", &["--force"]);
}

#[test]
fn ports_skip_listeners_and_other_projects_and_come_back_at_cleanup() {
    let world = World::new();
    // Each desk takes a writer slot, and the last one must run out of ports, not of slots.
    world.set("wip.max_writers", "41");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let first = taken.local_addr().unwrap().port();
    let policy = format!("ports: {{web: {{start: {first}, end: 65535}}}}");
    world.commit(".lanelog/config.yaml", &policy);
    world.git_in(&world.root, "clone -q shop other");
    let port =
        |name: &str, repo: &str| world.spawn(name, &["-C", repo])["ports"]["web"].as_u64().unwrap();
    let ports: BTreeSet<_> =
        (0..40).map(|n| port(&format!("d{n}"), ["../shop", "../other"][n % 2])).collect();
    assert!(ports.len() == 40 && !ports.contains(&first.into()));
    let freed = world.json(&["status", "d0"])["ports"]["web"].as_u64().unwrap();
    world.run(&["cleanup", "d0"]).ok();
    world.commit(
        ".lanelog/config.yaml",
        &format!("ports: {{web: {{start: {freed}, end: {freed}}}}}"),
    );
    assert_eq!(port("again", "."), freed);
    assert_eq!(refusal(world.spawn_command("more", &[]).ran(), 3), "ports_exhausted");
}

#[test]
fn a_port_that_is_taken_on_ipv6_alone_is_not_handed_out() {
    let world = World::new();
    let taken = TcpListener::bind("[::1]:0")
        .unwrap_or_else(|why| panic!("this test needs IPv6 on the loopback interface: {why}"));
    let port = taken.local_addr().unwrap().port();
    world
        .commit(".lanelog/config.yaml", &format!("ports: {{web: {{start: {port}, end: {port}}}}}"));
    assert_eq!(refusal(world.spawn_command("a", &[]).ran(), 3), "ports_exhausted");
    world.assert_nothing_is_left();
}

#[test]
fn a_branch_or_folder_that_exists_is_not_taken() {
    let world = World::new();
    world.git("branch lanelog/a");
    write(&world.desk("b").join("notes"), "mine");
    world.spawn_command("a", &[]).ran().exits(3).says("the branch lanelog/a exists already");
    world.spawn_command("b", &[]).ran().exits(3).says("shop.desks/b exists already");
    assert_eq!(read(world.desk("b").join("notes")), "mine");
    assert_eq!(world.tip("lanelog/a"), world.tip("main"));
}

#[test]
fn a_failing_smudge_filter_leaves_nothing_and_lfs_can_be_skipped() {
    let world = World::new();
    world.commit(".gitattributes", "README.md filter=big\n");
    world.git("config filter.big.required true");
    world.git("config filter.big.clean cat");
    world.git("config filter.big.smudge false");
    world.spawn_command("a", &[]).ran().exits(5).says("smudge filter big failed");
    world.assert_nothing_is_left();

    world.git(r#"config filter.big.smudge 'echo "skip=$GIT_LFS_SKIP_SMUDGE"; cat >/dev/null'"#);
    world.set("wt.skip_lfs", "true");
    world.spawn("a", &[]);
    assert_eq!(read(world.desk("a").join("README.md")), "skip=1\n");
}

#[test]
fn a_checkout_that_runs_out_of_room_leaves_nothing() {
    let world = World::new();
    world.commit("large", &"x".repeat(1 << 20));
    let mut limited = world.command("sh");
    limited.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 200; exec "$0" spawn --name a"#,
        env!("CARGO_BIN_EXE_lanelog"),
    ]);
    limited.ran().exits(5).says("no desk was made");
    world.assert_nothing_is_left();
}

#[test]
fn the_base_is_the_remotes_default_branch_and_is_printed() {
    let world = World::new();
    world.git("switch -qc release/next");
    world.commit("next", "");
    world.git("update-ref refs/remotes/origin/release/next HEAD");
    world.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/release/next");
    world.git("switch -q main");
    world.run(&["spawn", "--name", "a"]).ok().says("to land on release/next");
    assert!(world.desk("a").join("next").exists());

    let world = World::new();
    world.git("branch -m trunk");
    world.run(&["spawn", "--task", &"very long title ".repeat(13)]).ok().says("to land on trunk");
    assert!(world.desk("very-long-title-very").exists());
}

#[test]
fn desks_inside_the_checkout_never_show_in_its_status() {
    let world = World::new();
    world.commit(
        ".lanekeeper/config.yaml",
        "defaults: {worktree_dir: .lanekeeper/worktrees}\ngit: {branch_prefix: parallel/}",
    );
    let desk = world.spawn("a", &[]);
    assert_eq!(desk["worktree"], json!(world.repo.join(".lanekeeper/worktrees/a")));
    assert_eq!(desk["branch"], json!("parallel/a"));
    world.git("add -A");
    assert_eq!(world.git("status --porcelain"), "");

    world.set("wt.root", ".lanekeeper");
    world.spawn_command("b", &[]).ran().exits(2).says("it holds files of the repository");
}

#[test]
fn a_bare_layout_has_one_state_from_everywhere_and_keeps_its_default_branch() {
    let world = World::new();
    let container = world.root.join("box");
    world.git_in(&world.root, "clone -q --bare shop box/.bare");
    write(&container.join(".git"), "gitdir: ./.bare\n");
    world.git_in(&container, "worktree add -q main main");
    world.git_in(&container, "worktree add -q feature");
    write(&container.join("main/node_modules/pad/index.js"), "pad");
    let config = read(container.join(".bare/config"));
    for (name, from) in [("a", "../box"), ("b", "../box/.bare"), ("c", "../box/feature")] {
        assert_eq!(
            world.spawn(name, &["-C", from])["worktree"],
            json!(world.root.join("box.desks").join(name))
        );
    }
    assert_eq!(world.json(&["status", "-C", "../box/main"])["desks"].as_array().unwrap().len(), 3);
    assert_eq!(read(world.root.join("box.desks/a/node_modules/pad/index.js")), "pad");

    world.run(&["config", "set", "land.target", "feature", "-C", "../box"]).ok();
    world.run(&["config", "set", "wt.merged_min_age_s", "0", "-C", "../box"]).ok();
    world.commit_in(&container.join("main"), "tea", "");
    world.run(&["land", "enqueue", "m", "--worktree", "../box/main"]).ok();
    world.run(&["land", "run", "m"]).ok();
    world
        .run(&["wt", "gc", "--apply", "--only", "main", "-C", "../box"])
        .exits(3)
        .says("main is protected");
    assert!(container.join("main/tea").exists() && container.join("feature/tea").exists());
    assert_eq!(world.git_in(&container.join("feature"), "status --porcelain"), "");
    assert_eq!(read(container.join(".bare/config")), config);
}

#[test]
fn the_repositorys_config_stays_byte_for_byte() {
    let world = World::new();
    world.git("config core.hooksPath .githooks");
    let config = read(world.repo.join(".git/config"));
    world.spawn("a", &[]);
    world.commit_in(&world.desk("a"), "tea", "");
    world.run(&["land", "run", "a"]).ok();
    world.run(&["cleanup", "a"]).ok();
    assert_eq!(read(world.repo.join(".git/config")), config);
    world.assert_nothing_is_left();
}

#[test]
fn looking_never_takes_or_rewrites_the_index() {
    let world = World::new();
    world.spawn("a", &[]);
    let desk = world.desk("a");
    let index = world.repo.join(".git/worktrees/a/index");
    let look = || {
        [&["board"][..], &["status", "a"], &["wt", "doctor"], &["diff", "a"]]
            .map(|args| world.run(args).ok())
    };
    // Git dies if a file shrinks while it reads it, so each version is renamed into place.
    let script = "for n in $(seq 200); do echo $n > ~/n && mv ~/n n && git add n && git commit -qm $n || exit 1; done; touch n";
    let mut commits = world.command("sh").args(["-c", script]).current_dir(&desk).spawn().unwrap();
    while commits.try_wait().unwrap().is_none() {
        look();
    }
    let before = std::fs::read(&index).unwrap();
    look();
    assert!(commits.wait().unwrap().success() && std::fs::read(&index).unwrap() == before);
}
