//! `init`, and the backtest of `lanes lint`.

use serde_json::json;

use crate::support::*;

/// Makes a repository with three features across two layers, each changed `rounds` times.
pub fn shop(rounds: usize) -> World {
    let world = World::new();
    for (file, text) in [
        ("web/package.json", r#"{"devDependencies": {"vite": "5"}}"#),
        ("package-lock.json", "{}"),
        ("Makefile", "check:\n\ttrue\n"),
        ("api/auth/login.py", ""),
        ("api/migrations/0001_start.py", ""),
    ] {
        write(&world.repo.join(file), text);
    }
    let script = format!(
        "git add -A; git commit -qm Start; for n in $(seq {rounds}); do for f in cart search billing; do mkdir -p web/$f; \
         echo $n > api/$f.py; echo $n > web/$f/page.tsx; git add -A; git commit -qm $f; done; done"
    );
    world.command("sh").args(["-ec", &script]).ran().ok();
    world
}

#[test]
fn init_learns_feature_lanes_that_a_task_can_work_in_at_once() {
    let world = shop(20);
    let rehearsal = world.json(&["init", "--dry-run"]);
    assert_eq!(world.git("status --porcelain --ignored"), "");
    insta::assert_snapshot!("init", world.transcript(&world.run(&["init", "-C", "web"])));
    assert_eq!(read(world.repo.join("lanes.yaml")), text(&rehearsal["lane_file"]));
    insta::assert_snapshot!(
        "init_files",
        ["lanes.yaml", ".lanelog/config.yaml", ".gitignore"]
            .map(|name| read(world.repo.join(name)))
            .join("---\n")
    );

    world.git("add -A");
    world.git("commit -qm Policy");
    world.set("wt.preflight", "off");
    let lint = world.json(&["lanes", "lint"]);
    assert_eq!(
        (&lint["coverage"], &lint["unmatched"], &lint["backtest"]["fit"]),
        (&json!(1.0), &json!([]), &json!(63))
    );
    world
        .go(
            "tea",
            "echo tea > api/cart.py; touch web/cart/tea.tsx api/migrations/0002.py; mkdir docs; touch docs/cart.md; echo >> web/package.json",
            &["--lane", "cart", "--land"],
        )
        .ok();
    world.go("stray", "echo x > api/search.py", &["--lane", "cart", "--fix", "0"]).exits(3);
    world.spawn("mine", &["--lane", "search"]);
    assert!(read(world.desk("mine").join(".env")).contains("VITE_API_URL='http://127.0.0.1:"));
}

#[test]
fn lint_names_the_files_that_cross_a_hand_written_split() {
    let world = shop(3);
    write(
        &world.repo.join("lanes.yaml"),
        "lanes:\n  api: {allow: api/}\n  web: {allow: web/, claims: unowned}\n",
    );
    world
        .run(&["lanes", "lint"])
        .ok()
        .says("9% of recent commits fit one lane")
        .says("3 commits  api  api/cart.py");
}

#[test]
fn nothing_is_overwritten_without_force_and_no_comment_is_ever_erased() {
    let world = shop(1);
    write(&world.repo.join(".gitignore"), "# mine\ntarget");
    world.run(&["init"]).ok().says("there is little history");
    let mine = "# Agreed in March\nlanes:\n  all: {allow: api/} # for now\n";
    write(&world.repo.join("lanes.yaml"), mine);
    world.run(&["init"]).ok().says("--force replaces them");
    assert_eq!(read(world.repo.join("lanes.yaml")), mine);

    let forced = world.json(&["init", "--force"]);
    assert_eq!(read(world.repo.join(text(&forced["files"][0]["saved_as"]))), mine);
    let lanes = read(world.repo.join("lanes.yaml"));
    let ignored = read(world.repo.join(".gitignore"));
    assert!(
        lanes.contains("# Agreed in March")
            && lanes.contains("# for now")
            && lanes.contains("cart:"),
        "{lanes}"
    );
    assert!(
        ignored.starts_with("# mine\ntarget\n") && ignored.matches("/.lane\n").count() == 1,
        "{ignored}"
    );
    assert!(!world.git("status --porcelain -uall").contains("replaced"));
}

#[test]
fn seats_and_their_gates_are_written_only_when_asked_and_then_outlast_force() {
    let world = shop(1);
    let card = world.repo.join(".lanelog/capabilities/SR1.json");
    let gates =
        || read(world.repo.join(".lanelog/config.yaml")).matches("capability_gates").count();
    world.run(&["init", "--no-trial"]).ok();
    assert_eq!((card.exists(), gates()), (false, 0));
    for flag in ["--seats", "--seats", "--force"] {
        world.run(&["init", "--no-trial", flag]).ok();
        assert_eq!((card.exists(), gates()), (true, 1), "{flag}");
    }
    assert!(read(world.repo.join("lanes.yaml")).contains("owner: senior"));
}

#[test]
fn the_policy_folder_can_be_renamed_but_stays_inside_the_repository() {
    let world = shop(1);
    for outside in ["/tmp/agents", "../agents", "a/../../b"] {
        world.lanelog(&["init"]).env("LANELOG_DIR", outside).ran().exits(2);
    }
    std::os::unix::fs::symlink(&world.root, world.repo.join(".lanelog")).unwrap();
    world.run(&["init"]).says("link");
    std::fs::remove_file(world.repo.join(".lanelog")).unwrap();
    assert_eq!(
        (world.git("status --porcelain"), world.root.join("config.yaml").exists()),
        ("".into(), false)
    );

    world.lanelog(&["init", "--seats"]).env("LANELOG_DIR", ".agents").ran().ok();
    assert!(
        world.repo.join(".agents/capabilities/SR1.json").exists()
            && read(world.repo.join(".gitignore")).contains("/.agents/start/")
    );
}

#[test]
fn an_empty_or_shallow_repository_is_told_its_next_step() {
    let empty = World::without_commits();
    empty.run(&["init"]).exits(2).says("--generic");
    assert_eq!(empty.git("status --porcelain"), "");
    assert_eq!(empty.json(&["init", "--generic"])["lanes"].as_array().unwrap().len(), 4);

    let world = shop(1);
    world.git_in(&world.root, &format!("clone -q --depth 1 file://{} thin", world.repo.display()));
    world.run(&["init", "-C", "../thin"]).exits(2).says("git fetch --unshallow");
    assert_eq!(world.git_in(&world.root.join("thin"), "status --porcelain"), "");
    world.run(&["init", "-C", "../thin", "--from-layout"]).ok().says("from the layout alone");
}

#[test]
fn the_trial_runs_on_the_commit_and_shows_why_the_gate_fails() {
    let world = World::new();
    world.commit(".gitignore", "local.mk\n");
    world.commit("Makefile", "check:\n\tcat local.mk\n");
    write(&world.repo.join("local.mk"), "");
    world.run(&["init"]).ok().says("`make check` exited with 2").says("cat: local.mk");
    assert!(world.events("task.opened").is_empty());
}

#[test]
fn on_a_terminal_a_gate_that_passes_is_offered_and_saved() {
    for (answer, gate) in [("\n", json!(["make", "check"])), ("n\n", json!(null))] {
        let world = World::new();
        world.commit("Makefile", "check:\n\ttrue\n");
        let terminal = nix::pty::openpty(None, None).unwrap();
        nix::unistd::write(&terminal.master, answer.as_bytes()).unwrap();
        let mut init = world.lanelog(&["init"]);
        init.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).ran().ok();
        assert_eq!(world.json(&["config", "show"])["config"]["land"]["gate"], gate);
    }
}
