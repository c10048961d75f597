//! The `completions` command.

use clap_complete::Shell;

use super::help::print_text;
use crate::cli::ui::output::Output;
use crate::error::{Exit, Result};

/// Print a completion script for your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog completions bash    # save as ~/.local/share/bash-completion/completions/lanelog
  lanelog completions zsh     # save as _lanelog, in a folder of $fpath
  lanelog completions fish    # save as ~/.config/fish/completions/lanelog.fish
  lanelog completions powershell    # save, and dot-source it in $PROFILE")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn completions(args: &Args, mut top: clap::Command, out: &mut Output) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut top, "lanelog", &mut script);
    print_text(&String::from_utf8_lossy(&script), out)
}
