//! The `audit` command.

mod recover;
mod report;

use std::path::{Path, PathBuf};

use crate::cli::ui::input;
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::progress::Counter;
use crate::cli::ui::views::Verified;
use crate::effects::anchors::Anchor;
use crate::error::{Code, Exit, Result};
use crate::events::ledger::Ledger;

use crate::platform::clock::Timestamp;
use crate::platform::env::Env;

use crate::runtime::Caller;

use crate::tools::audit::{self, Surroundings};

/// Check the ledger (lanelog's record of all that happened), report from it, or repair it
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog audit verify")]
pub enum Command {
    /// Check that no record was changed or lost, that each obeys lanelog's rules, and that logs and git notes agree
    #[command(
        after_help = "Examples:\n  lanelog audit verify\n  lanelog audit verify --ledger backup/ledger --checkpoint monday.json"
    )]
    Verify(VerifyArgs),
    /// Print the ledger's last hash as JSON, to keep somewhere that others cannot write
    #[command(
        after_help = "Example, to be appended to a file for `audit verify --checkpoint`:\n  lanelog audit checkpoint"
    )]
    Checkpoint,
    /// Write one HTML page: jobs by desk, usage over time, and landings with their evidence
    #[command(after_help = "Example:\n  lanelog audit report --since 7d --out week.html")]
    Report {
        /// From this long ago (48h, 7d), or this date [default: the beginning]
        #[arg(long, value_name = "WHEN", value_parser = input::since)]
        since: Option<Timestamp>,
        /// Where to write it; only an earlier report is replaced
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Repair a damaged ledger: keep the records before the damage, set the rest aside, and say what was lost
    #[command(after_help = "Example:\n  lanelog audit recover --dry-run")]
    Recover {
        /// Only say what would be kept and lost
        #[arg(long)]
        dry_run: bool,
        /// Accept that records named in git notes are gone or changed, as after restoring a
        /// backup; this is recorded
        #[arg(long)]
        disown: bool,
    },
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// Check a copied ledger by itself, with no home or repository
    #[arg(long, value_name = "DIR")]
    ledger: Option<PathBuf>,
    /// Also check that the ledger still has the hashes that `audit checkpoint` wrote to this file;
    /// may be repeated
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Skip checking the stored briefs, receipts and logs
    #[arg(long)]
    no_evidence: bool,
}

/// Apart from `report`, these commands read no config and trust no cache, so that they still work
/// when the config or a cache is broken.
pub fn audit(
    command: Command,
    env: &Env,
    cwd: &Path,
    caller: Result<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    match command {
        Command::Verify(args) => verify(&args, env, cwd, caller, out),
        Command::Checkpoint => out.report(&checkpoint(&caller?.home.ledger())?, Exit::Ok),
        Command::Report { since, out: file } => {
            out.report(&report::write(caller?, since, cwd.join(file))?, Exit::Ok)
        }
        Command::Recover { dry_run, disown } => {
            out.report(&recover::recover(&caller?, dry_run, disown)?, Exit::Ok)
        }
    }
}

fn verify(
    args: &VerifyArgs,
    env: &Env,
    cwd: &Path,
    caller: Result<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    let checkpoints = args
        .checkpoints
        .iter()
        .map(|file| Anchor::from_checkpoints(&cwd.join(file)))
        .collect::<Result<Vec<_>>>()?;
    // A copied ledger is checked by itself, without the home's evidence and snapshot.
    let mut home = None;
    let ledger = match &args.ledger {
        Some(dir) => find_copy(&cwd.join(dir))?,
        None => home.insert(caller?.home).ledger(),
    };
    let around = home.as_ref().map(|home| Surroundings { home, cwd, evidence: !args.no_evidence });
    let counter = Counter::new(env, "records", ledger.acknowledged());
    let audit = audit::verify(&ledger, around, &checkpoints.concat(), &|seq| counter.set(seq))?;
    drop(counter);
    let verified = Verified::from(audit);
    out.report(&verified, if verified.ok { Exit::Ok } else { Exit::Failed })
}

/// Finds a copied ledger in `dir`. An empty folder is an error, since it would otherwise verify.
fn find_copy(dir: &Path) -> Result<Ledger> {
    let found =
        [dir.to_owned(), dir.join("ledger")].into_iter().map(Ledger::at).find(Ledger::exists);
    found.ok_or_else(|| {
        Code::Usage
            .because(format!("{} holds no ledger", dir.display()))
            .hint("name a copy of the `ledger` folder in lanelog's home")
    })
}

impl Report for Anchor {
    fn page(&self) -> Page {
        plain(serde_json::to_string(self).unwrap_or_default()).into()
    }
}

fn checkpoint(ledger: &Ledger) -> Result<Anchor> {
    let mut last = None;
    ledger.read(None, &mut |_, position| last = Some(Anchor::from(position)))?;
    last.ok_or_else(|| {
        Code::NotFound
            .because("the ledger is empty, so it has no hash to print")
            .hint("run this again once a task has been started")
    })
}
