//! Reads what the user gives: the flags that several commands share, briefs, times, and answers.

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use crate::policy::argv::word;

use super::output::{self, Output};
use super::page::{BUSY, Page};
use crate::engines::ModelOptions;
use crate::error::{Code, IoContext, Result};
use crate::events::{
    Amount, Budget, BudgetOwner, EngineName, Kind, LaneName, Scope, SeatName, Slug, TaskOptions,
    Text,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::{files, signals};
use crate::policy::brief::Brief;
use crate::policy::dialogue::Said;
use crate::policy::lanes::Pattern;
use crate::policy::usage::RouteRequest;
use crate::runtime::Caller;
use crate::tools::divide::{Workspace, tickets};
use crate::workflows::landing::drain::Permit;

#[derive(clap::Args)]
pub struct BriefArgs {
    /// What to do, in your own words; `-` reads stdin
    #[arg(value_name = "BRIEF")]
    text: Option<OsString>,
    /// Read the brief from a file; `-` reads stdin
    #[arg(long = "brief", value_name = "FILE", conflicts_with = "text")]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct EngineArgs {
    /// claude, codex or a command engine [default: auto, the one that has room]
    #[arg(long)]
    engine: Option<EngineName>,
    /// The model, by the engine's own name for it
    #[arg(long, value_parser = word)]
    pub model: Option<String>,
    /// How hard it thinks: low, medium, high and so on
    #[arg(long, value_parser = word)]
    pub effort: Option<String>,
    /// Stop a job that runs for longer than this
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Stop once the work has cost this many dollars of paid use, as in 5, or this share of a
    /// subscription's weekly window, as in 10%; a task remembers it
    #[arg(long, value_name = "AMOUNT")]
    pub budget: Option<Amount>,
    /// Start even if the engine is past `thresholds.stop_pct`
    #[arg(long)]
    pub urgent: bool,
    /// If no engine has room, queue until one resets
    #[arg(long)]
    pub wait_for_reset: bool,
    /// After a usage limit, carry on with another engine [default: unless --engine is given]
    #[arg(long, conflicts_with = "no_failover")]
    failover: bool,
    /// Stop at a usage limit
    #[arg(long)]
    pub no_failover: bool,
}

impl EngineArgs {
    pub fn model_options(&self) -> ModelOptions {
        ModelOptions {
            model: self.model.clone(),
            effort: self.effort.clone(),
            timeout_s: self.timeout,
            ..ModelOptions::default()
        }
    }

    /// Returns the options of a task that goes no further than its gate.
    pub fn order(&self) -> Result<TaskOptions> {
        let text = |word: &Option<String>| word.as_deref().map(Text::new);
        Ok(TaskOptions {
            engine: self.engine(&self.model_options())?,
            any_account: self.is_implied_by(&self.model_options()),
            model: text(&self.model),
            effort: text(&self.effort),
            timeout_s: self.timeout,
            urgent: self.urgent,
            failover: !self.no_failover,
            wait_for_reset: self.wait_for_reset,
            budget: self.budget,
            ..TaskOptions::default()
        })
    }

    /// Returns what a single job of this kind asks of routing.
    pub fn route_request(&self, kind: Kind, options: &ModelOptions) -> Result<RouteRequest> {
        let mut request = RouteRequest::new(kind, self.engine(options)?);
        request.any_account = self.is_implied_by(options);
        request.urgent = self.urgent;
        request.wait_for_reset = self.wait_for_reset;
        request.budgets.extend(self.budget.map(|cap| Budget::new(BudgetOwner::Job, cap)));
        request.failover &= !self.no_failover;
        Ok(request)
    }

    /// Whether no engine was named, and the model or tier belongs to one.
    pub fn is_implied_by(&self, options: &ModelOptions) -> bool {
        self.engine.as_ref().is_none_or(|name| name.as_str() == EngineName::AUTO)
            && options.engine().is_some()
    }

    /// Returns the engine that was named, or that the model or tier belongs to.
    pub fn engine(&self, options: &ModelOptions) -> Result<Option<EngineName>> {
        let named = self
            .engine
            .clone()
            .filter(|name| name.as_str() != EngineName::AUTO)
            .or(options.engine());
        if self.failover
            && let Some(named) = &named
        {
            let error = Code::Usage
                .because(format!("{named} was asked for, and so is never swapped for another"));
            return Err(error.hint("leave out --failover, or --engine, --model and --tier"));
        }
        Ok(named.or(self.engine.clone()))
    }
}

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Work in this lane; may be repeated
    #[arg(long = "lane", value_name = "LANE")]
    lanes: Vec<LaneName>,
    /// Change nothing outside this pattern; may be repeated
    #[arg(long, value_name = "GLOB")]
    allow: Vec<Pattern>,
    /// Hold the work to this seat's capability card [default: one that fits the lane's role]
    #[arg(long)]
    seat: Option<SeatName>,
}

impl From<ScopeArgs> for Scope {
    fn from(ScopeArgs { mut lanes, allow, seat }: ScopeArgs) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        lanes.retain(|lane| seen.insert(lane.clone()));
        Self {
            lanes,
            allow: allow.iter().map(Pattern::to_string).collect(),
            around: Vec::new(),
            seat,
        }
    }
}

/// The name, brief and scope that the user has given for a task.
/// How far a pull request is taken.
#[derive(clap::Args)]
pub struct FollowArgs {
    /// Follow the pull request until it is merged or closed: failed checks, comments and conflicts
    /// go to the worker, and its answers back
    #[arg(long)]
    follow: bool,
    /// Follow it, and also merge it once the forge's own rules allow
    #[arg(long)]
    pub merge: bool,
}

impl FollowArgs {
    pub fn follows(&self) -> bool {
        self.follow || self.merge
    }

    /// Refuses these flags on a command that opens no pull request.
    pub fn require_pr(&self, pr: bool) -> Result<()> {
        if self.follows() && !pr {
            return Err(Code::Usage
                .because("--follow and --merge are for a pull request")
                .hint("add --pr"));
        }
        Ok(())
    }
}

/// Checks the paths of `--permit`.
pub fn permit(paths: &[String], reason: Text) -> Result<Permit> {
    let paths: Vec<String> = paths
        .iter()
        .map(|path| path.trim_start_matches("./").trim_end_matches('/').to_owned())
        .collect();
    if paths.iter().any(|path| path.is_empty() || path.starts_with('/')) {
        let error = Code::Usage.because("--permit takes a path relative to the repository's root");
        return Err(error.hint("--permit src/main.rs --reason \"Agreed with its owner\""));
    }
    Ok(Permit { paths, reason })
}

type Given = (Option<Slug>, Option<Brief>, Scope);

/// Fills in from a ticket whatever the user has not given.
pub fn with_ticket(
    caller: &Caller,
    ticket: Option<u64>,
    (name, brief, scope): Given,
) -> Result<Given> {
    let Some(number) = ticket else { return Ok((name, brief, scope)) };
    let task = tickets::assignment(
        &Workspace::at(&caller.env, &caller.cwd)?,
        number,
        brief.as_ref(),
        scope,
    )?;
    for warning in &task.warnings {
        super::output::warn(warning);
    }
    Ok((name.or(Some(task.name)), Some(task.brief), task.scope))
}

pub fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds")
}

/// Trims text, and refuses it if nothing is left.
pub fn said(text: &str) -> std::result::Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.trim().to_owned()) }
}

/// Parses a span of time such as `90m` or `3d`.
pub fn span(text: &str) -> std::result::Result<Duration, &'static str> {
    const CENTURY: f64 = 3.2e9;
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0), ('w', 604_800.0)];
    let seconds = units
        .iter()
        .find_map(|(unit, seconds)| Some(text.strip_suffix(*unit)?.parse::<f64>().ok()? * seconds));
    let span = seconds
        .filter(|seconds| *seconds < CENTURY)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.ok_or("expected a span such as 90m, 8h or 3d")
}

/// Parses a span back from now, a date, or a time in RFC 3339. A time with no zone is in UTC.
pub fn since(text: &str) -> std::result::Result<Timestamp, &'static str> {
    let back = span(text).ok().and_then(|span| Timestamp::now().minus(span));
    let written =
        [text.to_owned(), format!("{text}T00:00:00Z"), format!("{text}Z"), format!("{text}:00Z")]
            .into_iter()
            .find_map(|time| time.try_into().ok());
    back.or(written).ok_or("expected a span such as 48h or 7d, or a date such as 2026-12-01")
}

impl BriefArgs {
    pub fn read(&self, cwd: &Path) -> Result<Option<Brief>> {
        let bytes = match (self.text.clone(), self.file.clone()) {
            (Some(text), _) if text == "-" => read(Ok(std::io::stdin()), "stdin".as_ref())?,
            (_, Some(file)) if file == Path::new("-") => {
                read(Ok(std::io::stdin()), "stdin".as_ref())?
            }
            (Some(text), _) => text.into_encoded_bytes(),
            (_, Some(file)) => read(File::open(cwd.join(&file)), &file)?,
            (None, None) => return Ok(None),
        };
        Brief::parse(bytes).map(Some)
    }
}

fn read(source: std::io::Result<impl Read>, name: &Path) -> Result<Vec<u8>> {
    source.and_then(|source| files::read_capped(source, limits::BRIEF_BYTES)).map_err(|cause| {
        Code::BadBrief
            .because(format!("cannot read the brief from {}", name.display()))
            .caused_by(cause)
            .hint("--brief takes a file; to give the text itself, leave --brief out")
    })
}

/// Reads a message or an answer, from stdin if it is `-`.
pub fn message(text: OsString) -> Result<Said> {
    if text != "-" {
        return Said::parse(text.into_encoded_bytes());
    }
    Said::parse(
        files::read_capped(std::io::stdin(), limits::SAID_BYTES)
            .cannot("read", "stdin".as_ref())?,
    )
}

/// Shows a question at the terminal, and reads one line as its answer.
pub fn typed_answer(question: &str) -> Result<Said> {
    let mut page = Page::default();
    page.labelled(BUSY, "ask", question);
    output::to_stderr(&page);
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).cannot("read", "stdin".as_ref())?;
    Said::parse(line.into_bytes())
}

/// Returns whether a person is at the terminal, and could answer a question.
pub fn is_attended(out: &Output) -> bool {
    !out.json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks a question at the terminal. `usual` is the answer that an empty line gives.
pub fn confirm(question: &str, usual: bool) -> bool {
    let mut page = Page::default();
    page.labelled(BUSY, "ask", question);
    output::to_stderr(&page);
    let mut answer = String::new();
    let has_answered = std::io::stdin().read_line(&mut answer).is_ok_and(|bytes| bytes > 0);
    let answer = answer.trim().to_lowercase();
    has_answered
        && !signals::interrupted()
        && (answer.starts_with('y') || (usual && answer.is_empty()))
}
