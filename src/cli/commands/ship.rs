//! The `ship` command.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::cli::{enter, open, open_for_work};
use crate::error::{Exit, Result};
use crate::events::{ShipMode, ShipOutcome, Slug, Text};
use crate::platform::files;
use crate::policy::argv::quote;
use crate::policy::manifest::{Manifest, sample};
use crate::runtime::Caller;
use crate::workflows::ship::{self, Ran, ShipOptions};

/// Release what has landed with your own deploy command, after a dry run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog ship plan coupon")]
pub struct Args {
    /// The repository [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a manifest of exactly the files and commits of a landing or a range
    #[command(
        after_help = "Examples:\n  lanelog ship plan coupon\n  lanelog ship plan v1.4..main --out release.json"
    )]
    Plan {
        /// A task that has landed, or FROM..TO
        what: String,
        /// Which of the task's landings: 1 is the first, -1 the last [default: -1]
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        landing: Option<i64>,
        /// The commit that was last shipped; the range starts there
        #[arg(long, value_name = "REF")]
        baseline: Option<String>,
        /// Allow commits that this task did not land; in FROM..TO, those that no task landed
        #[arg(long)]
        allow_foreign: bool,
        /// Allow files that have changed again on the target branch since
        #[arg(long)]
        allow_superseded: bool,
        /// Write it here [default: in lanelog's home]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Try a manifest with `ship.dry_run_command`; then, with --execute, ship it with `ship.command`
    #[command(
        after_help = "Examples:\n  lanelog ship run --manifest release.json\n  lanelog ship run --manifest release.json --execute --confirm 1a2b3c4d"
    )]
    Run {
        /// Refuse the manifest unless it was made for this task
        slug: Option<Slug>,
        /// A file that `ship plan` wrote
        #[arg(long, value_name = "FILE")]
        manifest: PathBuf,
        /// Ship for real; this needs a dry run that passed, and --confirm
        #[arg(long)]
        execute: bool,
        /// The code that the dry run printed: the first 8 digits of the manifest's SHA-256
        #[arg(long, value_name = "SHA8", requires = "execute")]
        confirm: Option<String>,
    },
}

pub fn ship(Args { repo, command }: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    // Paths on the command line are relative to where it was typed, whatever `--repo` says.
    let typed_in = caller.cwd.clone();
    let caller = enter(caller, repo.as_deref())?;
    match command {
        Command::Plan { what, landing, baseline, allow_foreign, allow_superseded, out: file } => {
            let options = ShipOptions {
                what,
                landing,
                baseline,
                allow_foreign,
                allow_superseded,
                out: file.map(|it| typed_in.join(it)),
            };
            let (manifest, path) = ship::plan(&mut open(caller)?, &options)?;
            out.report(
                &Planned { manifest: path, sha256: manifest.sha256(), contents: manifest },
                Exit::Ok,
            )
        }
        Command::Run { slug, manifest, execute, confirm } => {
            let (mut ctx, spinner) = open_for_work(caller)?;
            let path = typed_in.join(manifest);
            let ran = ship::run(
                &mut ctx,
                &path,
                slug.as_ref(),
                execute.then(|| confirm.as_deref().unwrap_or_default()),
            )?;
            drop(spinner);
            let exit =
                if ran.ended.outcome == ShipOutcome::Succeeded { Exit::Ok } else { Exit::Failed };
            out.report(&Shipped::new(ran, path), exit)
        }
    }
}

#[derive(Serialize)]
struct Planned {
    manifest: PathBuf,
    sha256: String,
    #[serde(flatten)]
    contents: Manifest,
}

/// Adds a note for each thing about a manifest that a person should know before shipping it.
fn draw_warnings(page: &mut Page, Manifest { flags, source_commit, slug, .. }: &Manifest) {
    let whose = match slug {
        Some(_) => "commits that this task did not land",
        None => "commits that no task landed",
    };
    let foreign: Vec<String> =
        flags.foreign_in_range.iter().map(|it| it.short().to_owned()).collect();
    for (what, which) in [
        (whose, &foreign),
        ("files that have changed again since", &flags.superseded_paths),
        ("submodules, whose files are not listed", &flags.gitlinks),
    ] {
        if !which.is_empty() {
            page.labelled(NOTE, "note", &format!("{what}: {}", sample(which)));
        }
    }
    if !flags.source_gated {
        page.labelled(
            NOTE,
            "note",
            &format!("no gate has passed on {} itself", source_commit.short()),
        );
    }
}

impl Report for Planned {
    fn page(&self) -> Page {
        const LISTED: usize = 20;
        let Manifest { label, target, base_commit, source_commit, files, deleted, commits, .. } =
            &self.contents;
        let mut page = Page::from(styled(BOLD, label).plain(format!(
            "  {target} {}..{}",
            base_commit.short(),
            source_commit.short()
        )));
        page.field(
            "holds",
            plain(format!(
                "{}, {}, {} deleted",
                words::count(commits.len(), "commit"),
                words::count(files.len(), "file"),
                deleted.len()
            )),
        );
        let changed = files
            .iter()
            .map(|it| (&*it.status, &it.path))
            .chain(deleted.iter().map(|path| ("D", path)));
        for (status, path) in changed.take(LISTED) {
            page.field("", styled(DIM, status).plain(" ").plain(path));
        }
        let more = (files.len() + deleted.len()).saturating_sub(LISTED);
        if more > 0 {
            page.field("", styled(DIM, format!("and {more} more")));
        }
        page.field("sha256", plain(&self.sha256));
        page.gap();
        draw_warnings(&mut page, &self.contents);
        page.labelled(
            BUSY,
            "next",
            &format!("lanelog ship run --manifest {}", quote(&self.manifest.to_string_lossy())),
        );
        page
    }
}

#[derive(Serialize)]
struct Shipped {
    mode: ShipMode,
    outcome: ShipOutcome,
    detail: Option<Text>,
    manifest: PathBuf,
    sha256: String,
    /// What `--confirm` takes, after a dry run that succeeded.
    confirm: Option<String>,
    command: Text,
    log: PathBuf,
    /// The checkout that an execution ran in.
    checkout: Option<PathBuf>,
    #[serde(skip)]
    contents: Manifest,
}

impl Shipped {
    fn new(Ran { manifest, mode, command, ended, log, checkout }: Ran, path: PathBuf) -> Self {
        let sha256 = manifest.sha256();
        let command = Text::new(&command.to_string());
        let confirm = (mode == ShipMode::DryRun && ended.outcome == ShipOutcome::Succeeded)
            .then(|| sha256[..8].to_owned());
        Self {
            mode,
            outcome: ended.outcome,
            detail: ended.detail,
            manifest: path,
            sha256,
            confirm,
            command,
            log,
            checkout,
            contents: manifest,
        }
    }
}

impl Report for Shipped {
    fn page(&self) -> Page {
        const SHOWN_BYTES: usize = 4_000;
        let (style, what) = match (self.mode, self.outcome) {
            (ShipMode::DryRun, ShipOutcome::Succeeded) => (GOOD, "passed its dry run"),
            (ShipMode::DryRun, _) => (BAD, "failed its dry run"),
            (_, ShipOutcome::Succeeded) => (GOOD, "shipped"),
            (_, ShipOutcome::Failed) => (BAD, "failed to ship"),
            (_, ShipOutcome::Unknown) => (BAD, "was cut off, and may have shipped in part"),
        };
        let mut page =
            Page::from(styled(BOLD, &self.contents.label).plain("  ").styled(style, what));
        page.optional_field("why", self.detail.as_ref());
        page.field("log", plain(self.log.display()));
        page.optional_field("from", self.checkout.as_ref().map(|path| path.display()));
        page.gap();
        page.text("  │ ", &files::tail(&self.log, SHOWN_BYTES));
        if let Some(confirm) = &self.confirm {
            page.gap();
            draw_warnings(&mut page, &self.contents);
            let manifest = quote(&self.manifest.to_string_lossy());
            page.labelled(
                BUSY,
                "next",
                &format!("lanelog ship run --manifest {manifest} --execute --confirm {confirm}"),
            );
        }
        page
    }
}
