//! Makes a plan of the tracker's open tickets that have a label.

use std::collections::{BTreeMap, BTreeSet};

use super::{Workspace, sources};
use crate::error::{Code, Error, Result};
use crate::events::Scope;
use crate::policy::backlog::{self, Settings, Ticket, Tracker};
use crate::policy::lanes::Policy;

/// Returns the text of a plan file. `is_done` says whether a ticket's work has landed outside this plan, since
/// that does not close the ticket. `warn` is told of each ticket that has the label, and is left out.
pub fn plan(
    workspace: &Workspace,
    label: &str,
    is_done: &dyn Fn(u64) -> Result<bool>,
    warn: &mut dyn FnMut(String),
) -> Result<String> {
    let policy = workspace.sources.load()?;
    let settings = Settings { state: "open", ..policy.backlog.clone() };
    let open = sources::read(workspace, &settings, None)?;
    if settings.tracker == Tracker::Forge && open.len() >= settings.limit {
        return Err(Code::TooMany
            .because(format!(
                "only {} of the open tickets were read, so some could be missed",
                open.len()
            ))
            .hint("raise `intake.github.limit` in .lanelog/config.yaml"));
    }
    let has_label = |ticket: &&Ticket| {
        ticket.written.labels.iter().any(|it| it.to_lowercase() == label.to_lowercase())
    };
    let mut chosen: Vec<&Ticket> = open.iter().filter(has_label).collect();
    if chosen.is_empty() {
        return Err(no_such_label(label, &open));
    }
    let mut done = BTreeSet::new();
    for ticket in &chosen {
        for number in ticket.blocked_by.iter().chain([&ticket.written.number]) {
            if is_done(*number)? {
                done.insert(*number);
            }
        }
    }
    for ticket in chosen.extract_if(.., |ticket| done.contains(&ticket.written.number)) {
        warn(format!("ticket {} is left out, since its work has landed", ticket.written.number));
    }
    leave_out_strangers(workspace, &settings, &mut chosen, warn)?;
    let mut tasks = with_boundaries(&policy, &chosen, warn);
    let numbers = open.iter().map(|ticket| ticket.written.number);
    leave_out_blocked(numbers.filter(|number| !done.contains(number)), &mut tasks, warn);
    if tasks.is_empty() {
        let error = Code::NothingChecked.because(format!("no ticket labelled {label} can run"));
        return Err(error.hint("deal with what is said of each above"));
    }
    Ok(backlog::plan::yaml(&tasks))
}

/// Gives each ticket its boundary, and leaves out one whose boundary cannot be read.
fn with_boundaries<'a>(
    policy: &Policy,
    tickets: &[&'a Ticket],
    warn: &mut dyn FnMut(String),
) -> Vec<(&'a Ticket, Scope)> {
    let mut tasks = Vec::new();
    for &ticket in tickets {
        let checked = ticket.boundary(policy).and_then(|boundary| {
            policy.require_lanes(&boundary.scope.lanes)?;
            Ok(boundary)
        });
        match checked {
            Ok(boundary) => {
                boundary.warnings.into_iter().for_each(&mut *warn);
                tasks.push((ticket, boundary.scope));
            }
            Err(error) => {
                let hint = error.hint.as_deref().unwrap_or_default();
                warn(format!("ticket {} is left out: {error}\n{hint}", ticket.written.number));
            }
        }
    }
    tasks
}

fn no_such_label(label: &str, open: &[Ticket]) -> Error {
    const MOST_LISTED: usize = 20;
    let labels = open.iter().flat_map(|ticket| &ticket.written.labels).map(String::as_str);
    let labels = Vec::from_iter(BTreeSet::from_iter(labels).into_iter().take(MOST_LISTED));
    let hint = match labels[..] {
        [] => "none has any label; `lanelog intake` shows the tickets".to_owned(),
        _ => format!("the open tickets have {}", labels.join(", ")),
    };
    Code::NotFound.because(format!("no open ticket has the label {label}")).hint(hint)
}

/// A form can label a ticket, and its author can edit it afterwards. So a label does not show that anyone who may
/// give a worker orders has read the text.
fn leave_out_strangers(
    workspace: &Workspace,
    settings: &Settings,
    chosen: &mut Vec<&Ticket>,
    warn: &mut dyn FnMut(String),
) -> Result<()> {
    if settings.tracker != Tracker::Forge {
        return Ok(());
    }
    let forge = workspace.forge(settings)?;
    let mut may_push = BTreeMap::new();
    for author in chosen.iter().filter_map(|ticket| ticket.written.author.as_ref()) {
        if !may_push.contains_key(author) {
            may_push.insert(author.clone(), !author.name.is_empty() && forge.may_push(author)?);
        }
    }
    chosen.retain(|ticket| {
        let Some(stranger) = ticket.written.author.as_ref().filter(|it| !may_push[*it]) else {
            return true;
        };
        let number = ticket.written.number;
        warn(format!(
            "ticket {number} is left out, since its author, {}, may not push to the repository\n\
             read it, and then: lanelog go --ticket {number} --land",
            stranger.name
        ));
        false
    });
    Ok(())
}

/// Leaves out each ticket that is blocked by an open one which the plan will not do.
fn leave_out_blocked(
    open: impl Iterator<Item = u64>,
    tasks: &mut Vec<(&Ticket, Scope)>,
    warn: &mut dyn FnMut(String),
) {
    let planned: BTreeSet<u64> = tasks.iter().map(|(ticket, _)| ticket.written.number).collect();
    let mut undone: Vec<u64> = open.filter(|number| !planned.contains(number)).collect();
    while let Some(blocker) = undone.pop() {
        for (ticket, _) in tasks.extract_if(.., |(ticket, _)| ticket.blocked_by.contains(&blocker))
        {
            let blocked = ticket.written.number;
            warn(format!(
                "ticket {blocked} is left out, since it is blocked by ticket {blocker}, which is open and not in the plan"
            ));
            undone.push(blocked);
        }
    }
}
