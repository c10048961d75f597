//! `lanes`: looking at the policy in the main checkout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::cli::open;
use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{Page, plain};
use crate::cli::ui::views::{Lint, List, Who};
use crate::effects::lanes::source;
use crate::error::{Exit, IoContext, Result};
use crate::events::{LaneName, Slug};
use crate::platform::env::Env;
use crate::platform::files;
use crate::platform::git::{Checkout, Located, RepoPath};
use crate::policy::lanes::{Policy, backtest, codeowners};
use crate::runtime::{Caller, project};

/// Look at the lanes: who owns what, and how well they fit
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs")]
pub enum Command {
    /// List the lanes and shared zones, and the tasks that hold them
    #[command(after_help = "Example:\n  lanelog lanes list")]
    List,
    /// Say who owns each path, and by which rule
    #[command(after_help = "Example:\n  lanelog lanes who src/cart/total.rs Cargo.lock")]
    Who {
        /// The paths to look up, which need not exist
        #[arg(required_unless_present = "stdin")]
        paths: Vec<OsString>,
        /// Read paths from stdin, one a line or ended by NUL
        #[arg(long)]
        stdin: bool,
    },
    /// Report which files no lane owns, how well recent commits fit the lanes, and which patterns have no effect
    #[command(after_help = "Example:\n  lanelog lanes lint")]
    Lint,
    /// Keep a block of GitHub's CODEOWNERS in step with the lanes; your own lines stay
    #[command(after_help = "Example:\n  lanelog lanes codeowners --owner @shop/leads")]
    Codeowners {
        /// The owner for lanes that name none of their own; may be repeated
        #[arg(long = "owner", value_name = "HANDLE", value_parser = handle)]
        owners: Vec<String>,
        /// Write nothing, and exit 2 if the file is out of date
        #[arg(long)]
        check: bool,
    },
}

fn handle(text: &str) -> std::result::Result<String, &'static str> {
    if codeowners::is_handle(text) {
        Ok(text.to_owned())
    } else {
        Err("expected @user, @org/team or an e-mail address")
    }
}

/// `caller` is None where there is no home, and so no task that could hold a lane.
pub fn lanes(
    command: Command,
    env: &Env,
    cwd: &Path,
    caller: Option<Caller>,
    out: &mut Output,
) -> Result<Exit> {
    let located = Located::from_dir(cwd)?;
    let policy =
        source::in_main_checkout(&located.repo, &located.root, &source::layout(env)?)?.load()?;
    policy.notes.iter().for_each(|note| output::warn(note));
    match command {
        Command::List => out.report(
            &List::new(
                &policy,
                &caller.map(|caller| holders(caller, &located)).transpose()?.unwrap_or_default(),
            ),
            Exit::Ok,
        ),
        Command::Who { paths, stdin } => {
            out.report(&Who::new(&policy, &located, cwd, typed_paths(&paths, stdin)?)?, Exit::Ok)
        }
        Command::Lint => {
            let files =
                located.checkout.as_ref().map_or(Ok(Vec::new()), |checkout| checkout.tracked())?;
            // A shallow clone's oldest commit seems to change everything.
            let has_history = |it: &&Checkout| {
                !located.repo.is_shallow() && it.head().is_ok_and(|head| head.is_some())
            };
            let commits = located
                .checkout
                .as_ref()
                .filter(has_history)
                .map(|it| it.touched(backtest::COMMITS))
                .transpose()?;
            out.report(
                &Lint::new(&policy, &files, commits.map(|it| policy.backtest(&it))),
                Exit::Ok,
            )
        }
        Command::Codeowners { owners, check } => {
            let report = Codeowners::new(&policy, &located, &owners, check)?;
            out.report(&report, if report.ok { Exit::Ok } else { Exit::Usage })
        }
    }
}

fn typed_paths(paths: &[OsString], stdin: bool) -> Result<Vec<RepoPath>> {
    let mut typed: Vec<RepoPath> =
        paths.iter().map(|path| RepoPath::new(path.as_encoded_bytes())).collect();
    if stdin {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).cannot("read", "stdin".as_ref())?;
        typed.extend(RepoPath::from_listing(&bytes));
    }
    Ok(typed)
}

fn holders(caller: Caller, located: &Located) -> Result<BTreeMap<LaneName, Slug>> {
    let ctx = open(caller)?;
    let Some(project) = project::known(&ctx, &located.repo) else { return Ok(BTreeMap::new()) };
    let claims = ctx.state().claims_in(&project);
    Ok(claims
        .flat_map(|(task, claim)| claim.lanes.iter().map(|lane| (lane.clone(), task.slug.clone())))
        .collect())
}

#[derive(Serialize)]
struct Codeowners {
    ok: bool,
    path: PathBuf,
    written: bool,
    block: String,
}

impl Codeowners {
    fn new(policy: &Policy, located: &Located, fallback: &[String], check: bool) -> Result<Self> {
        let (path, block) =
            (located.root.join(&policy.codeowners.path), codeowners::block(policy, fallback)?);
        let existing = files::if_present(std::fs::read_to_string(&path))
            .cannot("read", &path)?
            .unwrap_or_default();
        let merged = codeowners::merge(&existing, &block)?;
        let stale = merged.replace('\r', "") != existing.replace('\r', "");
        if stale && !check {
            files::write_shared(&path, merged.as_bytes())?;
        }
        Ok(Self { ok: !(stale && check), path, written: stale && !check, block })
    }
}

impl Report for Codeowners {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.text("  ", &self.block);
        page.gap();
        page.line(plain(match (self.written, self.ok) {
            (true, _) => format!("Wrote this block to {}", self.path.display()),
            (_, true) => format!("{} is up to date", self.path.display()),
            _ => format!("{} is out of date; run `lanelog lanes codeowners`", self.path.display()),
        }));
        page
    }
}
