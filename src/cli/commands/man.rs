//! The `man` command.

use std::path::Path;
use std::path::PathBuf;

use serde::Serialize;

use super::completions::print;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::words;
use crate::error::{Code, Exit, IoContext, Result};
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

pub fn man(args: &Args, mut top: clap::Command, cwd: &Path, out: &mut Output) -> Result<Exit> {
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
