//! `init`: works out every file first, so that a dry run and a refusal change nothing.

use serde::Serialize;

use super::Workspace;
use super::survey::Facts;
use crate::error::{IoContext, Result};
use crate::platform::git::RepoPath;
use crate::policy::lanes::backtest::{self, Backtest};
use crate::policy::lanes::{LANE_FILE, Policy, Sources};
use crate::policy::split::{self, Draft, LITTLE_HISTORY, Survey, starter};

pub struct Init {
    pub generic: bool,
    pub from_layout: bool,
    pub force: bool,
    pub dry_run: bool,
}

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

#[derive(Debug, Serialize)]
pub struct Written {
    pub path: String,
    pub action: Action,
    pub saved_as: Option<String>,
    #[serde(skip)]
    text: String,
}

pub struct Started {
    pub basis: Basis,
    pub commits: usize,
    /// As it is now, or would be.
    pub policy: Policy,
    pub tracked: Vec<RepoPath>,
    pub lane_file: String,
    pub backtest: Option<Backtest>,
    pub files: Vec<Written>,
}

pub fn init(workspace: &Workspace, options: &Init) -> Result<Started> {
    let has_lanes = !options.force
        && (workspace.sources.paths().any(|it| it == LANE_FILE)
            || !workspace.sources.load()?.lanes.is_empty());
    let facts = if options.generic {
        None
    } else {
        Some(Facts::gather(workspace, options.from_layout || has_lanes)?)
    };
    let survey = facts.as_ref().map(Facts::survey).unwrap_or_default();
    let (mut draft, backtest) = if options.generic {
        (Draft::generic(), None)
    } else {
        learn(&workspace.sources, &survey)?
    };
    let config = starter::config(
        survey.files,
        &draft,
        &facts.as_ref().map(|it| it.dependencies(workspace)).unwrap_or_default(),
    );
    let config_path = format!("{}/config.yaml", workspace.sources.folder());
    name_roles(
        &mut draft,
        workspace.sources.without_files().with(&config_path, &config),
        survey.files,
    )?;

    let has_seats = !options.force && workspace.sources.paths().any(|it| it.ends_with(".json"));
    let seats = starter::seats().into_iter().filter(|_| !has_seats).map(|(seat, card)| {
        (format!("{}/capabilities/{seat}.json", workspace.sources.folder()), card)
    });
    let lanes = (!has_lanes || workspace.read(LANE_FILE).is_some())
        .then(|| (LANE_FILE.to_owned(), draft.yaml()));
    let wanted = lanes.into_iter().chain([(config_path, config)]).chain(seats);
    let mut files = wanted
        .map(|(path, text)| plan(workspace, path, text, options.force))
        .collect::<Result<Vec<_>>>()?;
    let policy = files
        .iter()
        .filter(|it| it.action != Action::Kept)
        .fold(workspace.sources.clone(), |sources, it| sources.with(&it.path, &it.text))
        .load()?;
    files.push(ignore_rules(workspace));
    for file in files.iter_mut().filter(|_| !options.dry_run) {
        match file.action {
            Action::Replaced => file.saved_as = workspace.replace(&file.path, &file.text)?,
            Action::Created | Action::Extended => workspace.write(&file.path, &file.text)?,
            Action::Kept => {}
        }
    }
    let bases = [
        (has_lanes, Basis::Kept),
        (options.generic, Basis::Generic),
        (survey.commits.len() < LITTLE_HISTORY, Basis::Layout),
    ];
    Ok(Started {
        basis: bases
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(Basis::History, |(_, basis)| basis),
        commits: survey.commits.len(),
        tracked: survey.files.iter().map(|it| RepoPath::new(it.as_bytes())).collect(),
        lane_file: files
            .iter()
            .find(|it| it.path == LANE_FILE)
            .map(|it| it.text.clone())
            .unwrap_or_default(),
        policy,
        backtest,
        files,
    })
}

/// The backtest is of a second split, which is learned without the commits that it is tried on.
fn learn(sources: &Sources, survey: &Survey) -> Result<(Draft, Option<Backtest>)> {
    let (recent, older) = survey.commits.split_at(backtest::COMMITS.min(survey.commits.len() / 4));
    let try_out = || {
        let earlier = (survey.commits.len() >= LITTLE_HISTORY)
            .then(|| split::propose(&Survey { commits: older, ..*survey }));
        earlier
            .map(|draft| {
                Ok(sources.without_files().with(LANE_FILE, &draft.yaml()).load()?.backtest(recent))
            })
            .transpose()
    };
    std::thread::scope(|scope| {
        let tried = std::thread::Builder::new()
            .spawn_scoped(scope, try_out)
            .cannot("start", "a thread".as_ref())?;
        let draft = split::propose(survey);
        tried
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .map(|backtest| (draft, backtest))
    })
}

/// A lane with files that only a senior seat may change asks for one.
fn name_roles(draft: &mut Draft, config: Sources, files: &[String]) -> Result<()> {
    let policy = config.with(LANE_FILE, &draft.yaml()).load()?;
    for file in files.iter().filter(|_| !policy.gates.is_empty()) {
        let ownership = policy.ownership(&RepoPath::new(file.as_bytes()));
        let name = ownership.owner.lane().filter(|_| !ownership.gates.is_empty());
        draft
            .lanes
            .iter_mut()
            .filter(|it| name.is_some_and(|name| name.as_str() == it.name))
            .for_each(|it| it.role = Some("senior"));
    }
    Ok(())
}

fn plan(workspace: &Workspace, path: String, text: String, force: bool) -> Result<Written> {
    workspace.place(&path)?;
    let (action, text) = match workspace.read(&path) {
        None => (Action::Created, text),
        Some(old) if !force || old == text => (Action::Kept, old),
        Some(_) if path.ends_with(".json") => (Action::Replaced, text),
        Some(old) => (Action::Replaced, split::with_comments_of(&old, &text)),
    };
    Ok(Written { path, action, saved_as: None, text })
}

/// Git reads no `.gitignore` that is a link, and one that is not UTF-8 could not be written back.
fn ignore_rules(workspace: &Workspace) -> Written {
    let (path, old) = (".gitignore".to_owned(), workspace.read(".gitignore"));
    let text =
        starter::with_ignore_rules(old.as_deref().unwrap_or_default(), workspace.sources.folder());
    let action = match old {
        _ if workspace.place(&path).is_err() => Action::Kept,
        None => Action::Created,
        Some(old) if old == text || old.contains('\u{fffd}') => Action::Kept,
        Some(_) => Action::Extended,
    };
    Written { path, action, saved_as: None, text }
}
