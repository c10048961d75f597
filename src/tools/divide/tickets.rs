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

/// What the user has said of the boundary outranks the ticket, and their words follow its text.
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
            Places::new(&workspace.files()?).of(&ticket)
        };
        scope = Scope { seat: scope.seat, ..boundary(&policy, &ticket, &paths) };
    }
    scope.seat = scope.seat.or(ticket.seat.clone());
    let brief = ticket.brief() + &more.map(|it| format!("\n{}", it.as_str())).unwrap_or_default();
    Ok(Assignment {
        name: Slug::from_sentence(&format!("ticket {number}")),
        brief: Brief::parse(brief.into_bytes())?,
        scope,
    })
}

/// The lane that it names, or else those of its `paths`. With no lanes, it is the patterns that it names.
fn boundary(policy: &Policy, ticket: &Ticket, paths: &[String]) -> Scope {
    let (mut scope, mut names) = (
        Scope { seat: ticket.seat.clone(), ..Scope::default() },
        policy.lanes.iter().map(|it| &it.name),
    );
    match &ticket.lane {
        _ if policy.lanes.is_empty() => {
            scope.allow.extend(
                ticket.paths.iter().filter_map(|it| Some(it.parse::<Pattern>().ok()?.to_string())),
            );
        }
        Some(lane) => scope.lanes.push(
            names
                .find(|it| it.as_str().eq_ignore_ascii_case(lane.as_str()))
                .unwrap_or(lane)
                .clone(),
        ),
        None => scope.lanes = Placed::new(policy, ticket, paths).lanes,
    }
    scope
}

/// `divide --plan`. A file that is there is replaced only by `force`.
pub fn write_plan(workspace: &Workspace, intake: &Intake, file: &Path, force: bool) -> Result<()> {
    if intake.tickets.is_empty() {
        return Err(Code::NothingChecked
            .because("there are no tickets to make a plan of")
            .hint("lanelog start"));
    }
    let policy = workspace.sources.load()?;
    let tasks = intake
        .tickets
        .iter()
        .zip(&intake.places)
        .map(|(it, paths)| (it, boundary(&policy, it, paths)));
    let text = backlog::plan::yaml(&Vec::from_iter(tasks));
    match files::if_present(std::fs::read_to_string(file)).cannot("read", file)? {
        Some(old) if old == text => Ok(()),
        Some(_) if !force => Err(Code::NotOurs
            .because(format!("{} is there already, and differs", file.display()))
            .hint("name another file; or replace it with --force, which keeps a copy")),
        Some(old) => {
            workspace
                .keep(&file.file_name().unwrap_or_default().to_string_lossy(), old.as_bytes())?;
            files::write_shared(file, text.as_bytes())
        }
        None => files::write_shared(file, text.as_bytes()),
    }
}
