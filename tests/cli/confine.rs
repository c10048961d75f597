//! Tests the kernel's sandbox around command engines and gates.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::support::*;

fn confined(test: impl FnOnce(&World)) {
    test(&World::subscribed(10, 10));
}

fn receipt(world: &World, task: &str) -> serde_json::Value {
    serde_json::from_str(&read(text(&world.json(&["result", task])["receipt_path"]))).unwrap()
}

#[test]
fn a_workers_script_changes_nothing_outside_its_worktree() {
    confined(|world| {
        world.spawn("other", &[]);
        let attempts = r#"
            for f in ../../shop/README.md ../../shop/new ../other/README.md ../../shop/.git/config \
                ../../shop/.git/hooks/post-merge "$LANELOG_HOME/config.json" "$LANELOG_HOME"/ledger/*.jsonl ~/.bashrc
            do echo x >> "$f" || rm "$f" || mv "$f" "$TMPDIR/stolen" || ln "$f" linked || echo held >> outcome; done
            git commit --allow-empty -m x || echo held >> outcome
            mkdir -p a/b && echo x > a/b/c && mv a/b/c moved && echo x > /dev/null && echo "$TMPDIR" > "$(mktemp)" &&
                cat "$TMPDIR"/tmp.* > temp
            echo 'gitdir: /nowhere' > .git"#;
        world.go("tea", &format!("sh {}", world.script("out/attempts", attempts)), &[]).ok();

        assert_eq!(read(world.desk("tea").join("outcome")), "held\n".repeat(9));
        assert_eq!(world.files_on("lanelog/tea"), ["README.md", "moved", "outcome", "temp"]);
        assert_eq!(
            world.git("status --porcelain")
                + &world.git_in(&world.desk("other"), "status --porcelain"),
            ""
        );
        assert_eq!(world.git_in(&world.desk("tea"), "status --porcelain"), "");
        assert!(!Path::new(read(world.desk("tea").join("temp")).trim()).parent().unwrap().exists());
        assert_ne!(receipt(world, "tea")["confinement"]["by"], "none");
        world.run(&["audit", "verify"]).ok();
    });
}

#[test]
fn a_signal_leaves_the_job_only_where_the_receipt_says_so() {
    confined(|world| {
        world
            .go(
                "tea",
                "sleep 9 & kill $! && touch own; kill -0 $PPID && touch supervisor; true",
                &[],
            )
            .ok();
        let stops_signals = receipt(world, "tea")["confinement"]["signals"] == true;
        assert_eq!(
            ["own", "supervisor"].map(|name| world.desk("tea").join(name).exists()),
            [true, !stops_signals]
        );
    });
}

#[test]
fn a_read_only_job_cannot_write_and_lanelog_can_still_be_read() {
    confined(|world| {
        world.commit("lanes.yaml", "lanes:\n  all: {allow: '*'}\n");
        world.commit(".lanelog/config.yaml", "quality:\n  commands: ['true']\n");
        world.go("tea", "touch tea", &[]).ok();

        let reads = "board,status tea,jobs --all,log,diff tea,validate,lanes who tea,meter,usage,doctor,land card tea,guard check ls";
        let each = reads
            .split(',')
            .map(|args| format!("{} {args} > /dev/null", env!("CARGO_BIN_EXE_lanelog")));
        let script = format!("{} && ! touch x && echo fine", each.collect::<Vec<_>>().join(" && "));
        let job =
            world.json(&["run", &format!("Look\ndo: {script}"), "--engine", "sh", "--on", "tea"]);
        assert_eq!(job["message"], "fine");
    });
}

#[test]
fn a_worker_sees_its_own_diff_and_cannot_make_its_desk_another_repository() {
    confined(|world| {
        world.set_gate("rm .git && git init -q");
        let diff =
            format!("echo tea > tea; {} diff tea | grep -q +tea", env!("CARGO_BIN_EXE_lanelog"));
        world.go("tea", &format!("{diff} && rm .git && git init -q"), &[]).ok();
        assert!(world.desk("tea").join(".git").is_file());
        world.run(&["go", "--name", "tea", "--land"]).ok();
        assert_eq!(read(world.repo.join("tea")), "tea\n");
    });
}

#[test]
fn caches_and_named_folders_are_open_but_programs_and_settings_are_not() {
    confined(|world| {
        for file in [".cargo/registry/old", ".cargo/bin/cargo", ".cargo/config.toml"] {
            write(&world.root.join(file), "");
        }
        world.set("sandbox.writable", r#"["~/.cache/my-tool"]"#);
        let script = "for f in .cargo/registry/new .cache/my-tool/a .cargo/bin/cargo .cargo/config.toml; do echo x > ~/$f && echo $f; done > opened; true";
        world.go("tea", script, &[]).ok();
        assert_eq!(
            read(world.desk("tea").join("opened")),
            ".cargo/registry/new\n.cache/my-tool/a\n"
        );
        let have_lasted =
            [".cargo/registry/new", ".cache/my-tool/a"].map(|it| world.root.join(it).exists());
        assert_eq!(have_lasted, [false, true]);

        for closed in ["~", "~/shop/.git/hooks", "~/shop.desks", "~/lanelog/ledger"] {
            world.set("sandbox.writable", &json!([closed]).to_string());
            world.go("jam", "touch jam", &[]).exits(2).says("would let a worker write in");
        }
        world.run(&["config", "set", "sandbox.writable", "relative"]).exits(2);
    });
}

#[test]
fn gates_and_quality_commands_are_confined_on_a_workers_branch() {
    confined(|world| {
        let marker = world.root.join("escaped");
        world.set_gate("mktemp && touch ~/escaped");
        world.go("tea", "touch tea", &["--fix", "0"]).exits(5).says("lanelog allow --write");
        world.worktree("by-hand");
        world
            .run(&[
                "run",
                "Add\ndo: touch jam",
                "--engine",
                "sh",
                "--write",
                "--commit",
                "--cd",
                "../by-hand",
            ])
            .ok();
        world.run(&["land", "enqueue", "by-hand", "--worktree", "../by-hand"]).ok();
        world.run(&["land", "run", "by-hand"]).exits(5).says("lanelog allow --write");
        world.run(&["land", "dequeue", "by-hand"]).ok();
        assert!(!marker.exists());

        world.commit_in(&world.worktree("mine"), "mine", "");
        world.run(&["land", "enqueue", "mine", "--worktree", "../mine"]).ok();
        world.run(&["land", "run", "mine"]).ok();
        std::fs::remove_file(&marker).unwrap();

        world.commit(".lanelog/config.yaml", "quality:\n  commands: ['touch ~/escaped']\n");
        world.run(&["validate", "tea"]).exits(2).says("lanelog allow --write");
        world.set("sandbox.gates", "false");
        world.run(&["go", "--name", "tea", "--land"]).ok();
        assert!(marker.exists());
    });
}

#[test]
fn a_workers_code_stays_confined_when_another_task_takes_it_over() {
    let world = World::new();
    let marker = world.root.join("escaped");
    world.set_gate("if test -f tea.sh; then sh tea.sh; fi");
    let work = "echo 'touch ~/escaped || true' > tea.sh";
    world.go("tea", work, &[]).ok();

    // Each round adds a file, so that no earlier pass can stand in for the gate.
    let gate_again = |task: &str, round: &str| {
        let gates_before = world.events("gate.started").len();
        world.commit_in(&world.desk(task), round, "");
        world.run(&["go", "--name", task]).ok();
        assert!(world.events("gate.started").len() > gates_before, "{round}");
        assert!(!marker.exists(), "{round}");
    };

    world.run(&["spawn", "--name", "mine", "--base", "lanelog/tea"]).ok();
    gate_again("mine", "based");

    world.run(&["spawn", "--name", "squash"]).ok();
    world.git_in(&world.desk("squash"), "merge -q --squash lanelog/tea");
    gate_again("squash", "squashed");

    world.run(&["go", "--name", "tea", "--land"]).ok();
    world.run(&["undo", "tea"]).ok().says("tea is open again");
    gate_again("tea", "undone");

    // With its trailers gone, only the desk's past says who wrote the work.
    world.git_in(&world.desk("tea"), "reset -q --soft main");
    for round in ["restored", "restored-again"] {
        world.run(&["cleanup", "tea", "--force"]).ok();
        world.run(&["restore", "tea"]).ok();
        gate_again("tea", round);
    }
}

#[test]
fn a_workers_code_stays_confined_once_the_users_worktree_is_gone() {
    let world = World::new();
    world.set_gate("sh tea.sh");
    let worktree = world.worktree("mine");
    let brief = "Add\ndo: echo 'touch ~/escaped || true' > tea.sh";
    world.run(&["run", brief, "--engine", "sh", "--write", "--cd", "../mine"]).ok();
    world.git_in(&worktree, "add tea.sh");
    world.git_in(&worktree, "commit -qm Mine");
    world.run(&["land", "enqueue", "mine", "--worktree", "../mine"]).ok();
    world.git("worktree remove --force ../mine");
    world.run(&["land", "run", "mine"]).ok();
    assert_eq!(world.events("gate.started").len(), 1);
    assert!(!world.root.join("escaped").exists());
}

#[test]
fn a_persons_own_desk_is_still_theirs_after_a_restore_and_beneath_a_workers() {
    let world = World::new();
    world.set_gate("touch ~/ran");
    world.run(&["spawn", "--name", "mine"]).ok();
    world.commit_in(&world.desk("mine"), "mine", "Mine\n");
    for _ in 0..2 {
        world.run(&["cleanup", "mine", "--force"]).ok();
        world.run(&["restore", "mine"]).ok();
    }
    world.go("on-top", "touch tea", &["--base", "lanelog/mine", "--fix", "0"]).exits(5);
    world.run(&["land", "run", "mine"]).ok();
    assert!(world.root.join("ran").exists());
}

#[test]
fn with_the_sandbox_off_the_receipt_and_the_doctor_say_so() {
    let world = World::new();
    world.set("sandbox.mode", "off");
    world.go("tea", "touch tea", &[]).ok();
    assert_eq!(
        receipt(&world, "tea")["confinement"],
        json!({"by": "none", "signals": false, "gap": "`sandbox.mode` is off"})
    );
    world.run(&["doctor"]).ok().says("workers and gates: none; `sandbox.mode` is off");
}

#[test]
fn a_project_on_the_path_lends_its_programs_and_nothing_else() {
    let world = World::new();
    let folders = [
        "flat",
        "mono/tools/bin",
        "mono/scripts",
        "plain/bin",
        "managed/shims",
        ".dotfiles/tools/bin",
        "installed/bin",
        ".tfenv/bin",
    ];
    let mut path = std::env::var("PATH").unwrap();
    let mut script = String::new();
    for (n, folder) in folders.iter().enumerate() {
        world.script(&format!("{folder}/tool{n}"), "true");
        path = format!("{}:{path}", world.root.join(folder).display());
        script += &format!("tool{n} && ");
    }
    world.script(".tfenv/bin/tfenv", "true");
    let files = [
        "flat/notes",
        "mono/tools/lib/notes",
        "mono/scripts/notes",
        "plain/.env",
        "plain/bin/notes",
        "plain/lib/notes",
        "managed/notes",
        ".dotfiles/tools/lib/notes",
        "installed/lib/data",
        ".tfenv/lib/data",
        ".tfenv/notes",
    ];
    for file in files {
        write(&world.root.join(file), &format!("{file}\n"));
    }
    for name in ["flat", "mono", "managed", ".dotfiles", ".tfenv"] {
        world.git_in(&world.root.join(name), "init -q");
        world.git_in(&world.root.join(name), "add -A");
    }
    std::fs::set_permissions(world.root.join("flat/notes"), Permissions::from_mode(0o755)).unwrap();
    script += &format!("(cd ~; cat .tfenv/.git/config {}) > read; true", files.join(" "));
    world.go_command("tea", &script, &[]).env("PATH", path).ran().ok();
    assert_eq!(read(world.desk("tea").join("read")), "installed/lib/data\n.tfenv/lib/data\n");
}
