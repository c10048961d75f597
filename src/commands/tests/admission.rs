use super::kit::*;
use std::num::NonZeroU32;

use crate::commands::admission::{self, Standing};
use crate::policy::capacity::{Capacity, Pressure};

fn standing(state: &State, max_writers: u32, job: &str) -> Standing {
    admission::standing(state, &capacity(max_writers), &id(job)).unwrap()
}

/// The task's first job waits to start, and has the task's name.
fn waiting(task: &str) -> Vec<Event> {
    events![driven(task, plain()), desk_made(task), writer_queued(task, task)]
}

#[test]
fn jobs_take_the_slots_of_their_engine_in_order() {
    let state = given![reader_queued("a"), reader_queued("b"), reader_queued("c")];
    assert_eq!(standing(&state, 4, "a"), Standing::Next);
    assert_eq!(standing(&state, 4, "b"), Standing::Soon);
    assert_eq!(standing(&state, 4, "c"), Standing::Slot(3));
}

#[test]
fn a_review_goes_first() {
    let state = given![
        reader_queued("a"),
        Event::JobQueued(JobQueued { kind: Kind::Review, ..reader("b") })
    ];
    assert_eq!(standing(&state, 4, "b"), Standing::Next);
    assert_eq!(standing(&state, 4, "a"), Standing::Soon);
}

#[test]
fn a_job_that_waits_for_a_writer_slot_holds_up_no_reader() {
    let state = given![spawned("a"), waiting("b"), reader_queued("c")];
    assert_eq!(standing(&state, 1, "b"), Standing::Writers(1));
    assert_eq!(standing(&state, 1, "c"), Standing::Next);
}

#[test]
fn a_job_waits_behind_a_lane_that_is_held_or_about_to_be() {
    let state = given![waiting("a"), scoped("a", "api"), waiting("b"), scoped("b", "api")];
    let is_behind_a = |state: &State| match standing(state, 4, "b") {
        Standing::Behind { task, .. } => task.as_str() == "a",
        _ => false,
    };
    assert!(is_behind_a(&state));
    assert!(is_behind_a(&after(&state, events![claimed("a", "api"), attempt_started("a", 1)])));
}

#[test]
fn a_busy_host_leaves_only_the_least_number_of_slots() {
    let busy = Capacity {
        pressure: Some(Pressure { share: 1.0, why: "cpu 100%".to_owned() }),
        ..capacity(4)
    };
    let state = given![reader_queued("a"), attempt_started("a", 1), reader_queued("b")];
    assert_eq!(admission::standing(&state, &busy, &id("b")), Some(Standing::HostBusy(1)));
}

#[test]
fn a_plan_runs_no_more_tasks_at_once_than_it_allows() {
    let frozen = PlanVersion { max_parallel: NonZeroU32::new(1), ..plan_file() };
    let member = |key| {
        events![
            waiting(key),
            Event::PlanEntered { task: id("plan"), key: id(key), member: id(key) },
            Event::PlanJoined {
                task: id(key),
                plan: id("plan"),
                after: Vec::new(),
                upstream: Vec::new()
            }
        ]
    };
    let state = given![
        running_plan("plan"),
        Event::PlanFrozen { task: id("plan"), frozen, carried: Members::new() },
        member("a"),
        member("b")
    ];
    assert_eq!(standing(&state, 4, "a"), Standing::Next);
    assert_eq!(standing(&state, 4, "b"), Standing::PlanFull(1));
}

#[test]
fn a_command_gets_a_writer_slot_only_after_the_jobs_that_wait() {
    let state = given![waiting("a")];
    assert!(!admission::has_writer_slot(&state, &capacity(1), None));
    assert!(admission::has_writer_slot(&state, &capacity(2), None));
}

#[test]
fn a_worktree_takes_one_writer_slot() {
    let state = given![spawned("a"), writer_queued("job", "a")];
    assert_eq!(standing(&state, 1, "job"), Standing::Next);
}

/// The task is in the line, with no desk or job.
fn queued(task: &str) -> Vec<Event> {
    let queued =
        TaskQueued { task: id(task), engine: engine(), slots: 2, max_desks: None, base: None };
    events![driven(task, plain()), Event::TaskQueued(queued)]
}

fn due(state: &State) -> Vec<String> {
    let capacity = capacity(9);
    admission::due_tasks(state, &capacity, &[]).iter().map(|task| task.id.to_string()).collect()
}

#[test]
fn only_the_first_three_that_wait_for_a_lane_are_due() {
    let in_api = |task| events![queued(task), scoped(task, "api")];
    let state = given![spawned("a"), claimed("a", "api"), waiting("b"), scoped("b", "api")];
    let state = after(&state, events![in_api("c"), in_api("d"), in_api("e"), queued("f")]);
    // The others of that lane become due once the task before them has its job.
    assert_eq!(due(&state), ["c", "f"]);
    let with_job = |task| events![waiting(task), scoped(task, "api")];
    let state = given![spawned("a"), claimed("a", "api"), with_job("b"), with_job("c")];
    assert_eq!(due(&after(&state, in_api("e"))), ["e"]);
    assert!(due(&after(&state, events![with_job("d"), in_api("e")])).is_empty());
}

#[test]
fn a_task_is_not_due_while_a_job_like_its_own_finds_no_engine() {
    let state = given![waiting("a"), queued("b")];
    assert_eq!(due(&state), ["b"]);
    let deferral = Deferral { until: None, reason: text("not signed in") };
    let state = after(&state, events![Event::JobDeferred { job: id("a"), deferral }]);
    assert!(due(&state).is_empty());
}

#[test]
fn tasks_that_wait_to_land_take_writer_slots_only_beyond_one_batch() {
    let mut state = given![opened("notes")];
    for (count, task) in (1_usize..).zip(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]) {
        state = after(&state, events![worked(task, landing_options()), enqueued(task)]);
        assert_eq!(state.writer_slots().len(), count.saturating_sub(8));
    }
}
