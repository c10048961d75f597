use super::kit::*;
use crate::commands::Decision;
use crate::commands::batons::{self, Edit, Facts};

/// Makes task `a` wait.
fn wait(state: &State, on: Wait) -> Decision {
    let facts = Facts { now: now(), usual_park_end: later(3600), capacity: capacity(4) };
    batons::edit(state, &id("a"), vec![Edit::Wait(Some(on))], &facts)
}

fn on_task(name: &str) -> Wait {
    Wait::Task(id(name))
}

#[test]
fn a_baton_waits_on_an_open_task_or_an_unfinished_job() {
    let state = given![notes("a"), notes("b"), reader_queued("job")];
    for on in [on_task("b"), Wait::Job(id("job")), Wait::Lead] {
        records(wait(&state, on.clone()), wait_set("a", on));
    }
}

#[test]
fn nothing_waits_on_what_is_over() {
    let state = given![notes("a"), in_queue("b"), landed("b")];
    for on in [on_task("b"), on_task("gone"), Wait::Job(id("work-b"))] {
        refuses(wait(&state, on), Code::Outdated, "over already");
    }
}

#[test]
fn a_wait_on_the_user_needs_a_question() {
    refuses(wait(&given![notes("a")], Wait::User), Code::Usage, "needs a question");
}

#[test]
fn waits_never_form_a_cycle() {
    let state = given![
        notes("a"),
        notes("b"),
        notes("c"),
        wait_set("b", on_task("c")),
        wait_set("c", on_task("a"))
    ];
    refuses(wait(&state, on_task("a")), Code::WaitCycle, "a -> a");
    refuses(wait(&state, on_task("b")), Code::WaitCycle, "a -> b -> c -> a");
}

#[test]
fn a_cycle_is_found_through_a_job_that_is_queued_behind_a_lane() {
    let state = given![
        notes("a"),
        claimed("a", "api"),
        driven("b", plain()),
        scoped("b", "api"),
        desk_made("b"),
        writer_queued("j1", "b")
    ];
    refuses(wait(&state, on_task("b")), Code::WaitCycle, "a -> b -> job j1 -> a");
}

#[test]
fn a_new_wait_clears_the_results_to_collect() {
    let state = given![notes("a"), hold_raised("a", 1, Need::Collect { job_id: id("job") })];
    records(
        wait(&state, Wait::Lead),
        events![Event::HoldCleared { task: id("a"), hold: HoldId(1) }, wait_set("a", Wait::Lead)],
    );
}
