//! The `diff` command.

use std::io::{self, IsTerminal, Write};

use crate::cli::open;
use crate::cli::ui::output::Output;
use crate::cli::ui::page::plain;
use crate::cli::ui::views::{Changes, patch_line};
use crate::effects::diff;
use crate::effects::lanes::validate;
use crate::error::{Exit, Result};
use crate::platform::git::Patch;
use crate::runtime::{Caller, resolve};

/// Show what a task or job changed, uncommitted edits included
///
/// If the task has a lane, each file is marked as in or out of it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog diff coupon")]
pub struct Args {
    /// A task, desk or job
    name: String,
    /// List the files, without the patch
    #[arg(long)]
    stat: bool,
}

pub fn diff(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let ctx = open(caller)?;
    let thing = resolve::task_or_job(&ctx, &args.name)?;
    let patch = diff::patch(&ctx, &thing, &std::env::temp_dir())?;
    let findings = validate::paths_if_open(&ctx, &thing)?;
    let changes = Changes::from(patch.files()?).marked(findings.as_ref());
    out.item(&changes)?;
    if !out.json && !args.stat && !changes.files.is_empty() {
        out.page(&plain("").into())?;
        print_patch(&patch, out)?;
    }
    Ok(Exit::Ok)
}

/// Prints the patch. A pipe gets the exact bytes, so that the patch applies. A terminal gets it in
/// colour, with control characters spelled out.
fn print_patch(patch: &Patch, out: &mut Output) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = if stdout.is_terminal() {
        patch.write_to(&mut Painter::default())?
    } else {
        patch.write_to(&mut stdout)?
    };
    out.check(written.and_then(|()| stdout.flush()))
}

/// Prints a patch to stdout in colour, line by line.
#[derive(Default)]
struct Painter {
    unfinished_line: Vec<u8>,
}

impl Write for Painter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(part);
            let Some(line) = self.unfinished_line.strip_suffix(b"\n").map(String::from_utf8_lossy)
            else {
                continue;
            };
            writeln!(anstream::stdout(), "{}", patch_line(&line).render())?;
            self.unfinished_line.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
