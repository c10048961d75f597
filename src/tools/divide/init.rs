//! `init`: writes a first policy. Every file is worked out before any is written, so that a dry run
//! and a refusal change nothing.

use serde::Serialize;

use super::Workspace;
use super::survey::RepoFacts;
use crate::error::{IoContext, Result};
use crate::platform::git::RepoPath;
use crate::policy::lanes::backtest::{self, Backtest};
use crate::policy::lanes::{LANE_FILE, Policy, Sources};
use crate::policy::split::{self, Draft, LITTLE_HISTORY, Survey, starter};

pub struct Init {
    pub generic: bool,
    pub from_layout: bool,
    pub seats: bool,
    pub force: bool,
    pub dry_run: bool,
}

/// What the lanes were learned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    History,
    /// There is too little history to go by.
    Layout,
    Generic,
    /// The repository's own lanes stay.
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Extended,
    Replaced,
    Kept,
}

/// What a file that `init` writes is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Lanes,
    Config,
    Seat,
    IgnoreRules,
}

/// One file, and what `init` does with it.
#[derive(Debug, Serialize)]
pub struct Written {
    pub path: String,
    pub action: Action,
    /// The file that was replaced is kept here.
    pub saved_as: Option<String>,
    #[serde(skip)]
    pub holds: Holds,
    #[serde(skip)]
    text: String,
}

/// What `init` found and did.
pub struct Started {
    pub basis: Basis,
    pub commits: usize,
    /// The policy is as `init` leaves it, or in a dry run would leave it.
    pub policy: Policy,
    pub tracked: Vec<RepoPath>,
    pub lane_file: String,
    pub backtest: Option<Backtest>,
    pub files: Vec<Written>,
}

pub fn init(workspace: &Workspace, options: &Init) -> Result<Started> {
    let sources = &workspace.sources;
    let lane_path = sources.spelled(LANE_FILE);
    let keeps_lanes = !options.force
        && (sources.paths().any(|path| *path == lane_path) || !sources.load()?.lanes.is_empty());
    let facts = if options.generic {
        None
    } else {
        Some(RepoFacts::gather(workspace, options.from_layout || keeps_lanes)?)
    };
    let survey = facts.as_ref().map(RepoFacts::survey).unwrap_or_default();
    let (mut draft, backtest) =
        if options.generic { (Draft::generic(), None) } else { learn(sources, &survey)? };
    let dependencies =
        facts.as_ref().map(|facts| facts.dependencies(workspace)).unwrap_or_default();
    // A gate is of no use without cards, and a config that replaces another must not be left with no gates.
    let has_cards = sources.paths().any(|path| path.ends_with(".json"));
    let mut gates = String::new();
    let has_gates = sources.load().is_ok_and(|policy| !policy.gates.is_empty());
    if options.seats || has_cards || has_gates {
        gates = starter::capability_gates(survey.files, &draft);
    }
    let config = starter::config(&dependencies) + &gates;
    let config_path = sources.spelled(&format!("{}/config.yaml", sources.folder()));
    name_roles(&mut draft, sources.without_files().with(&config_path, &config), survey.files)?;

    let mut files = Vec::new();
    // Lanekeeper's lanes are kept by writing no lane file, since one would overrule them.
    if !keeps_lanes || workspace.read(&lane_path).is_some() {
        files.push(plan_file(
            workspace,
            Holds::Lanes,
            lane_path.clone(),
            draft.yaml(),
            options.force,
        )?);
    }
    let mut config = plan_file(workspace, Holds::Config, config_path, config, options.force)?;
    if options.seats && config.action == Action::Kept {
        add_gates(sources, &mut config, &gates);
    }
    files.push(config);
    if options.seats && (options.force || !has_cards) {
        for (seat, card) in starter::seats() {
            let path = format!("{}/capabilities/{seat}.json", sources.folder());
            files.push(plan_file(workspace, Holds::Seat, path, card, options.force)?);
        }
    }
    let mut planned = sources.clone();
    for file in files.iter().filter(|file| file.action != Action::Kept) {
        planned = planned.with(&file.path, &file.text);
    }
    let policy = planned.load()?;
    files.push(plan_gitignore(workspace));
    if !options.dry_run {
        write_all(workspace, &mut files)?;
    }

    let basis = if keeps_lanes {
        Basis::Kept
    } else if options.generic {
        Basis::Generic
    } else if survey.commits.len() < LITTLE_HISTORY {
        Basis::Layout
    } else {
        Basis::History
    };
    let lane_file = files.iter().find(|file| file.path == lane_path);
    Ok(Started {
        basis,
        commits: survey.commits.len(),
        tracked: survey.files.iter().map(|path| RepoPath::new(path.as_bytes())).collect(),
        lane_file: lane_file.map(|file| file.text.clone()).unwrap_or_default(),
        policy,
        backtest,
        files,
    })
}

/// Adds capability gates to a config that was there already. One that has gates of its own would no longer
/// load, since a key may not be repeated, and is left alone.
fn add_gates(sources: &Sources, config: &mut Written, gates: &str) {
    let extended = format!("{}\n{gates}", config.text.trim_end());
    if !gates.is_empty() && sources.clone().with(&config.path, &extended).load().is_ok() {
        config.action = Action::Extended;
        config.text = extended;
    }
}

fn write_all(workspace: &Workspace, files: &mut [Written]) -> Result<()> {
    for file in files {
        match file.action {
            Action::Replaced => file.saved_as = workspace.replace(&file.path, &file.text)?,
            Action::Created | Action::Extended => workspace.write(&file.path, &file.text)?,
            Action::Kept => {}
        }
    }
    Ok(())
}

/// Proposes lanes, and backtests the method on a second thread.
fn learn(sources: &Sources, survey: &Survey) -> Result<(Draft, Option<Backtest>)> {
    std::thread::scope(|scope| {
        let backtest = std::thread::Builder::new()
            .spawn_scoped(scope, || backtest_on_unseen_commits(sources, survey))
            .cannot("start", "a thread".as_ref())?;
        let draft = split::propose(survey);
        let backtest = backtest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((draft, backtest))
    })
}

/// Learns lanes without the latest commits, and tries those commits on them. Returns None if there is
/// too little history.
fn backtest_on_unseen_commits(sources: &Sources, survey: &Survey) -> Result<Option<Backtest>> {
    if survey.commits.len() < LITTLE_HISTORY {
        return Ok(None);
    }
    let (recent, older) = survey.commits.split_at(backtest::COMMITS.min(survey.commits.len() / 4));
    let draft = split::propose(&Survey { commits: older, ..*survey });
    let policy = sources.without_files().with(LANE_FILE, &draft.yaml()).load()?;
    Ok(Some(policy.backtest(recent)))
}

/// Gives the role `senior` to each lane that has files behind a capability gate.
fn name_roles(draft: &mut Draft, config: Sources, files: &[String]) -> Result<()> {
    let policy = config.with(LANE_FILE, &draft.yaml()).load()?;
    if policy.gates.is_empty() {
        return Ok(());
    }
    for file in files {
        let ownership = policy.ownership(&RepoPath::new(file.as_bytes()));
        if !ownership.gates.is_empty()
            && let Some(owner) = ownership.owner.lane()
            && let Some(lane) = draft.lanes.iter_mut().find(|lane| lane.name == owner.as_str())
        {
            lane.role = Some("senior");
        }
    }
    Ok(())
}

fn plan_file(
    workspace: &Workspace,
    holds: Holds,
    path: String,
    text: String,
    force: bool,
) -> Result<Written> {
    // A path through a link is refused here, before anything is written.
    workspace.full_path(&path)?;
    let (action, text) = match workspace.read(&path) {
        None => (Action::Created, text),
        Some(old) if !force || old == text => (Action::Kept, old),
        Some(_) if holds == Holds::Seat => (Action::Replaced, text),
        Some(old) => (Action::Replaced, split::with_comments_of(&old, &text)),
    };
    Ok(Written { path, action, saved_as: None, holds, text })
}

/// A `.gitignore` is left alone if it is a link, which git does not read, or if it is not UTF-8, since
/// it could not be written back.
fn plan_gitignore(workspace: &Workspace) -> Written {
    let path = ".gitignore".to_owned();
    let old = workspace.read(&path);
    let text =
        starter::with_ignore_rules(old.as_deref().unwrap_or_default(), workspace.sources.folder());
    let action = match old {
        None if workspace.full_path(&path).is_err() => Action::Kept,
        None => Action::Created,
        Some(old) if old == text || old.contains(char::REPLACEMENT_CHARACTER) => Action::Kept,
        Some(_) => Action::Extended,
    };
    Written { path, action, saved_as: None, holds: Holds::IgnoreRules, text }
}
