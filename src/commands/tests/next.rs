use super::kit::*;
use crate::commands::tasks::next::{self, Awaited, Facts, JobReason, Step};
use crate::limits;
use crate::projections::Finish;

/// Returns the facts of a branch that is at this commit.
fn at(tip: u8) -> Facts {
    Facts { tip: Some(commit(tip)), ..Facts::default() }
}

fn step_with(state: &State, facts: Facts) -> Step {
    next::next(state, &state.board.tasks[&id::<TaskId>("a")], &facts)
}

fn step(state: &State) -> Step {
    step_with(state, at(1))
}

fn checked(check: CheckKind, failure: Option<Outcome>) -> Event {
    Event::CheckFinished(CheckFinished {
        task: id("a"),
        check,
        commit: commit(1),
        failure,
        detail: None,
    })
}

/// A worker has made commit 1, which has passed validation and the gate.
fn green(options: TaskOptions) -> Vec<Event> {
    events![
        worked("a", options),
        checked(CheckKind::Validation, None),
        checked(CheckKind::Gate, None)
    ]
}

fn gate_failed() -> Event {
    checked(CheckKind::Gate, Some(Outcome::GateFailed))
}

fn job_ran(job: &str, state: EndState) -> Vec<Event> {
    events![writer_queued(job, "a"), ran(job, state)]
}

fn driver_replaced(options: TaskOptions) -> Vec<Event> {
    events![driver_finished("a", Outcome::Lost), driver_started("a", options)]
}

fn one_fix() -> TaskOptions {
    TaskOptions { fix: 1, ..plain() }
}

fn with_review() -> TaskOptions {
    TaskOptions { review: true, land: true, ..plain() }
}

fn finish(outcome: Outcome) -> Step {
    Step::Finish(outcome.into())
}

#[test]
fn a_task_takes_its_steps_in_order() {
    let pr_opened = Event::PrOpened { task: id("a"), url: text("pull/1"), commit: commit(1) };
    let steps = [
        (Step::OpenDesk, desk_made("a")),
        (Step::RunJob(JobReason::Asked), events![writer_queued("job", "a")]),
        (Step::Wait(Awaited::Job(id("job"))), ran("job", EndState::Done)),
        (Step::Validate(commit(1)), events![checked(CheckKind::Validation, None)]),
        (Step::Gate(commit(1)), events![checked(CheckKind::Gate, None)]),
        (Step::Review(commit(1)), events![review_requested("a")]),
        (
            Step::Wait(Awaited::Review(id("review"))),
            events![review_finished("a", ReviewVerdict::Pass)],
        ),
        (Step::OpenPullRequest(commit(1)), events![pr_opened]),
        (Step::Enqueue(commit(1)), events![enqueued("a")]),
        (Step::Wait(Awaited::Landing), landed("a")),
        (Step::ClearDesk, events![removal_started("a"), desk_removed("a")]),
    ];
    let mut state = given![driven("a", TaskOptions { pr: true, ..with_review() })];
    for (expected, performed) in steps {
        assert_eq!(step(&state), expected);
        state = after(&state, performed);
    }
    assert_eq!(step(&state), finish(Outcome::Landed));
}

#[test]
fn green_work_is_left_for_review_unless_it_is_to_land() {
    assert_eq!(step(&given![green(plain())]), finish(Outcome::Review));
    assert_eq!(step(&given![green(landing_options())]), Step::Enqueue(commit(1)));
}

#[test]
fn a_new_commit_starts_its_checks_from_the_beginning() {
    let state = given![green(with_review()), reviewed("a", ReviewVerdict::Pass)];
    assert_eq!(step_with(&state, at(2)), Step::Validate(commit(2)));
}

#[test]
fn a_review_of_another_commit_does_not_count() {
    let request = Event::ReviewRequested { task: id("a"), job_id: id("review"), commit: commit(9) };
    let state = given![green(with_review()), request, review_finished("a", ReviewVerdict::Pass)];
    assert_eq!(step(&state), Step::Review(commit(1)));
}

#[test]
fn a_new_driver_checks_the_commit_again() {
    let state = given![green(landing_options()), driver_replaced(landing_options())];
    assert_eq!(step(&state), Step::Validate(commit(1)));
}

#[test]
fn a_failed_check_goes_back_to_the_worker_until_the_rounds_are_used() {
    let state = given![worked("a", one_fix()), gate_failed()];
    assert_eq!(step(&state), Step::SendBack(Outcome::GateFailed.into()));
    let state = after(&state, fix_started("a", Outcome::GateFailed));
    assert_eq!(step(&state), Step::RunJob(JobReason::Fix(Outcome::GateFailed)));
    let state = after(&state, job_ran("fix", EndState::Done));
    assert_eq!(step(&state), Step::Validate(commit(1)));
    assert_eq!(step(&after(&state, gate_failed())), finish(Outcome::GateFailed));
}

#[test]
fn the_death_of_a_driver_neither_loses_a_fix_nor_grants_another() {
    let state = given![
        worked("a", one_fix()),
        gate_failed(),
        fix_started("a", Outcome::GateFailed),
        driver_replaced(one_fix())
    ];
    assert_eq!(step(&state), Step::RunJob(JobReason::Fix(Outcome::GateFailed)));
    let state = after(&state, events![job_ran("fix", EndState::Done), gate_failed()]);
    assert_eq!(step(&state), finish(Outcome::GateFailed));
}

#[test]
fn no_worker_is_sent_for_what_is_not_the_fault_of_the_work() {
    for outcome in [Outcome::GateCouldNotRun, Outcome::Held] {
        let state = given![worked("a", one_fix()), checked(CheckKind::Gate, Some(outcome))];
        assert_eq!(step(&state), finish(outcome));
    }
}

#[test]
fn a_branch_that_is_taken_as_it_is_gets_no_worker() {
    let state = given![driven("a", TaskOptions { no_worker: true, ..one_fix() }), desk_made("a")];
    assert_eq!(step(&state), Step::Validate(commit(1)));
    assert_eq!(step(&after(&state, gate_failed())), finish(Outcome::GateFailed));
}

#[test]
fn a_job_that_did_not_finish_ends_the_task() {
    for (ending, outcome) in [
        (EndState::Failed, Outcome::EngineFailed),
        (EndState::Stopped, Outcome::Stopped),
        (EndState::LimitHit, Outcome::LimitHit),
    ] {
        let state = given![driven("a", one_fix()), desk_made("a"), job_ran("job", ending)];
        assert_eq!(step(&state), finish(outcome));
    }
}

#[test]
fn a_task_that_waits_for_resets_does_so_only_up_to_the_limit() {
    let mut state =
        given![driven("a", TaskOptions { wait_for_reset: true, ..plain() }), desk_made("a")];
    for number in 0..limits::RESETS {
        state = after(&state, job_ran(&format!("job-{number}"), EndState::LimitHit));
        assert_eq!(step(&state), Step::RunJob(JobReason::AfterLimit));
    }
    assert_eq!(
        step(&after(&state, job_ran("last", EndState::LimitHit))),
        finish(Outcome::LimitHit)
    );
}

#[test]
fn feedback_and_an_unstarted_desk_each_call_for_a_worker() {
    let feedback = Event::FeedbackGiven { task: id("a"), brief: digest("more") };
    let state = given![in_review("a"), feedback, driver_started("a", plain())];
    assert_eq!(step(&state), Step::RunJob(JobReason::Asked));
    let state = given![spawned("a"), driver_started("a", plain())];
    assert_eq!(
        step_with(&state, Facts { is_unstarted: true, ..at(0) }),
        Step::RunJob(JobReason::Asked)
    );
    assert_eq!(step(&state), Step::Validate(commit(1)));
}

#[test]
fn a_blocked_or_missing_review_never_leads_to_the_queue() {
    let blocked = given![green(with_review()), reviewed("a", ReviewVerdict::Block)];
    assert_eq!(step(&blocked), finish(Outcome::ReviewBlocked));
    let missing = given![green(with_review()), reviewed("a", ReviewVerdict::Missing)];
    assert_eq!(step(&missing), finish(Outcome::ReviewMissing));

    let retry = events![
        driver_replaced(with_review()),
        checked(CheckKind::Validation, None),
        checked(CheckKind::Gate, None)
    ];
    assert_eq!(step(&after(&blocked, retry.clone())), finish(Outcome::ReviewBlocked));
    assert_eq!(step(&after(&missing, retry)), Step::Review(commit(1)));
}

#[test]
fn a_block_uses_a_fix_round_if_there_is_one() {
    let state =
        given![green(TaskOptions { fix: 1, ..with_review() }), reviewed("a", ReviewVerdict::Block)];
    assert_eq!(step(&state), Step::SendBack(Outcome::ReviewBlocked.into()));
}

#[test]
fn a_conflict_is_opened_then_mended_then_resolved_and_checked_again() {
    let bounced = Event::LandingBounced { cause: Bounce::Conflict, setback: setback("a") };
    let state = given![green(TaskOptions { land: true, ..one_fix() }), enqueued("a"), bounced];
    assert_eq!(step(&state), Step::SendBack(Finish::because(Outcome::Conflict, "why")));
    let state = after(&state, fix_started("a", Outcome::Conflict));
    assert_eq!(step(&state), Step::OpenConflict);
    let state = after(&state, Event::ConflictOpened(conflict("a")));
    assert_eq!(
        step_with(&state, Facts { lacks_conflict_merge: true, ..at(1) }),
        Step::OpenConflict
    );
    assert_eq!(step_with(&state, at(6)), Step::RunJob(JobReason::Fix(Outcome::Conflict)));
    let state = after(&state, job_ran("fix", EndState::Done));
    assert_eq!(step_with(&state, at(7)), Step::ResolveConflict);
    let state = after(&state, Event::ConflictResolved { task: id("a"), commit: commit(8) });
    assert_eq!(step_with(&state, at(8)), Step::Validate(commit(8)));
}

#[test]
fn a_task_waits_for_lanes_that_are_merely_in_use() {
    let held = Facts { met_only_held_lanes: true, ..at(1) };
    let state =
        given![worked("a", plain()), checked(CheckKind::Validation, Some(Outcome::OutOfLane))];
    assert_eq!(step_with(&state, held), Step::Wait(Awaited::Lanes(commit(1))));
    assert_eq!(step_with(&state, at(1)), finish(Outcome::OutOfLane));
}

#[test]
fn a_postponed_entry_leaves_the_task_queued() {
    let state =
        given![green(landing_options()), enqueued("a"), Event::LandingPostponed(setback("a"))];
    assert_eq!(step(&state), Step::Finish(Finish::because(Outcome::Queued, "why")));
}

#[test]
fn a_desk_that_is_to_be_kept_is_not_cleared() {
    let state =
        given![green(TaskOptions { keep: true, ..landing_options() }), enqueued("a"), landed("a")];
    assert_eq!(step(&state), finish(Outcome::Landed));
}

#[test]
fn a_driver_that_died_after_the_landing_leaves_a_desk_to_clear() {
    let has_desk_to_clear =
        |state: &State| next::has_desk_to_clear(state, &state.board.tasks[&id::<TaskId>("a")]);
    let state = given![green(landing_options()), enqueued("a"), landed("a")];
    assert!(!has_desk_to_clear(&state));
    assert!(has_desk_to_clear(&after(&state, driver_finished("a", Outcome::Lost))));
}

#[test]
fn a_branch_that_is_gone_is_an_error() {
    let gone = Finish::because(Outcome::Error, "the branch of a or its target main is gone");
    assert_eq!(step_with(&given![worked("a", plain())], Facts::default()), Step::Finish(gone));
}
