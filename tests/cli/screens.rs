//! What people read, word for word.

use insta::assert_snapshot;
use nix::sys::signal::Signal;

use crate::support::*;

/// Fails if `text` has one of the words that only those who coordinate agents need to learn.
#[track_caller]
pub fn assert_plain_words(text: &str) {
    let specialist = regex_lite::Regex::new(r"(?i)\b(baton|seat|driver|custody|pump)").unwrap();
    assert!(!specialist.is_match(text), "{text}");
}

#[test]
fn a_task_from_review_to_landed() {
    let world = World::new();
    let show = |args: &[&str]| world.transcript(&world.run(args));
    let review = world
        .go_command("tea", "echo green > tea.txt; echo Added tea.", &["--gate", "test -f tea.txt"])
        .ran();
    assert_snapshot!("review", world.transcript(&review));
    assert_snapshot!("card", show(&["land", "card", "tea"]));
    assert_snapshot!("result", show(&["result", "tea"]));
    let red = world
        .go_command("pie", "touch pie", &["--gate", "sh -c 'echo no crust; exit 1'", "--fix", "0"])
        .ran();
    assert_snapshot!("gate_failed", world.transcript(&red));
    assert_snapshot!("landed", show(&["go", "--name", "tea", "--land"]));
    assert_snapshot!("board", show(&["board"]));
    assert_snapshot!("error", show(&["status", "cake"]));
}

#[test]
fn help_and_version() {
    let world = World::new();
    assert_snapshot!("help", world.transcript(&world.run(&["--help"])));
    assert_eq!(
        world.run(&["--version"]).ok().stdout,
        format!("lanelog {} ({})\n", env!("CARGO_PKG_VERSION"), env!("LANELOG_COMMIT"))
    );
}

/// The commands that `go`, `top` and `inbox` lead a newcomer to.
const EVERYDAY: [&str; 13] = [
    "go",
    "top",
    "inbox",
    "inbox answer",
    "status",
    "wait",
    "why",
    "diff",
    "logs",
    "stop",
    "cleanup",
    "board",
    "land run",
];

#[test]
fn everyday_help_uses_no_specialist_word() {
    let world = World::new();
    for command in EVERYDAY {
        let args: Vec<&str> = command.split(' ').chain(["--help"]).collect();
        let help = world.run(&args).ok().stdout;
        // The flag `--seat` is described on its own line and the next.
        let seat_flag = regex_lite::Regex::new(r"--seat <SEAT>\s+.*").unwrap();
        assert_plain_words(&seat_flag.replace(&help, ""));
    }
}

#[test]
fn everyday_output_uses_no_specialist_word() {
    let world = World::new();
    // A lane with an owner gives its tasks a seat, and with no patience every task is stale.
    world.commit("lanes.yaml", "unowned: allow\nlanes:\n  drinks: {allow: [tea], owner: senior}\n");
    world.commit(".lanelog/capabilities/SR1.json", r#"{"seat": "SR1", "role": "senior"}"#);
    world.set("lanes.stale_after_s", "0");
    world.set_gate("! test -f pie");
    let check = |ran: Ran| assert_plain_words(&format!("{}{}", ran.stdout, ran.stderr));
    let run = |line: &str| world.run(&line.split(' ').collect::<Vec<_>>());
    let go = |name, script, flags| world.go_command(name, script, flags).ran();

    check(go("tea", "touch tea", &["--lane", "drinks"]).ok().says("capability card SR1"));
    check(go("pie", "touch pie", &["--fix", "0"]).exits(5));
    check(go("bun", "touch bun", &["--bg", "--land"]).ok());
    check(run("wait bun").ok());
    check(go("slow", "hold slow", &["--bg"]).ok());
    world.held("slow");
    check(run("stop slow").ok());

    // The process that runs this task dies while the worker is busy.
    check(go("lost", "hold lost; touch lost", &["--bg"]).ok());
    world.held("lost");
    let handed_over = world.events("driver.handed_over").pop().unwrap();
    signal(handed_over["process"]["pid"].as_u64().unwrap(), Signal::SIGKILL);
    world.release("lost");
    eventually("the task to be lost", || world.json(&["status", "lost"])["outcome"] == "lost");

    for line in ["status", "inbox", "inbox answer tea:H1 --grant Yes", "board", "board --all"] {
        check(run(line));
    }
    for task in ["tea", "pie", "bun", "slow", "lost"] {
        for command in ["status", "diff", "logs", "land run", "cleanup", "cleanup --force", "why"] {
            check(run(&format!("{command} {task}")));
        }
    }
    run("why tea").says("Landed by you");
}
