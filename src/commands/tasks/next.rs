//! The task as a state machine: which step comes next.
//!
//! [`next`] is pure, and all that it remembers is in the ledger. So the driver, the board, `repair` and
//! the simulation agree, and any process can take a task over between any two steps.
//!
//! To add a step, add a [`Step`], return it from [`next`] at its place in the order, and perform it in
//! `workflows/driver/drive.rs`. Performing it must record an event that makes [`next`] move on.

use crate::events::{BatonState, JobId, Outcome, ReviewVerdict, TaskOptions};
use crate::limits;
use crate::platform::git::Oid;
use crate::projections::{Finish, Milestone, State, Task};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    OpenDesk,
    /// Bring in what others have pushed to the followed pull request, and its base if that conflicts.
    CatchUp,
    RunJob(JobReason),
    Wait(Awaited),
    /// Run the repository's commit hooks on the jobs' work, or record that `--no-verify` skips them.
    RunHooks(Oid),
    /// Give the branch the history that its pull request is to show. A landing does that by itself.
    Squash(Oid),
    /// Check what the commit holds, and that it stays within the task's lanes.
    Validate(Oid),
    Gate(Oid),
    /// Start a job that reviews the commit.
    Review(Oid),
    /// Spend one of the task's `--fix` rounds on this failure.
    SendBack(Finish),
    /// Merge the target into the branch, with conflict markers for a worker to resolve.
    OpenConflict,
    /// Check that no marker is left, and make the branch linear again.
    ResolveConflict,
    OpenPullRequest(Oid),
    Enqueue(Oid),
    ClearDesk,
    Finish(Finish),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobReason {
    /// The brief, feedback on the work, or a message.
    Asked,
    /// The work was sent back for this failure.
    Fix(Outcome),
    /// The last job ended at a usage limit, and the user asked to wait for the reset.
    AfterLimit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The job that is writing in the task's worktree.
    Job(JobId),
    /// The review job, whose verdict is then recorded.
    Review(JobId),
    /// The release of lanes that other tasks hold. The commit is then validated again.
    Lanes(Oid),
    /// The land queue's answer.
    Landing,
}

/// What [`next`] needs to know that the ledger cannot say, because people can change it behind our back.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Where the task's branch is. There is none if the branch or its target is gone.
    pub tip: Option<Oid>,
    /// Whether the branch changes nothing that the target lacks.
    pub is_unchanged: bool,
    /// Whether `spawn` gave the task a brief and a desk, and nobody has done anything there.
    pub is_unstarted: bool,
    /// Whether the branch lacks the merge of the task's open conflict.
    pub lacks_conflict_merge: bool,
    /// Whether the latest validation failed only because other tasks hold the lanes.
    pub met_only_held_lanes: bool,
    /// Whether the repository has commit hooks that have yet to clear the jobs' work.
    pub are_hooks_due: bool,
    /// Whether the branch is to be pushed, and is not yet squashed, worded and signed.
    pub needs_squash: bool,
}

impl Facts {
    /// Returns the facts as the ledger last knew them, for those who only look and do not ask git.
    pub fn recorded(task: &Task) -> Self {
        let desk_base = task.desk().map(|desk| desk.base.clone());
        Self {
            tip: task.work().tip.clone().or(desk_base),
            is_unchanged: task.baton.state == BatonState::Landed,
            ..Self::default()
        }
    }
}

/// Returns what the task needs now. For a task with no driver, that is what a new driver would do first.
pub fn next(state: &State, task: &Task, facts: &Facts) -> Step {
    let options = task.options.clone().unwrap_or_default();
    if let Some(awaited) = under_way(state, task) {
        return Step::Wait(awaited);
    }
    let result = task.driver.as_ref().and_then(|driver| driver.result.as_ref());
    // A message does not start job after job on an engine that keeps failing.
    let has_job_failed = result.is_some_and(|result| is_failure_of_job(result.outcome));
    // Nor does one that was overtaken by the merge of the task's pull request.
    let has_landed = task.baton.state == BatonState::Landed;
    let must_tell = task.has_message_due() && !has_job_failed && !has_landed && !options.no_worker;
    if !must_tell {
        if let Some(asked) = waiting_for_answer(task)
            && (result.is_some() || task.work().job_due)
        {
            return asked;
        }
        if let Some(result) = result {
            return answer(task, &options, facts, result);
        }
    }
    if let Some(step) = towards_a_commit(task, &options, facts) {
        return step;
    }
    let Some(tip) = &facts.tip else {
        let detail = format!("the branch of {} or its target {} is gone", task.slug, task.target);
        return Step::Finish(Finish::because(Outcome::Error, &detail));
    };
    if facts.is_unchanged && task.baton.state == BatonState::Landed {
        return after_landing(task, &options);
    }
    towards_delivery(task, &options, facts, tip)
}

/// Returns what another process is doing for the task, if anything.
fn under_way(state: &State, task: &Task) -> Option<Awaited> {
    if let Some(job) = task.worktree().and_then(|path| state.custody.writers.get(path)) {
        return Some(Awaited::Job(job.clone()));
    }
    let is_being_landed = state.custody.integrator_of(&task.id).is_some();
    (task.awaits_landing() || is_being_landed).then_some(Awaited::Landing)
}

fn is_failure_of_job(outcome: Outcome) -> bool {
    matches!(
        outcome,
        Outcome::EngineFailed
            | Outcome::LimitHit
            | Outcome::Budget
            | Outcome::Stopped
            | Outcome::Refused
    )
}

/// Returns the step that leaves the task with the user, if its worker has asked them something.
fn waiting_for_answer(task: &Task) -> Option<Step> {
    let question = task.open_questions().next()?.question();
    Some(Step::Finish(Finish { outcome: Outcome::Asked, detail: question.cloned() }))
}

/// Returns the step that leaves the task with the user, if it has comments that keep it from landing.
fn waiting_for_comments(task: &Task) -> Option<Step> {
    let has_comments = task.work().comments.blocking().next().is_some();
    has_comments.then(|| Step::Finish(Outcome::Commented.into()))
}

/// Returns what follows from a failed job or check, or from the land queue's answer.
fn answer(task: &Task, options: &TaskOptions, facts: &Facts, result: &Finish) -> Step {
    let limits_hit = task.driver.as_ref().map_or(0, |driver| driver.limits_hit);
    match (result.outcome, &facts.tip) {
        (Outcome::Landed, _) => after_landing(task, options),
        // A comment has taken the task out of the land queue.
        (Outcome::Review, _) => {
            waiting_for_comments(task).unwrap_or_else(|| Step::Finish(result.clone()))
        }
        // A job gives up after two attempts, so a new one is started, up to `RESETS` times.
        (Outcome::LimitHit, _) if options.wait_for_reset && limits_hit <= limits::RESETS => {
            Step::RunJob(JobReason::AfterLimit)
        }
        // A lane that is merely in use is a reason to wait, and not to undo the work.
        (Outcome::OutOfLane, Some(tip)) if facts.met_only_held_lanes => {
            Step::Wait(Awaited::Lanes(tip.clone()))
        }
        _ => fix_or_finish(task, options, result.clone()),
    }
}

fn fix_or_finish(task: &Task, options: &TaskOptions, failure: Finish) -> Step {
    if failure.outcome.is_fixable() && has_fix_left(task, options) {
        Step::SendBack(failure)
    } else {
        Step::Finish(failure)
    }
}

pub(super) fn has_fix_left(task: &Task, options: &TaskOptions) -> bool {
    !options.no_worker && task.work().fixes_used < options.fix
}

/// Returns the next step while the branch is not yet ready to be checked.
fn towards_a_commit(task: &Task, options: &TaskOptions, facts: &Facts) -> Option<Step> {
    let work = task.work();
    if task.worktree().is_none() {
        return Some(match task.baton.state {
            BatonState::Landed if !work.job_due => Step::Finish(Outcome::Landed.into()),
            _ => Step::OpenDesk,
        });
    }
    let has_caught_up = task.driver.as_ref().is_some_and(|driver| driver.has_caught_up);
    if task.is_followed() && !has_caught_up && work.conflict.is_none() {
        return Some(Step::CatchUp);
    }
    let fixing = work.fixing.as_ref().map(|failure| failure.outcome);
    let wants_conflict = match work.conflict {
        None => fixing == Some(Outcome::Conflict),
        // A crash came between the record of the conflict and its checkout.
        Some(_) => facts.lacks_conflict_merge && fixing.is_some(),
    };
    // Commits can conflict one by one and yet merge as a whole, which leaves a worker nothing to do.
    let has_merged_cleanly =
        work.conflict.as_ref().is_some_and(|conflict| conflict.paths.is_empty());
    let wants_job = work.job_due
        || facts.is_unstarted
        || task.has_message_due()
        || (fixing.is_some() && !has_merged_cleanly);
    if wants_conflict && !options.no_worker {
        Some(Step::OpenConflict)
    } else if wants_job && !options.no_worker {
        Some(Step::RunJob(fixing.map_or(JobReason::Asked, JobReason::Fix)))
    } else if work.conflict.is_some() {
        Some(Step::ResolveConflict)
    } else {
        None
    }
}

/// Takes one commit through its checks, the cheapest first. A new commit starts from the beginning.
fn towards_delivery(task: &Task, options: &TaskOptions, facts: &Facts, tip: &Oid) -> Step {
    let has_reached =
        |milestone| task.driver.as_ref().is_some_and(|driver| driver.has_reached(tip, milestone));
    if facts.are_hooks_due {
        Step::RunHooks(tip.clone())
    } else if facts.needs_squash {
        Step::Squash(tip.clone())
    } else if !has_reached(Milestone::Validated) {
        Step::Validate(tip.clone())
    } else if !has_reached(Milestone::Gated) {
        Step::Gate(tip.clone())
    } else if let Some(asked) = waiting_for_answer(task)
        && (options.review || options.pr || options.land)
    {
        asked
    } else if options.review && !task.work().review_passed(tip) {
        towards_a_review(task, options, tip)
    } else if options.pr && !has_reached(Milestone::InPullRequest) {
        Step::OpenPullRequest(tip.clone())
    } else if options.follow {
        Step::Finish(Outcome::Following.into())
    } else if options.land {
        waiting_for_comments(task).unwrap_or_else(|| Step::Enqueue(tip.clone()))
    } else {
        Step::Finish(Outcome::Review.into())
    }
}

/// A block stands for as long as the commit does. A review that gave no verdict is asked for again.
fn towards_a_review(task: &Task, options: &TaskOptions, tip: &Oid) -> Step {
    let Some(review) = task.work().review.as_ref().filter(|review| review.commit == *tip) else {
        return Step::Review(tip.clone());
    };
    match review.verdict {
        None => Step::Wait(Awaited::Review(review.job.clone())),
        Some(ReviewVerdict::Block) => {
            let block = Finish { outcome: Outcome::ReviewBlocked, detail: review.detail.clone() };
            fix_or_finish(task, options, block)
        }
        Some(_) => Step::Review(tip.clone()),
    }
}

fn after_landing(task: &Task, options: &TaskOptions) -> Step {
    if task.desk().is_some() && options.goes_to_the_end() && !options.keep {
        Step::ClearDesk
    } else {
        Step::Finish(Outcome::Landed.into())
    }
}

/// Whether the task's work has landed and its driver died before it could clear the desk. The ledger
/// cannot say whether a person has committed there since, so the caller must ask git.
pub fn has_desk_to_clear(state: &State, task: &Task) -> bool {
    task.driver_lost
        && task.driver.is_none()
        && next(state, task, &Facts::recorded(task)) == Step::ClearDesk
}
