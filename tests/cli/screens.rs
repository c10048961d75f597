//! What people read, word for word.

use insta::assert_snapshot;

use crate::support::*;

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
