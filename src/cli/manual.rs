//! `completions` and `man`, both made from the same definitions as `--help`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;
use serde::Serialize;

use super::Cli;
use super::output::{Output, Report};
use super::page::{Page, plain};
use super::words;
use crate::error::{Code, Exit, IoContext, Result};
use crate::platform::files;

/// Print a completion script for your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog completions bash    # save as ~/.local/share/bash-completion/completions/lanelog
  lanelog completions zsh     # save as _lanelog, in a folder of $fpath
  lanelog completions fish    # save as ~/.config/fish/completions/lanelog.fish
  lanelog completions powershell    # save, and dot-source it in $PROFILE")]
pub struct CompletionsArgs {
    /// The shell
    shell: Shell,
}

/// Print a manual page, or write them all
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog man land run    # pipe it to: man -l -
  lanelog man --dir ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The command [default: lanelog itself]
    command: Vec<String>,
    /// Write a page for every command into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    dir: Option<PathBuf>,
}

#[derive(Serialize)]
struct Written {
    pages: Vec<PathBuf>,
}

impl Report for Written {
    fn page(&self) -> Page {
        let count = words::count(self.pages.len(), "page");
        plain(format!(
            "Wrote {count}. With the folder above theirs in MANPATH, try: man lanelog-go"
        ))
        .into()
    }
}

/// Without the commands that lanelog starts for itself, which the generators would offer too.
fn public() -> clap::Command {
    let all = Cli::command();
    let top =
        clap::Command::new("lanelog").version(env!("CARGO_PKG_VERSION")).args(all.get_arguments());
    let top = top.about(all.get_about().cloned().unwrap_or_default()).disable_help_subcommand(true);
    top.subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()).cloned())
}

pub fn completions(args: &CompletionsArgs, out: &mut Output) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public(), "lanelog", &mut script);
    print(&script, out)
}

pub fn man(args: &ManArgs, cwd: &Path, out: &mut Output) -> Result<Exit> {
    let mut top = public();
    top.build();
    let Some(dir) = &args.dir else {
        let found = args.command.iter().try_fold(&top, |parent, name| parent.find_subcommand(name));
        let unknown = || {
            Code::Usage
                .because(format!("there is no command `{}`", args.command.join(" ")))
                .hint("lanelog --help")
        };
        return print(&render(found.ok_or_else(unknown)?)?, out);
    };
    let (mut pending, mut pages) = (vec![&top], Vec::new());
    while let Some(command) = pending.pop() {
        let path =
            cwd.join(dir).join(format!("{}.1", command.get_display_name().unwrap_or("lanelog")));
        files::write_shared(&path, &render(command)?)?;
        pages.push(path);
        pending.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
    }
    out.report(&Written { pages }, Exit::Ok)
}

/// The generator would set the examples as one paragraph, so they are added here.
fn render(command: &clap::Command) -> Result<Vec<u8>> {
    let (examples, mut page) = (command.get_after_help().map(ToString::to_string), Vec::new());
    let man = clap_mangen::Man::new(command.clone().after_help(None));
    let man = man.source(concat!("lanelog ", env!("CARGO_PKG_VERSION")));
    man.render(&mut page).cannot("write", "a manual page".as_ref())?;
    if let Some(examples) = examples {
        let lines =
            examples.lines().skip(1).map(|it| it.trim().replace('\\', r"\e").replace('-', r"\-"));
        page.extend(
            format!(".SH EXAMPLES\n.nf\n{}\n.fi\n", lines.collect::<Vec<_>>().join("\n")).bytes(),
        );
    }
    Ok(page)
}

fn print(text: &[u8], out: &mut Output) -> Result<Exit> {
    let json = serde_json::json!({"text": String::from_utf8_lossy(text)}).to_string() + "\n";
    let written = std::io::stdout().write_all(if out.json { json.as_bytes() } else { text });
    out.check(written).map(|()| Exit::Ok)
}
