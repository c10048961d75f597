//! `ship plan` and `ship run`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::land::enqueue;
use crate::support::*;

/// Returns a world in which `tea` has landed. Both ship commands note their mode in `shipped`, and then
/// run the shell line `then`.
fn ready(then: &str) -> World {
    let world = World::new();
    let script = format!(
        r#"echo "$LANELOG_SHIP_MODE" >> "$HOME/out/shipped"; test "$(cat "$1")" = "$(cat "$LANELOG_SHIP_MANIFEST")" || exit 9; {then}"#
    );
    let command = format!("sh {} {{manifest}}", world.script("ship", &script));
    world.set("ship.command", &command);
    world.set("ship.dry_run_command", &command);
    world.go("tea", "printf tea > tea", &["--land", "--gate", "true"]).ok();
    world
}

struct Plan<'a> {
    world: &'a World,
    path: PathBuf,
    confirm: String,
}

impl<'a> Plan<'a> {
    fn of(world: &'a World, what: &str) -> Self {
        let plan = world.json(&[&["ship", "plan"], &Vec::from_iter(what.split(' '))[..]].concat());
        Self {
            world,
            path: text(&plan["manifest"]).into(),
            confirm: text(&plan["sha256"])[..8].to_owned(),
        }
    }

    fn command(&self, flags: &[&str]) -> std::process::Command {
        let mut command = self.world.lanelog(&["ship", "run", "--manifest"]);
        command.arg(&self.path).args(flags);
        command
    }

    fn rehearse(&self) -> Ran {
        self.command(&[]).ran()
    }

    fn execute(&self) -> Ran {
        self.command(&["--execute", "--confirm", &self.confirm]).ran()
    }

    fn executions(&self) -> usize {
        std::fs::read_to_string(self.world.out("shipped"))
            .unwrap_or_default()
            .matches("execute")
            .count()
    }
}

fn sha256(world: &World, path: &Path) -> String {
    world.command("sha256sum").arg(path).ran().ok().stdout[..64].to_owned()
}

fn paths(plan: &Value) -> Vec<&str> {
    plan["files"].as_array().unwrap().iter().map(|file| text(&file["path"])).collect()
}

#[test]
fn a_manifest_has_the_bytes_that_a_checkout_produces() {
    let world = World::new();
    world.commit(".gitattributes", "*.bat eol=crlf\n*.c ident\n");
    let work =
        r#"printf 'a\nb\n' > run.bat; echo '$Id$' > 'a b.c'; ln -s run.bat link; rm README.md"#;
    world.go("tea", work, &["--land", "--gate", "true"]).ok();
    // Neither a later rule nor an uncommitted one is part of that commit.
    world.commit(".gitattributes", "");
    write(&world.repo.join(".gitattributes"), "* -text\n");
    let plan = world.json(&["ship", "plan", "tea"]);

    world.git(&format!("worktree add -q --detach ../checkout {}", text(&plan["source_commit"])));
    assert_eq!(paths(&plan), vec!["a b.c", "link", "run.bat"]);
    assert_eq!(plan["deleted"], json!(["README.md"]));
    for file in [&plan["files"][0], &plan["files"][2]] {
        let path = world.root.join("checkout").join(text(&file["path"]));
        assert_eq!(text(&file["sha256"]), sha256(&world, &path));
        assert_eq!(file["size"], json!(read(&path).len()));
    }
    assert_eq!(plan["files"][2]["size"], 6);
    assert_eq!(text(&plan["files"][1]["mode"]), "120000");
    assert_eq!(plan["commits"][0]["slugs"], json!(["tea"]));
    assert_eq!(plan["flags"]["source_gated"], true);

    world.json(&["ship", "plan", "tea", "--out", "../again.json"]);
    assert_eq!(sha256(&world, &world.root.join("again.json")), text(&plan["sha256"]));
    world.run(&["ship", "plan", "tea", "--out", ".gitattributes"]).exits(3).says("is no manifest");
}

#[test]
fn foreign_commits_and_superseded_files_ship_only_when_allowed() {
    let world = World::new();
    world.git("tag v1");
    world.commit("hotfix", "");
    world.go("tea", "echo 1 > tea", &["--land"]).ok();
    world.run(&["ship", "plan", "tea", "--baseline", "v1"]).exits(3).says("--allow-foreign");
    let plan = world.json(&["ship", "plan", "tea", "--baseline", "v1", "--allow-foreign"]);
    assert_eq!(paths(&plan), vec!["hotfix", "tea"]);
    assert_eq!(plan["flags"]["foreign_in_range"], json!([world.tip("main~")]));

    world.go("tea", "echo 2 > tea", &["--land"]).ok();
    assert_eq!(world.json(&["ship", "plan", "tea"])["landing"], 2);
    world.run(&["ship", "plan", "tea", "--landing", "1"]).exits(3).says("--allow-superseded");
    let plan = world.json(&["ship", "plan", "tea", "--landing", "-2", "--allow-superseded"]);
    assert_eq!(plan["flags"]["superseded_paths"], json!(["tea"]));
    for landing in ["0", "3", "-3", "-9223372036854775808"] {
        world.run(&["ship", "plan", "tea", "--landing", landing]).exits(3).says("no such landing");
    }
    world
        .run(&["ship", "plan", "v1..main"])
        .exits(3)
        .says("no task landed")
        .says("--allow-foreign");
    let plan = world.json(&["ship", "plan", "v1..main", "--allow-foreign"]);
    assert_eq!(paths(&plan), ["hotfix", "tea"]);
    assert_eq!(plan["flags"]["foreign_in_range"], json!([world.tip("main~2")]));
    assert_eq!(paths(&world.json(&["ship", "plan", "main~2..main"])), ["tea"]);
    world.run(&["ship", "plan", "main..v1"]).exits(3);
}

#[test]
fn a_commit_in_the_middle_of_a_batch_is_flagged_as_not_gated_itself() {
    let world = World::new();
    world.set_gate("true");
    enqueue(&world, "a", "a");
    enqueue(&world, "b", "b");
    world.run(&["land", "run", "--all"]).ok();
    world.run(&["ship", "plan", "a"]).ok().says("no gate has passed on");
    assert_eq!(world.json(&["ship", "plan", "b"])["flags"]["source_gated"], true);
}

#[test]
fn each_dry_run_allows_one_confirmed_execution() {
    let world = ready("echo Deployed");
    let plan = Plan::of(&world, "tea");
    plan.execute().exits(3).says("no dry run");
    plan.rehearse().ok().says(&format!("--execute --confirm {}", plan.confirm));
    plan.command(&["--execute"]).ran().exits(3);
    plan.command(&["--execute", "--confirm", "00000000"]).ran().exits(3);
    plan.command(&["coffee"]).ran().exits(3).says("not of coffee");
    assert_eq!(plan.executions(), 0);

    let racers =
        [(); 4].map(|()| plan.command(&["--execute", "--confirm", &plan.confirm]).spawn().unwrap());
    assert_eq!(racers.map(|racer| racer.ran().code).iter().filter(|code| **code == 0).count(), 1);
    std::fs::remove_dir_all(world.home.join("cache")).unwrap();
    plan.execute().exits(3);
    assert_eq!(plan.executions(), 1);
    world.commit("unrelated", "");
    Plan::of(&world, "tea").rehearse().ok().says("was executed before");
}

#[test]
fn a_receipt_is_void_once_anything_about_it_has_changed() {
    type Change = fn(&World);
    let changes: [(Change, &str); 3] = [
        (|world| world.set("ship.command", "true"), "commands have changed"),
        (|world| world.set("ship.dry_run_max_age_s", "0"), "is older than"),
        (|world| world.commit("tea", "newer"), "since the plan: tea"),
    ];
    for (change, why) in changes {
        let world = ready("true");
        let plan = Plan::of(&world, "tea");
        plan.rehearse().ok();
        change(&world);
        plan.execute().exits(3).says(why);
    }
    let world = ready(r#"! test -e "$HOME/down""#);
    let plan = Plan::of(&world, "tea");
    plan.rehearse().ok();
    write(&world.root.join("down"), "");
    plan.rehearse().exits(5);
    plan.execute().exits(3).says("no dry run");
}

#[test]
fn an_edited_manifest_or_receipt_ships_nothing() {
    let world = ready("true");
    let plan = Plan::of(&world, "tea");
    plan.rehearse().ok();
    let good = read(&plan.path);
    for edited in [
        good.replace("\"size\": 3", "\"size\": 4"),
        good.replace('\n', "\r\n"),
        good[..40].to_owned(),
        String::new(),
    ] {
        write(&plan.path, &edited);
        plan.rehearse().exits(3).says("no manifest to ship");
        plan.execute().exits(3);
    }
    write(&plan.path, &good);
    plan.execute().ok();

    // The receipt is an event, so the only way to use it again is to cut the ledger.
    let segment = world.home.join("ledger/000000000001.jsonl");
    let whole = read(&segment);
    write(
        &segment,
        &whole.split_inclusive('\n').take(whole.lines().count() - 2).collect::<String>(),
    );
    plan.execute().exits(5);
    std::fs::remove_file(world.home.join("ledger/HEAD")).unwrap();
    plan.execute().exits(3).says("although the ledger does not show it");
    assert_eq!(plan.executions(), 1);
}

#[test]
fn a_kill_during_execution_is_an_unknown_outcome_that_never_runs_again_by_itself() {
    let world = ready(
        r#"test "$LANELOG_SHIP_MODE" = dry-run || { hold ship; echo Done; touch "$HOME/out/whole"; }"#,
    );
    let plan = Plan::of(&world, "tea");
    plan.rehearse().ok();
    let mut runner = plan.command(&["--execute", "--confirm", &plan.confirm]).spawn().unwrap();
    let command = world.held("ship");
    runner.kill().unwrap();
    runner.wait().unwrap();
    world.run(&["repair"]);
    assert!(is_alive(command), "a release is left to finish");
    plan.rehearse().exits(4);

    world.release("ship");
    eventually("the command to end", || !is_alive(command));
    assert!(world.out("whole").exists());
    world.run(&["doctor"]).exits(5).says("ship");
    world.run(&["repair"]).ok().says("unknown");
    world.run(&["repair"]).ok();
    plan.execute().exits(3);
    let outcomes: Vec<Value> =
        world.events("shipment.executed").iter().map(|it| it["outcome"].clone()).collect();
    assert_eq!(outcomes, vec![json!("unknown")]);
    assert_eq!(plan.executions(), 1);
}

#[test]
fn only_the_manifests_commit_ships_whatever_happens_in_the_checkout() {
    let world = World::new();
    let deploy = r#"#!/bin/sh
test "$LANELOG_SHIP_MODE" = dry-run && exit
"$HOME/pause"
cat tea README.md "$1/tea" "$2/tea" "$3" "$LANELOG_SHIP_REPO/tea" "$(dirname "$0")/tea" > ../www/site
ls -A > ../www/files
cat "$LANELOG_SHIP_MAIN_CHECKOUT/secret" > ../www/login
"#;
    world.script("pause", "hold ship");
    write(&world.root.join("www/site"), "");
    write(&world.repo.join("deploy"), deploy);
    lanelog::platform::files::make_executable(&world.repo.join("deploy")).unwrap();
    world.git("add deploy");
    world.commit(".gitignore", "secret\n");
    let command = format!("./deploy {{repo}} {{worktree}} {}/tea", world.repo.display());
    world.set("ship.command", &command);
    world.set("ship.dry_run_command", &command);
    world.go("tea", "echo tea > tea", &["--land"]).ok();
    let plan = Plan::of(&world, "tea");
    plan.rehearse().ok();

    world.commit("README.md", "later\n");
    world.git("switch -qc other");
    for file in ["tea", "deploy", "untracked", "secret"] {
        write(&world.repo.join(file), "before\n");
    }
    let running = plan.command(&["--execute", "--confirm", &plan.confirm]).spawn().unwrap();
    world.held("ship");
    write(&world.repo.join("tea"), "during\n");
    world.release("ship");
    running.ran().ok();

    assert_eq!(read(world.root.join("www/site")), format!("tea\nshop\n{}", "tea\n".repeat(5)));
    assert_eq!(read(world.root.join("www/files")), ".git\n.gitignore\nREADME.md\ndeploy\ntea\n");
    assert_eq!(read(world.root.join("www/login")), "before\n");
    assert_eq!(read(world.repo.join("tea")), "during\n");
    assert_eq!(world.git("worktree list").lines().count(), 1);
}

#[test]
fn nothing_ships_unless_the_commit_can_be_checked_out_as_planned() {
    let world = ready("true");
    let plan = Plan::of(&world, "tea");
    plan.rehearse().ok();
    write(&world.repo.join(".git/info/attributes"), "tea filter=loud\n");
    world.git("config filter.loud.smudge 'tr a-z A-Z'");
    plan.execute().exits(3).says("other bytes than the plan has: tea");
    world.git("config --unset filter.loud.smudge");
    plan.execute().ok();
    assert_eq!(plan.executions(), 1);

    write(&world.repo.join("deploy"), "");
    world.set("ship.dry_run_command", "./deploy");
    plan.rehearse().exits(3).says("does not have ./deploy");
}

#[test]
fn a_sparse_checkout_ships_whole_and_a_submodule_as_the_commit_records_it() {
    let world = ready(r#"cat lib/code docs/page > "$HOME/out/site""#);
    world.git_in(&world.root, "init -q lib");
    world.commit_in(&world.root.join("lib"), "code", "recorded\n");
    world.git("-c protocol.file.allow=always submodule -q add ../lib lib");
    world.commit("docs/page", "page\n");
    world.commit_in(&world.repo.join("lib"), "code", "newer\n");
    world.git("sparse-checkout set --skip-checks lib");
    let plan = Plan::of(&world, "main~..main --allow-foreign");
    plan.rehearse().ok();
    plan.execute().ok();
    assert_eq!(read(world.out("site")), "recorded\npage\n");

    world.git("submodule -q deinit -f lib");
    plan.rehearse().exits(3).says("git submodule update");
}

#[test]
fn a_checkout_stays_until_the_next_release_or_for_good_if_the_command_wrote_in_it() {
    let world = ready(r#"pwd > "$HOME/out/where"; test ! -e "$HOME/build" || touch app.tgz"#);
    let plan = Plan::of(&world, "tea");
    let last_checkout = || PathBuf::from(read(world.out("where")).trim_end());
    let release = || {
        plan.rehearse().ok();
        assert!(!last_checkout().parent().unwrap().exists());
        plan.execute().ok().says(last_checkout().to_str().unwrap());
        last_checkout()
    };
    let first = release();
    assert_eq!(read(first.join("tea")), "tea");
    write(&world.root.join("build"), "");
    let second = release();
    release();
    assert!(!first.exists() && second.join("app.tgz").exists());
    assert_eq!(std::fs::read_dir(second.parent().unwrap()).unwrap().count(), 1);
}
