//! Help, completions, manual pages, and hints for words that other tools have.

use clap::CommandFactory;
use lanelog::cli::Cli;

use crate::support::{Runs, World, read, write};

/// Returns the names in a help page's lists of commands.
fn listed_commands(help: &str) -> Vec<&str> {
    let rows = help.lines().filter_map(|line| line.strip_prefix("  "));
    let first_words = rows.filter_map(|row| row.split(' ').next());
    first_words.filter(|word| word.starts_with(char::is_lowercase) && *word != "lanelog").collect()
}

#[test]
fn the_first_help_page_shows_a_few_commands_in_plain_words() {
    let world = World::new();
    let help = world.run(&["--help"]).ok().says("lanelog help --all").stdout;
    assert_eq!(world.run(&["help"]).ok().stdout, help);
    assert!(help.lines().all(|line| line.len() <= 80), "{help}");

    let commands = listed_commands(&help);
    assert!(commands.contains(&"go") && commands.len() <= 16, "{commands:?}");
    for command in commands {
        world.run(&["help", command]).ok();
    }
    for word in ["baton", "seat", "driver", "custody", "pump"] {
        assert!(!help.contains(word), "{word}");
    }
}

#[test]
fn help_all_shows_every_public_command_once() {
    let help = World::new().run(&["help", "--all"]).ok().stdout;
    let mut listed = listed_commands(&help);
    listed.sort_unstable();

    let top = Cli::command();
    let public = top.get_subcommands().filter(|it| !it.is_hide_set());
    let mut expected: Vec<&str> = public.map(clap::Command::get_name).collect();
    expected.sort_unstable();
    assert_eq!(listed, expected);
}

#[test]
fn help_for_a_command_is_its_own_help_page() {
    let world = World::new();
    let own = world.run(&["land", "run", "--help"]).ok().stdout;
    assert_eq!(world.run(&["help", "land", "run"]).ok().stdout, own);
    world.run(&["help", "land", "fly"]).exits(2).says("there is no command `land fly`");
    world.lanelog(&["help", "go"]).env("LANELOG_JOB", "any").ran().ok().says("--gate");
}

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
