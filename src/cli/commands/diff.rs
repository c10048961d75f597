//! The `diff` command.

use std::io;
use std::io::IsTerminal;
use std::io::Write;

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
    let thing = resolve::thing(&ctx, &args.name)?;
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

/// A pipe gets the exact bytes, so that the patch applies. A terminal gets them defused.
fn print_patch(patch: &Patch, out: &mut Output) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = match stdout.is_terminal() {
        true => patch.write_to(&mut Painter(Vec::new()))?,
        false => patch.write_to(&mut stdout)?,
    };
    out.check(written.and_then(|()| stdout.flush()))
}

/// Colours a patch line by line. Holds what has come of the current line.
struct Painter(Vec<u8>);

impl Write for Painter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0.extend(part);
            let Some(line) = self.0.strip_suffix(b"\n").map(String::from_utf8_lossy) else {
                continue;
            };
            writeln!(anstream::stdout(), "{}", patch_line(&line).render())?;
            self.0.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
