//! `divide`: a draft of the lane file from tickets and history, and its confirmation.

use super::Workspace;
use super::intake::Intake;
use super::survey::RepoFacts;
use crate::error::{Code, Result};
use crate::events::{Access, EndState, EngineName, Kind};
use crate::limits;
use crate::platform::files;
use crate::policy::backlog::division::{self, Placed, Places};
use crate::policy::backlog::{Settings, Ticket};
use crate::policy::brief::Brief;
use crate::policy::lanes::{LANE_FILE, Policy};
use crate::policy::split::{self, DraftLane, Survey};
use crate::policy::usage::RouteRequest;
use crate::runtime::Context;
use crate::workflows::jobs::follow;
use crate::workflows::jobs::run::{self, Run};

/// One advisor's job is asked about at most this many tickets.
const MOST_ASKED: usize = 50;

/// A lane file or its draft, and how the tickets fall under it.
pub struct Division {
    pub path: String,
    /// True if an earlier draft was left as it is.
    pub is_kept: bool,
    /// The file that was replaced is kept here.
    pub saved_as: Option<String>,
    pub policy: Policy,
    pub tickets: Vec<Placed>,
    /// The draft has this many guessed lanes, which are commented out.
    pub suggestions: usize,
}

/// An advisor gives an engine a brief, and returns the engine's answer.
pub type Advisor<'a> = &'a mut dyn FnMut(&EngineName, String) -> Option<String>;

fn draft_path(workspace: &Workspace, settings: &Settings) -> Result<String> {
    let path = format!("{}/{}", workspace.sources.folder(), settings.draft_path);
    if workspace.sources.paths().any(|source| *source == path) {
        return Err(Code::BadPolicy
            .because(format!("`divide.draft_path` is {path}, which is part of the policy"))
            .hint("name another file"));
    }
    Ok(path)
}

/// Loads the policy with the draft at `path` as its lane file. Mistakes are reported under the draft's name.
fn load_draft(workspace: &Workspace, path: &str, text: &str) -> Result<Policy> {
    workspace.sources.clone().with(LANE_FILE, text).load().map_err(|error| {
        let lane_path = workspace.sources.spelled(LANE_FILE);
        let message = error.to_string().replace(&format!("\n{lane_path}:"), &format!("\n{path}:"));
        error.code.because(message).hint("mend the draft, or start over: lanelog divide --redraft")
    })
}

fn place_tickets(policy: &Policy, intake: &Intake) -> Vec<Placed> {
    let tickets = intake.tickets.iter().zip(&intake.places);
    tickets.map(|(ticket, paths)| Placed::new(policy, ticket, paths)).collect()
}

/// Writes a draft of the lane file. An earlier draft is kept, unless `redraft` is set.
pub fn draft(
    workspace: &Workspace,
    intake: &Intake,
    (redraft, from_layout): (bool, bool),
    advisor: Advisor,
) -> Result<Division> {
    let path = draft_path(workspace, &intake.settings)?;
    let old = workspace.read(&path);
    let is_kept = old.is_some() && !redraft;
    let mut text = old.unwrap_or_default();
    let mut suggestions = 0;
    let mut saved_as = None;
    if !is_kept {
        let facts = RepoFacts::gather(workspace, from_layout)?;
        let mut draft = split::propose(&Survey { tickets: &intake.places, ..facts.survey() });
        division::follow_tickets(&mut draft, &intake.tickets, &intake.places);
        draft.suggestions = guessed_lanes(intake, &Places::new(&facts.files), advisor);
        suggestions = draft.suggestions.len();
        text = split::with_comments_of(&text, &draft.yaml());
        // The draft is written before it is loaded, so that there is something to mend if it fails.
        saved_as = workspace.replace(&path, &text)?;
    }
    let policy = load_draft(workspace, &path, &text)?;
    let tickets = place_tickets(&policy, intake);
    Ok(Division { path, is_kept, saved_as, policy, tickets, suggestions })
}

/// Guesses a lane for each ticket that names no path: by its title, and failing that by the advisor.
fn guessed_lanes(intake: &Intake, known: &Places, advisor: Advisor) -> Vec<DraftLane> {
    let vague = intake.tickets.iter().zip(&intake.places).filter(|(_, paths)| paths.is_empty());
    let by_title: Vec<(&Ticket, Vec<String>)> =
        vague.map(|(ticket, _)| (ticket, known.guess(ticket))).collect();
    let unplaced = by_title.iter().filter(|(_, paths)| paths.is_empty());
    let to_ask: Vec<&Ticket> = unplaced.map(|(ticket, _)| *ticket).take(MOST_ASKED).collect();
    let answer = match &intake.settings.advisor {
        Some(engine) if !to_ask.is_empty() => advisor(engine, division::advisors_brief(&to_ask)),
        _ => None,
    };
    let mut advised = known.advised(&answer.unwrap_or_default());
    let mut lanes = Vec::new();
    for (ticket, paths) in by_title {
        if !paths.is_empty() {
            lanes.push(guessed_lane(ticket, "its title", paths));
        } else if let Some(paths) = advised.remove(&ticket.written.number) {
            lanes.push(guessed_lane(ticket, "the advisor", paths));
        }
    }
    lanes
}

fn guessed_lane(ticket: &Ticket, guessed_by: &str, allow: Vec<String>) -> DraftLane {
    let number = ticket.written.number;
    DraftLane {
        name: format!("ticket-{number}"),
        description: format!("Ticket {number}, by {guessed_by} - {}", ticket.title()),
        allow,
        ..DraftLane::default()
    }
}

/// Runs the brief as an ordinary read-only job, and returns its answer.
pub fn ask_advisor(ctx: &mut Context, engine: &EngineName, brief: String) -> Result<String> {
    let run = Run {
        brief: Brief::parse(brief.into_bytes())?,
        name: Some("Which files would these tickets change?".to_owned()),
        on: None,
        ask: RouteRequest::new(
            Kind::Intel,
            Some(engine.clone()).filter(|name| name.as_str() != EngineName::AUTO),
        ),
        access: Access::Read,
        commit: false,
        model_options: Default::default(),
        batons: Default::default(),
    };
    let id = run::run(ctx, &run)?;
    match follow::to_its_end(ctx, &id)?.facts.state {
        EndState::Done => {
            Ok(files::tail(&ctx.home().job(&id).output().last_message, limits::MESSAGE_BYTES))
        }
        state => Err(Code::NoEngine.because(format!("job {id} ended as {state}"))),
    }
}

/// Makes the draft the lane file, as it is. `intake` is None if the tickets cannot be read just now.
pub fn confirm(workspace: &Workspace, intake: Option<&Intake>, force: bool) -> Result<Division> {
    let path = draft_path(workspace, &workspace.sources.load()?.backlog)?;
    let text = workspace.read(&path).ok_or_else(|| {
        Code::NotFound.because(format!("there is no draft at {path}")).hint("lanelog divide")
    })?;
    let policy = load_draft(workspace, &path, &text)?;
    let lane_path = workspace.sources.spelled(LANE_FILE);
    let old = workspace.read(&lane_path);
    let text = split::with_comments_of(old.as_deref().unwrap_or_default(), &text);
    if policy.lanes.is_empty() {
        return Err(Code::BadPolicy
            .because(format!("{path} has no lanes"))
            .hint("lanelog divide --redraft"));
    }
    if old.is_some_and(|old| old != text) && !force {
        let error =
            Code::NotOurs.because(format!("there is a {lane_path} already, and the draft differs"));
        return Err(error.hint(
            "to replace it, keeping a copy and its comments: lanelog divide --confirm --force",
        ));
    }
    let saved_as = workspace.replace(&lane_path, &text)?;
    let tickets = intake.map(|intake| place_tickets(&policy, intake)).unwrap_or_default();
    Ok(Division { path: lane_path, is_kept: false, saved_as, policy, tickets, suggestions: 0 })
}
