//! The `completions` command.

use std::io::Write;

use clap_complete::Shell;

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
    print(&script, out)
}

pub(super) fn print(text: &[u8], out: &mut Output) -> Result<Exit> {
    let json = serde_json::json!({"text": String::from_utf8_lossy(text)}).to_string() + "\n";
    let written = std::io::stdout().write_all(if out.json { json.as_bytes() } else { text });
    out.check(written).map(|()| Exit::Ok)
}
