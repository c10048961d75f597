//! A home that the first release left in mid-work. `tests/formats/1/make-home` made it.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1");
/// The ledger holds absolute paths, so the home opens only where it was made.
const FOLDER: &str = "lanelog-format-1";

/// Runs `test` on a fresh copy of the stored home. Tests take turns, since there is only one place for it.
fn with_stored_home(test: fn(&World)) {
    let lock = File::create(format!("/tmp/{FOLDER}.lock")).unwrap();
    lock.lock().unwrap();
    let place = Path::new("/tmp").join(FOLDER);
    if place.exists() {
        fs::remove_dir_all(place).unwrap();
    }
    let world = World::inside(
        tempfile::Builder::new().prefix(FOLDER).rand_bytes(0).tempdir_in("/tmp").unwrap(),
    );
    let archive = format!("{FORMAT_1}/home.tar.gz");
    world
        .command("tar")
        .args(["--no-same-owner", "-xzf", &archive])
        .current_dir(&world.root)
        .ran()
        .ok();
    test(&world);
}

/// Lists where `now` lacks something that `then` said. New fields are allowed, and so is rewording.
fn differences(path: &str, then: &Value, now: &Value, found: &mut Vec<String>) {
    // A request becomes too old to start by itself as the fixture ages.
    const MAY_CHANGE: [&str; 2] = ["text", "held"];
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, value) in then {
                match now.get(key) {
                    None => found.push(format!("{path}/{key} is gone")),
                    Some(Value::String(_)) if MAY_CHANGE.contains(&key.as_str()) => {}
                    Some(new) => differences(&format!("{path}/{key}"), value, new, found),
                }
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (place, (old, new)) in then.iter().zip(now).enumerate() {
                differences(&format!("{path}/{place}"), old, new, found);
            }
        }
        _ if then == now => {}
        _ => found.push(format!("{path} was {then}, and is {now}")),
    }
}

/// Leaves out the kinds of item that the first release did not have, as the changelog tells scripts to.
fn keep_only_holds(inbox: &mut Value) {
    let items = inbox["items"].as_array_mut().unwrap();
    items.retain(|item| ["question", "approval", "collect"].contains(&text(&item["kind"])));
    let count = items.len();
    inbox["open"] = count.into();
    inbox["shown"] = count.into();
    inbox["hidden"] = 0.into();
}

#[test]
fn the_stored_home_gives_the_answers_that_its_own_release_gave() {
    with_stored_home(|world| {
        // The answers were given when the batons were new.
        world.set("lanes.stale_after_s", "3000000000");
        let answers: Vec<_> = fs::read_dir(format!("{FORMAT_1}/answers")).unwrap().collect();
        assert_eq!(answers.len(), 16);
        let mut found = Vec::new();
        for answer in answers {
            let path = answer.unwrap().path();
            let question = path.file_stem().unwrap().to_str().unwrap();
            let args: Vec<&str> = question.split('_').chain(["--json"]).collect();
            let then: Value = serde_json::from_str(&read(&path)).unwrap();
            let mut now = world.run(&args).json();
            match question {
                "inbox" => keep_only_holds(&mut now),
                "board" => keep_only_holds(&mut now["inbox"]),
                _ => {}
            }
            differences(question, &then, &now, &mut found);
        }
        assert!(found.is_empty(), "{found:#?}");
    });
}

#[test]
fn each_piece_of_work_in_the_stored_home_is_carried_to_its_end() {
    with_stored_home(|world| {
        let dry_run = world.run(&["ship", "run", "--manifest", "../release.json"]).ok().stdout;
        let confirmation =
            dry_run.split("--confirm ").nth(1).unwrap().split_whitespace().next().unwrap();
        world
            .run(&[
                "ship",
                "run",
                "--manifest",
                "../release.json",
                "--execute",
                "--confirm",
                confirmation,
            ])
            .ok();
        assert_eq!(read(world.root.join("shipped.json")), read(world.root.join("release.json")));

        world.run(&["cleanup", "by-hand"]).ok();
        let waiting = world.run(&["wip", "next"]).ok();
        waiting.says("spawn --name waiting");

        world.run(&["land", "run"]).ok();
        world.run(&["go", "--name", "red", "Mend it\ndo: rm broken", "--land"]).ok();
        world.run(&["plan", "run", "../plan.yaml", "--land"]).ok();
        world.run(&["compare", "contest", "--pick", "other"]).ok();

        world.run(&["restore", "saved"]).ok();
        assert_eq!(read(world.desk("saved").join("draft")), "not committed\n");
        world.git_in(&world.desk("saved"), "add draft");
        world.git_in(&world.desk("saved"), "commit -q -m 'Finish the draft'");
        world.run(&["go", "--name", "saved", "--land"]).ok();

        world.run(&["inbox", "answer", "question:H1", "--grant", "Refund them"]).ok();
        assert_eq!(world.json(&["inbox"])["items"], json!([]));

        let landed =
            ["README.md", "contest", "draft", "lower", "queued", "red", "released", "upper"];
        assert_eq!(world.files_on("main"), landed);
        assert!(world.events("task.landed").iter().all(|landing| landing["proof"] == "gated"));
    });
}
