//! Turns a ticket into a task, or several into a plan.

use std::path::Path;

use super::Workspace;
use super::intake::Intake;
use super::sources::read;
use crate::error::{Code, IoContext, Result};
use crate::events::{Scope, Slug};
use crate::platform::files;
use crate::policy::backlog;
use crate::policy::brief::Brief;

/// What `--ticket` stands for.
pub struct Assignment {
    pub name: Slug,
    pub brief: Brief,
    pub scope: Scope,
    /// The user must be told each of these about the boundary.
    pub warnings: Vec<String>,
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
    let mut warnings = Vec::new();
    if scope.lanes.is_empty() && scope.allow.is_empty() {
        let boundary = ticket.boundary(&policy)?;
        scope = Scope { seat: scope.seat, ..boundary.scope };
        warnings = boundary.warnings;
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
        warnings,
    })
}

/// Writes the plan file of `divide --plan`. A different file that is there is replaced only if `force` is set.
/// Returns the warnings about the tickets' boundaries.
pub fn write_plan(
    workspace: &Workspace,
    intake: &Intake,
    file: &Path,
    force: bool,
) -> Result<Vec<String>> {
    if intake.tickets.is_empty() {
        return Err(Code::NothingChecked
            .because("there are no tickets to make a plan of")
            .hint("lanelog start"));
    }
    let policy = workspace.sources.load()?;
    let mut tasks = Vec::new();
    let mut warnings = Vec::new();
    for ticket in &intake.tickets {
        let boundary = ticket.boundary(&policy)?;
        tasks.push((ticket, boundary.scope));
        warnings.extend(boundary.warnings);
    }
    let text = backlog::plan::yaml(&tasks);
    if let Some(old) = files::if_present(std::fs::read_to_string(file)).cannot("read", file)? {
        if old == text {
            return Ok(warnings);
        }
        if !force {
            return Err(Code::NotOurs
                .because(format!("{} is there already, and differs", file.display()))
                .hint("name another file; or replace it with --force, which keeps a copy"));
        }
        workspace
            .keep_copy(&file.file_name().unwrap_or_default().to_string_lossy(), old.as_bytes())?;
    }
    files::write_shared(file, text.as_bytes())?;
    Ok(warnings)
}
