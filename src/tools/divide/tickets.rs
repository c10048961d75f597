//! Turns a ticket into a task, or several into a plan.

use std::path::Path;

use super::Workspace;
use super::intake::Intake;
use super::sources::read;
use crate::error::{Code, IoContext, Result};
use crate::events::{Scope, Slug};
use crate::platform::files;
use crate::policy::backlog::division::{Placed, Places};
use crate::policy::backlog::{self, Ticket};
use crate::policy::brief::Brief;
use crate::policy::lanes::{Pattern, Policy};

/// What `--ticket` stands for.
pub struct Assignment {
    pub name: Slug,
    pub brief: Brief,
    pub scope: Scope,
}

/// Makes a task of a ticket. A `scope` that the user gave outranks the ticket's, and `more` follows the
/// ticket's text in the brief.
pub fn assignment(
    workspace: &Workspace,
    number: u64,
    more: Option<&Brief>,
    mut scope: Scope,
) -> Result<Assignment> {
    let policy = workspace.sources.load()?;
    let unknown = || {
        Code::NotFound
            .because(format!("there is no open ticket {number}"))
            .hint("`lanelog intake --json` lists them")
    };
    let ticket = read(workspace, &policy.backlog, Some(number))?.pop().ok_or_else(unknown)?;
    if scope.lanes.is_empty() && scope.allow.is_empty() {
        let paths = if ticket.paths.is_empty() {
            Vec::new()
        } else {
            Places::new(&workspace.tracked_files()?).of(&ticket)
        };
        scope = Scope { seat: scope.seat, ..boundary(&policy, &ticket, &paths) };
    }
    scope.seat = scope.seat.or(ticket.seat.clone());
    let mut brief = ticket.brief();
    if let Some(more) = more {
        brief += &format!("\n{}", more.as_str());
    }
    Ok(Assignment {
        name: Slug::from_sentence(&format!("ticket {number}")),
        brief: Brief::parse(brief.into_bytes())?,
        scope,
    })
}

/// Returns the lane that a ticket names, or else the lanes of its `paths`. If the policy has no lanes,
/// the boundary is the patterns that the ticket names.
fn boundary(policy: &Policy, ticket: &Ticket, paths: &[String]) -> Scope {
    let mut scope = Scope { seat: ticket.seat.clone(), ..Scope::default() };
    if policy.lanes.is_empty() {
        let patterns = ticket.paths.iter().filter_map(|text| Pattern::parse(text).ok());
        scope.allow = patterns.map(|pattern| pattern.text).collect();
    } else if let Some(named) = &ticket.lane {
        let mut declared = policy.lanes.iter().map(|lane| &lane.name);
        let same = declared.find(|name| name.as_str().eq_ignore_ascii_case(named.as_str()));
        scope.lanes.push(same.unwrap_or(named).clone());
    } else {
        scope.lanes = Placed::new(policy, ticket, paths).lanes;
    }
    scope
}

/// Writes the plan file of `divide --plan`. A different file that is there is replaced only if `force` is set.
pub fn write_plan(workspace: &Workspace, intake: &Intake, file: &Path, force: bool) -> Result<()> {
    if intake.tickets.is_empty() {
        return Err(Code::NothingChecked
            .because("there are no tickets to make a plan of")
            .hint("lanelog start"));
    }
    let policy = workspace.sources.load()?;
    let tickets = intake.tickets.iter().zip(&intake.places);
    let tasks: Vec<(&Ticket, Scope)> =
        tickets.map(|(ticket, paths)| (ticket, boundary(&policy, ticket, paths))).collect();
    let text = backlog::plan::yaml(&tasks);
    if let Some(old) = files::if_present(std::fs::read_to_string(file)).cannot("read", file)? {
        if old == text {
            return Ok(());
        }
        if !force {
            return Err(Code::NotOurs
                .because(format!("{} is there already, and differs", file.display()))
                .hint("name another file; or replace it with --force, which keeps a copy"));
        }
        workspace
            .keep_copy(&file.file_name().unwrap_or_default().to_string_lossy(), old.as_bytes())?;
    }
    files::write_shared(file, text.as_bytes())
}
