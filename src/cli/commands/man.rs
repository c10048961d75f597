//! The `man` command.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::help::{find_command, print_text};
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::words;
use crate::error::{Exit, IoContext, Result};
use crate::platform::files;

/// Print a manual page, or write them all
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lanelog man land run    # pipe it to: man -l -
  lanelog man --dir ~/.local/share/man/man1")]
pub struct Args {
    /// The command [default: lanelog itself]
    command: Vec<String>,
    /// Write a page for every command into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    dir: Option<PathBuf>,
}

#[derive(Serialize)]
struct WrittenPages {
    pages: Vec<PathBuf>,
}

impl Report for WrittenPages {
    fn page(&self) -> Page {
        let count = words::count(self.pages.len(), "page");
        plain(format!(
            "Wrote {count}. With the folder above theirs in MANPATH, try: man lanelog-go"
        ))
        .into()
    }
}

pub fn man(args: &Args, mut top: clap::Command, cwd: &Path, out: &mut Output) -> Result<Exit> {
    top.build();
    let Some(dir) = &args.dir else {
        let command = find_command(&top, &args.command)?;
        return print_text(&render(command)?, out);
    };
    let mut pending = vec![&top];
    let mut pages = Vec::new();
    while let Some(command) = pending.pop() {
        let name = command.get_display_name().unwrap_or("lanelog");
        let path = cwd.join(dir).join(format!("{name}.1"));
        files::write_shared(&path, render(command)?.as_bytes())?;
        pages.push(path);
        pending.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
    }
    out.report(&WrittenPages { pages }, Exit::Ok)
}

/// Returns a command's manual page, in roff.
fn render(command: &clap::Command) -> Result<String> {
    let mut roff = Vec::new();
    clap_mangen::Man::new(command.clone().after_help(None))
        .source(concat!("lanelog ", env!("CARGO_PKG_VERSION")))
        .render(&mut roff)
        .cannot("write", "a manual page".as_ref())?;
    let mut page = String::from_utf8_lossy(&roff).into_owned();

    // The generator would run the examples together as one paragraph, so they are added here.
    if let Some(examples) = command.get_after_help() {
        page.push_str(".SH EXAMPLES\n.nf\n");
        for example in examples.to_string().lines().skip(1) {
            page.push_str(&example.trim().replace('\\', r"\e").replace('-', r"\-"));
            page.push('\n');
        }
        page.push_str(".fi\n");
    }
    Ok(page)
}
