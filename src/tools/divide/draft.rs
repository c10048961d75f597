//! `divide`: a draft of the lane file from tickets and history, and its confirmation.

use std::collections::BTreeMap;

use super::Workspace;
use super::intake::Intake;
use super::survey::Facts;
use crate::error::{Code, Error, Result};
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

/// The most tickets that one advisor's job is asked about.
const MOST_ASKED: usize = 50;

pub struct Division {
    pub path: String,
    /// Whether an earlier draft was left as it is.
    pub is_kept: bool,
    pub saved_as: Option<String>,
    pub policy: Policy,
    pub tickets: Vec<Placed>,
    pub suggestions: usize,
}

/// Given a brief, it returns an engine's answer.
pub type Advisor<'a> = &'a mut dyn FnMut(&EngineName, String) -> Option<String>;

fn draft_path(workspace: &Workspace, settings: &Settings) -> Result<String> {
    let path = format!("{}/{}", workspace.sources.folder(), settings.draft_path);
    if workspace.sources.paths().any(|it| *it == path) {
        return Err(Code::BadPolicy
            .because(format!("`divide.draft_path` is {path}, which is part of the policy"))
            .hint("name another file"));
    }
    Ok(path)
}

fn load(workspace: &Workspace, path: &str, text: &str) -> Result<Policy> {
    let in_draft = |error: Error| {
        error
            .code
            .because(error.to_string().replace(&format!("\n{LANE_FILE}:"), &format!("\n{path}:")))
    };
    workspace.sources.clone().with(LANE_FILE, text).load().map_err(|error| {
        in_draft(error).hint("mend the draft, or start over: lanelog divide --redraft")
    })
}

fn place(policy: &Policy, intake: &Intake) -> Vec<Placed> {
    intake
        .tickets
        .iter()
        .zip(&intake.places)
        .map(|(ticket, paths)| Placed::new(policy, ticket, paths))
        .collect()
}

pub fn draft(
    workspace: &Workspace,
    intake: &Intake,
    (redraft, from_layout): (bool, bool),
    advisor: Advisor,
) -> Result<Division> {
    let (path, mut suggestions) = (draft_path(workspace, &intake.settings)?, 0);
    let old = workspace.read(&path);
    let is_kept = old.is_some() && !redraft;
    let mut text = old.unwrap_or_default();
    if !is_kept {
        let facts = Facts::gather(workspace, from_layout)?;
        let mut draft = split::propose(&Survey { tickets: &intake.places, ..facts.survey() });
        division::follow_tickets(&mut draft, &intake.tickets, &intake.places);
        draft.suggestions = guesses(intake, &Places::new(&facts.files), advisor);
        (text, suggestions) =
            (split::with_comments_of(&text, &draft.yaml()), draft.suggestions.len());
    }
    // A new draft is written even if the seats do not fit it, so that there is something to mend.
    let saved_as = if is_kept { None } else { workspace.replace(&path, &text)? };
    let policy = load(workspace, &path, &text)?;
    Ok(Division { tickets: place(&policy, intake), path, is_kept, saved_as, policy, suggestions })
}

/// For tickets that name no path: by their titles, and failing that by the advisor.
fn guesses(intake: &Intake, known: &Places, advisor: Advisor) -> Vec<DraftLane> {
    let vague = intake.tickets.iter().zip(&intake.places).filter(|(_, paths)| paths.is_empty());
    let guessed: Vec<(&Ticket, Vec<String>)> =
        vague.map(|(ticket, _)| (ticket, known.guess(ticket))).collect();
    let open: Vec<&Ticket> = guessed
        .iter()
        .filter(|(_, paths)| paths.is_empty())
        .map(|(ticket, _)| *ticket)
        .take(MOST_ASKED)
        .collect();
    let answer = intake
        .settings
        .advisor
        .as_ref()
        .filter(|_| !open.is_empty())
        .and_then(|engine| advisor(engine, division::advisors_brief(&open)));
    let mut advised: BTreeMap<u64, Vec<String>> = known.advised(&answer.unwrap_or_default());
    let lane = |(ticket, paths): (&Ticket, Vec<String>)| {
        let number = ticket.written.number;
        let (by, allow) = if paths.is_empty() {
            ("the advisor", advised.remove(&number)?)
        } else {
            ("its title", paths)
        };
        let description = format!("Ticket {number}, by {by} - {}", ticket.title());
        Some(DraftLane {
            name: format!("ticket-{number}"),
            description,
            allow,
            ..DraftLane::default()
        })
    };
    guessed.into_iter().filter_map(lane).collect()
}

/// An ordinary read-only job.
pub fn ask_advisor(ctx: &mut Context, engine: &EngineName, brief: String) -> Result<String> {
    let run = Run {
        brief: Brief::parse(brief.into_bytes())?,
        name: Some("Which files would these tickets change?".to_owned()),
        on: None,
        ask: RouteRequest::new(
            Kind::Intel,
            Some(engine.clone()).filter(|it| it.as_str() != EngineName::AUTO),
        ),
        access: Access::Read,
        commit: false,
        tuning: Default::default(),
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
    let (policy, old) = (load(workspace, &path, &text)?, workspace.read(LANE_FILE));
    let text = split::with_comments_of(old.as_deref().unwrap_or_default(), &text);
    if policy.lanes.is_empty() {
        return Err(Code::BadPolicy
            .because(format!("{path} has no lanes"))
            .hint("lanelog divide --redraft"));
    } else if old.is_some_and(|old| old != text) && !force {
        let error =
            Code::NotOurs.because(format!("there is a {LANE_FILE} already, and the draft differs"));
        return Err(error.hint(
            "to replace it, keeping a copy and its comments: lanelog divide --confirm --force",
        ));
    }
    let (saved_as, tickets) = (
        workspace.replace(LANE_FILE, &text)?,
        intake.map(|it| place(&policy, it)).unwrap_or_default(),
    );
    Ok(Division {
        path: LANE_FILE.to_owned(),
        is_kept: false,
        saved_as,
        policy,
        tickets,
        suggestions: 0,
    })
}
