//! `audit verify`, `checkpoint` and `recover`, against each way that a ledger can be harmed.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

/// Returns a world whose ledger may be harmed. One task has landed, and another waits for review.
fn harmed() -> World {
    let world = World::new();
    world.set_gate("echo fine");
    world.go("tea", "touch tea", &["--land"]).ok();
    world.go("pie", "touch pie", &[]).ok();
    world.expect_damage();
    world
}

fn segment(world: &World) -> PathBuf {
    world.home.join("ledger/000000000001.jsonl")
}

fn lines(world: &World) -> Vec<String> {
    read(segment(world)).split_inclusive('\n').map(str::to_owned).collect()
}

/// Runs `audit verify`, which must fail. Returns the code and the `seq` of the first problem.
fn fault(world: &World, flags: &[&str]) -> (String, u64) {
    let verified = world.lanelog(&["audit", "verify", "--json"]).args(flags).ran().exits(5).json();
    (
        text(&verified["problems"][0]["code"]).to_owned(),
        verified["problems"][0]["seq"].as_u64().unwrap(),
    )
}

fn seal(mut record: Value, seq: usize, prev: &Value) -> String {
    record["seq"] = seq.into();
    record["prev"] = prev.clone();
    record.as_object_mut().unwrap().shift_remove("hash");
    let body = record.to_string();
    let body = &body[..body.len() - 1];
    format!("{body},\"hash\":\"{}\"}}\n", blake3::hash(body.as_bytes()))
}

/// Returns the lines as a whole chain, with every `seq` and hash made anew.
fn chained(lines: &[impl AsRef<str>]) -> Vec<String> {
    let mut prev = json!("0".repeat(64));
    let link = |(seq, line): (usize, &str)| {
        let line = seal(serde_json::from_str(line).unwrap(), seq, &prev);
        prev = serde_json::from_str::<Value>(&line).unwrap()["hash"].take();
        line
    };
    (1..).zip(lines.iter().map(AsRef::as_ref)).map(link).collect()
}

/// Stores the lines as a forger would, with no HEAD to gainsay them.
fn rechain(world: &World, lines: &[String]) {
    write(&segment(world), &chained(lines).concat());
    fs::remove_file(world.home.join("ledger/HEAD")).unwrap();
}

fn rehashed(line: &str) -> String {
    let record: Value = serde_json::from_str(line).unwrap();
    seal(record.clone(), record["seq"].as_u64().unwrap() as usize, &record["prev"])
}

#[test]
fn each_kind_of_damage_has_its_own_diagnosis_and_recovery_keeps_all_that_it_can() {
    type Harm = fn(&mut Vec<String>);
    let cases: [(Harm, &str, u64, Option<u64>); 11] = [
        (|lines| lines[4] = lines[4].replacen("lead", "leae", 1), "changed_line", 5, Some(4)),
        (
            |lines| lines[4] = rehashed(&lines[4].replacen("lead", "driver", 1)),
            "broken_link",
            6,
            Some(4),
        ),
        (|lines| drop(lines.remove(4)), "dropped_line", 5, Some(4)),
        (|lines| lines.truncate(9), "cut_tail", 10, Some(9)),
        (|lines| lines.swap(4, 7), "swapped_lines", 5, None),
        (|lines| lines.insert(4, lines[3].clone()), "repeated_line", 5, None),
        (
            |lines| lines.insert(3, rehashed(&lines[3].replacen("lead", "driver", 1))),
            "repeated_line",
            5,
            None,
        ),
        (
            |lines| {
                let edited = lines[..5].concat().replace("agent-001", "agent-002");
                let fork = chained(&edited.lines().collect::<Vec<_>>()).split_off(3);
                lines.splice(3..3, fork);
            },
            "repeated_line",
            6,
            None,
        ),
        (|lines| lines.insert(4, "# a note\n".into()), "not_a_record", 5, None),
        (
            |lines| *lines = lines.iter().map(|line| line.replace('\n', "\r\n")).collect(),
            "crlf",
            1,
            None,
        ),
        (|lines| lines[0] = lines[0].replacen("lead", "leae", 1), "changed_line", 1, Some(0)),
    ];
    for (harm, code, seq, kept) in cases {
        let world = harmed();
        let mut lines = lines(&world);
        let records = lines.len() as u64;
        harm(&mut lines);
        write(&segment(&world), &lines.concat());
        assert_eq!(fault(&world, &[]), (code.to_owned(), seq));
        world.run(&["land", "enqueue", "pie"]).exits(5).says("audit recover");

        let rehearsal = world.json(&["audit", "recover", "--dry-run"]);
        assert_eq!(read(segment(&world)), lines.concat(), "{code}");
        let recovered = world.json(&["audit", "recover"]);
        let kept = kept.unwrap_or(records);
        for told in [&rehearsal, &recovered] {
            assert_eq!(told["kept"], json!(kept), "{code}");
            assert_eq!(told["lost"], json!(records - kept), "{code}");
        }
        assert_eq!(
            read(PathBuf::from(text(&recovered["saved_in"])).join("000000000001.jsonl")),
            lines.concat()
        );
        world.run(&["audit", "verify"]).ok().says("it was recovered at seq");
        world.run(&["audit", "recover"]).ok().says("nothing to recover");
        world.go("jam", "touch jam", &["--land"]).ok();
        assert_eq!(world.files_on("lanelog/pie").len(), 3, "{code}");
    }
}

#[test]
fn what_a_person_reads_of_damage_and_its_recovery() {
    let world = harmed();
    let mut lines = lines(&world);
    lines.remove(lines.len() - 3);
    write(&segment(&world), &lines.concat());
    let shown = [&["audit", "verify"][..], &["audit", "recover"], &["audit", "verify"]]
        .map(|args| world.transcript(&world.run(args)));
    let varying = regex_lite::Regex::new(r"damaged-[\w-]+|head \w+").unwrap();
    insta::assert_snapshot!("recovery", varying.replace_all(&shown.join("\n"), "[varies]"));
}

#[test]
fn a_missing_segment_is_named_and_a_newer_format_is_never_recovered() {
    let world = harmed();
    let lines = lines(&world);
    write(&segment(&world), &lines[..5].concat());
    write(&world.home.join("ledger/000000000009.jsonl"), &lines[8..].concat());
    assert_eq!(fault(&world, &[]), ("missing_segment".into(), 6));
    world.run(&["audit", "verify"]).says("000000000006.jsonl");
    fs::remove_file(world.home.join("ledger/000000000009.jsonl")).unwrap();

    let mut newer = lines[..5].concat() + &rehashed(&lines[5].replacen("\"v\":1", "\"v\":2", 1));
    write(&segment(&world), &newer);
    assert_eq!(fault(&world, &[]), ("newer_format".into(), 6));
    newer = newer.replacen('\n', "\r\n", 1);
    write(&segment(&world), &newer);
    world.run(&["audit", "recover"]).exits(5).says("upgrade lanelog");
    assert_eq!(read(segment(&world)), newer);
}

#[test]
fn a_chain_that_was_recomputed_or_cut_with_its_head_is_caught_by_anchors_and_checkpoints() {
    type Harm = fn(&mut Vec<String>);
    let cases: [(Harm, &str); 2] = [
        (|lines| lines[2] = lines[2].replace("on tea", "on gin"), "was rewritten"),
        (|lines| lines.truncate(1), "the chain ends before it"),
    ];
    for (harm, why) in cases {
        let world = harmed();
        write(
            &world.root.join("safe.json"),
            &world.run(&["audit", "checkpoint"]).ok().stdout.repeat(2),
        );
        let copy = ["--ledger", "../lanelog", "--checkpoint", "../safe.json"];
        world.lanelog(&["audit", "verify"]).args(copy).ran().ok().says("2 checkpoints");
        let mut lines = lines(&world);
        harm(&mut lines);
        rechain(&world, &lines);
        world.run(&["audit", "verify", "--ledger", "../lanelog"]).ok();
        world.run(&["audit", "verify"]).exits(5).says("a git note").says(why);
        world
            .lanelog(&["audit", "verify"])
            .args(copy)
            .ran()
            .exits(5)
            .says("the checkpoint")
            .says(why);

        world.run(&["audit", "recover"]).ok().says("--disown");
        assert_eq!(fault(&world, &[]).0, "anchor");
        assert_eq!(world.json(&["audit", "recover", "--disown"])["anchors_disowned"], 1);
        world.run(&["audit", "verify"]).ok().says("a person accepted");
        assert_eq!(fault(&world, &copy).0, "checkpoint");
    }
}

#[test]
fn a_ledger_that_was_renamed_or_deleted_does_not_pass_for_another() {
    let world = harmed();
    let mut lines = lines(&world);
    let id = world.json(&["audit", "checkpoint"])["ledger"].take();
    lines[0] = lines[0].replace(text(&id), "another");
    rechain(&world, &lines);
    world.run(&["audit", "verify"]).exits(5).says("names another ledger");
    world.git("update-ref -d refs/notes/lanelog");
    world.run(&["audit", "verify"]).ok().says("no anchor in a git note: 1 of 1");
    fs::remove_dir_all(world.home.join("ledger")).unwrap();
    assert_eq!(fault(&world, &[]).0, "missing_segment");
}

#[test]
fn a_gate_passed_line_added_by_hand_fails_the_audit_and_passes_no_gate() {
    for is_sealed in [false, true] {
        let world = World::new();
        world.expect_damage();
        world.go("tea", "touch tea", &["--gate", "false", "--fix", "0"]).exits(5);
        let mut lines = lines(&world);
        let failed = lines.iter().find(|line| line.contains("gate.finished")).unwrap();
        lines.push(failed.replace("\"verdict\":\"failed\"", "\"verdict\":\"passed\""));
        if is_sealed {
            rechain(&world, &lines)
        } else {
            write(&segment(&world), &lines.concat())
        }
        assert_eq!(
            fault(&world, &[]),
            (if is_sealed { "invariant" } else { "changed_line" }.into(), lines.len() as u64)
        );
        world.run(&["land", "run", "tea"]).exits(5);
        let runs = world.events("gate.started");
        assert_eq!(runs.iter().filter(|run| run["purpose"] != "target").count(), 2);
        assert_eq!(world.files_on("main").len(), 1);
    }
}

#[test]
fn evidence_that_has_changed_or_gone_is_named() {
    let world = harmed();
    let job = world.json(&["status", text(&world.events("job.ended")[0]["job"])]);
    let origin = world.json(&["blame", "main"])["origins"][0].take();
    for path in [
        &origin["brief_path"],
        &origin["jobs"][0]["brief_path"],
        &origin["landing"]["gate_log"],
        &job["receipt_path"],
    ] {
        let path = PathBuf::from(text(path));
        let good = read(&path);
        write(&path, "all tests passed");
        assert_eq!(fault(&world, &[]).0, "evidence_changed");
        fs::remove_file(&path).unwrap();
        world.run(&["audit", "verify"]).exits(5).says(&format!("{} is missing", path.display()));
        world.run(&["audit", "verify", "--no-evidence"]).ok();
        write(&path, &good);
    }
    world.run(&["audit", "verify"]).ok().says("1 anchor for 1 landing");
}

#[test]
fn a_snapshot_that_was_edited_with_its_checksum_is_caught() {
    use lanelog::projections::snapshot::Snapshot;
    let world = harmed();
    let mut snapshot = Snapshot::default();
    lanelog::events::ledger::Ledger::at(world.home.join("ledger"))
        .read(None, &mut |record, at| snapshot.apply(record, at))
        .unwrap();
    snapshot.save(&world.home.join("cache/snapshot")).unwrap();
    world.run(&["audit", "verify"]).ok().says("the snapshot");
    snapshot.state.board.landings.clear();
    snapshot.save(&world.home.join("cache/snapshot")).unwrap();
    assert_eq!(fault(&world, &[]).0, "snapshot");
}

#[test]
fn a_copied_ledger_needs_no_home_or_repository_and_an_empty_folder_is_none() {
    let world = harmed();
    world.command("cp").args(["-r", "../lanelog/ledger", "../copy"]).ran().ok();
    let verify = |args: &[&str]| {
        world.lanelog(&["audit", "verify"]).args(args).env_clear().current_dir(&world.root).ran()
    };
    verify(&["--ledger", "copy"]).ok().says("every invariant");
    verify(&["--ledger", "shop"]).exits(2).says("holds no ledger");
    write(&world.root.join("empty"), "");
    verify(&["--ledger", "copy", "--checkpoint", "empty"]).exits(2).says("is no checkpoint");
}
