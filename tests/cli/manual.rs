//! Completions, manual pages, and hints for words that other tools have.

use crate::support::{Runs, World, read, write};

#[test]
fn each_shell_gets_the_public_commands_and_bash_completes_a_flag() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = world.run(&["completions", shell]).ok().says("wait-for-reset").stdout;
        assert!(!script.contains("demo-engine"), "{shell}");
        write(&world.root.join(shell), &script);
    }
    let complete = ". ~/bash; COMP_WORDS=(lanelog land run --dry); COMP_CWORD=3; _lanelog lanelog --dry run; echo $COMPREPLY";
    assert_eq!(world.command("bash").args(["-c", complete]).ran().ok().stdout, "--dry-run\n");
}

#[test]
fn every_command_has_a_manual_page_with_its_examples() {
    let world = World::new();
    let page = world.run(&["man", "land", "run"]).ok().says(".SH EXAMPLES").stdout;
    world.run(&["man", "--dir", "../man1"]).ok();
    assert_eq!(read(world.root.join("man1/lanelog-land-run.1")), page);
    assert!(read(world.root.join("man1/lanelog.1")).contains(r"lanelog\-go(1)"));
    world.run(&["man", "supervise"]).exits(2).says("there is no command");
}

#[test]
fn a_peers_word_leads_to_ours_and_its_renamed_folder_still_holds() {
    let world = World::new();
    world.run(&["install-gate"]).exits(2).says("hint: lanelog check --write-workflow");
    world.run(&["board", "--show"]).exits(2).says("hint: lanelog board github --show");
    world.commit(".agents/config.yaml", "lanes:\n  api: {allow: [api/]}\n");
    world.lanelog(&["lanes", "list"]).env("LANEKEEPER_HOME", ".agents").ran().ok().says("api/");
}
