//! Checks a boundary before anything is made for it, and gives it a seat.

use super::slips;
use crate::error::{Code, Result};
use crate::events::Scope;
use crate::policy::lanes::{self, Case, Held, Policy};
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

/// How strictly [`fit`] treats a boundary.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether to pick a seat even for a lane whose `owner` names no role.
    pub always_seated: bool,
    /// Whether to accept a retired lane, a seat of another role than the lane needs, and a pattern with a slip.
    pub force: bool,
}

/// Refuses a boundary that no work could pass. Returns it with its seat, and with the lanes that
/// it is sure to need.
pub fn fit(
    ctx: &Context,
    project: &ProjectRepo,
    policy: &Policy,
    scope: &Scope,
    rules: Rules,
) -> Result<Scope> {
    if lanes::is_unbounded(policy.digest, scope) {
        return Ok(Scope::default());
    }
    let mut notes = slips::notes(policy, &project.root)?;
    if !rules.force {
        notes.extend(slips::check_allow(&scope.allow, &project.root)?);
    }
    for note in notes {
        ctx.warn(note);
    }
    let no_changes =
        Case { scope, changes: &[], held: &Held::default(), permits: &[], quality: None };
    if let Some(problem) = lanes::judge(policy, &no_changes)?.problems.first() {
        return Err(Code::SeatRefused
            .because(problem)
            .hint("choose another --seat, or change its card"));
    }
    if !rules.force {
        check_lanes_and_seat(policy, scope)?;
    }
    let mut scope = scope.clone();
    let is_ordinary = !scope.lanes.is_empty() && !scope.lanes.iter().any(|lane| lane.is_policy());
    if scope.seat.is_none()
        && is_ordinary
        && (rules.always_seated || !policy.roles_of(&scope.lanes).is_empty())
    {
        let here = project::known(ctx, &project.repo);
        let desks =
            ctx.state().board.desks().filter(|(task, _)| Some(&task.project) == here.as_ref());
        let in_use: Vec<_> = desks.filter_map(|(task, _)| task.scope.seat.as_ref()).collect();
        scope.seat = policy.seat_for(&scope.lanes, &in_use)?;
    }
    if scope.lanes.is_empty() {
        scope.around = policy.lanes_around(&scope.allow);
    }
    Ok(scope)
}

fn check_lanes_and_seat(policy: &Policy, scope: &Scope) -> Result<()> {
    if let Some(lane) =
        scope.lanes.iter().find(|name| policy.lane(name).is_some_and(|lane| lane.retired))
    {
        let error = Code::SeatRefused.because(format!("the lane {lane} is retired"));
        return Err(
            error.hint("choose another, or open a desk there anyway with `lanelog spawn --force`")
        );
    }
    if let Some(seat) = &scope.seat
        && let Some(role) = policy.role_lacking(seat, &scope.lanes)
    {
        return Err(Code::SeatRefused
            .because(format!("the lane needs a {role} seat, and {seat} is not one"))
            .hint("leave --seat out to get one that fits"));
    }
    Ok(())
}
