use super::kit::*;
use crate::commands::Decision;
use crate::commands::tasks::{self, Drive, TaskRef};

fn go(task: TaskRef) -> Drive {
    Drive { task, feedback: None, gate: None, scope: None, order: plain(), process: me() }
}

fn go_again(task: &str) -> Drive {
    go(TaskRef::Open(id(task)))
}

fn finish(state: &State, outcome: Outcome) -> Decision {
    tasks::finish_driving(state, &id("a"), &me(), outcome, None)
}

#[test]
fn driving_a_new_task_opens_it_with_its_gate_and_scope() {
    let command = Drive {
        gate: Some(digest("make")),
        scope: Some(lane_scope("api")),
        ..go(TaskRef::New(new_task("a")))
    };
    let gate_set = Event::GateSet { task: id("a"), command: digest("make") };
    records(
        tasks::drive(&given![], command),
        events![opened("a"), gate_set, scoped("a", "api"), driver_started("a", plain())],
    );
}

#[test]
fn a_new_task_needs_a_project_and_a_name_of_its_own() {
    let open = |state: &State, task| tasks::drive(state, go(TaskRef::New(task)));
    let state = given![opened("a")];
    refuses(open(&State::default(), new_task("a")), Code::Outdated, "not registered");
    refuses(open(&state, new_task("a")), Code::Outdated, "open already");
    refuses(
        open(&state, TaskOpened { slug: id("a"), ..new_task("b") }),
        Code::NameTaken,
        "named a",
    );
    refuses(open(&state, new_task("agent-001")), Code::NameTaken, "a desk's id");
}

#[test]
fn closing_a_task_frees_its_name() {
    let task = TaskOpened { slug: id("a"), ..new_task("b") };
    let decision = tasks::drive(&given![opened("a"), closed("a")], go(TaskRef::New(task.clone())));
    records(decision, events![Event::TaskOpened(task), driver_started("b", plain())]);
}

#[test]
fn a_task_has_one_driver() {
    let state = given![driven("a", plain())];
    refuses(
        tasks::drive(&state, Drive { process: other(), ..go_again("a") }),
        Code::TaskBusy,
        "process 100",
    );
    refuses(tasks::drive(&state, go_again("a")), Code::Outdated, "holds the task already");
}

#[test]
fn a_task_that_is_being_landed_gets_no_driver() {
    let state = given![in_queue("a"), lock_taken(&["a"])];
    refuses(
        tasks::drive(&state, Drive { process: other(), ..go_again("a") }),
        Code::TaskBusy,
        "process 100",
    );
}

#[test]
fn an_entry_keeps_its_place_only_for_a_driver_that_lands_it() {
    let state = given![in_queue("a")];
    records(
        tasks::drive(&state, Drive { order: landing_options(), ..go_again("a") }),
        driver_started("a", landing_options()),
    );
    records(
        tasks::drive(&state, go_again("a")),
        events![dequeued("a"), driver_started("a", plain())],
    );
}

#[test]
fn feedback_takes_the_work_out_of_the_queue_and_makes_it_active() {
    let command =
        Drive { feedback: Some(digest("more")), order: landing_options(), ..go_again("a") };
    records(
        tasks::drive(&given![in_queue("a")], command),
        events![
            dequeued("a"),
            baton_set("a", BatonState::Active),
            Event::FeedbackGiven { task: id("a"), brief: digest("more") },
            driver_started("a", landing_options())
        ],
    );
}

#[test]
fn a_new_scope_releases_the_old_claims_unless_a_job_is_writing() {
    let command = Drive { scope: Some(lane_scope("web")), ..go_again("a") };
    let state = given![in_review("a"), claimed("a", "api")];
    records(
        tasks::drive(&state, command.clone()),
        events![released("a"), scoped("a", "web"), driver_started("a", plain())],
    );
    let state = after(&state, writer_queued("job", "a"));
    refuses(tasks::drive(&state, command), Code::WorktreeBusy, "job job");
}

#[test]
fn a_contest_is_not_driven_and_its_contestants_do_not_land() {
    let state = given![contest("best"), contestant("a", "best")];
    refuses(tasks::drive(&state, go_again("best")), Code::Undecided, "best");
    refuses(
        tasks::drive(&state, Drive { order: landing_options(), ..go_again("a") }),
        Code::Undecided,
        "best",
    );
}

#[test]
fn only_the_driver_hands_a_task_over() {
    let state = given![driven("a", plain())];
    records(
        tasks::hand_over(&state, &id("a"), &me(), &other()),
        Event::DriverHandedOver { task: id("a"), process: other() },
    );
    refuses(
        tasks::hand_over(&state, &id("a"), &other(), &other()),
        Code::Outdated,
        "taken this task over",
    );
}

#[test]
fn only_the_holder_records_a_check() {
    let state = given![worked("a", plain())];
    let check = CheckFinished {
        task: id("a"),
        check: CheckKind::Gate,
        commit: commit(1),
        failure: None,
        detail: None,
    };
    records(tasks::finish_check(&state, check.clone(), &me()), Event::CheckFinished(check.clone()));
    refuses(tasks::finish_check(&state, check, &other()), Code::Outdated, "no longer holds");
}

#[test]
fn a_fix_needs_a_round_and_a_failure_that_a_worker_can_mend() {
    let fix =
        |state: &State, outcome: Outcome| tasks::start_fix(state, &id("a"), outcome.into(), &me());
    let state = given![worked("a", TaskOptions { fix: 1, ..plain() })];
    records(fix(&state, Outcome::GateFailed), fix_started("a", Outcome::GateFailed));
    refuses(fix(&state, Outcome::GateCouldNotRun), Code::Outdated, "no worker can mend");
    let state = after(&state, fix_started("a", Outcome::GateFailed));
    refuses(fix(&state, Outcome::GateFailed), Code::Outdated, "all of its --fix rounds");
}

#[test]
fn work_that_awaits_review_keeps_its_lanes() {
    let state = given![worked("a", plain()), claimed("a", "api")];
    records(
        finish(&state, Outcome::Review),
        events![baton_set("a", BatonState::Review), driver_finished("a", Outcome::Review)],
    );
}

#[test]
fn failed_work_releases_its_lanes_unless_a_job_is_still_writing() {
    let state = given![worked("a", plain()), claimed("a", "api")];
    records(
        finish(&state, Outcome::GateFailed),
        events![released("a"), driver_finished("a", Outcome::GateFailed)],
    );
    let state = after(&state, writer_queued("job", "a"));
    records(finish(&state, Outcome::Stopped), driver_finished("a", Outcome::Stopped));
}

#[test]
fn a_driver_that_gives_up_withdraws_its_entry_but_one_that_dies_does_not() {
    let state =
        given![worked("a", landing_options()), baton_set("a", BatonState::Review), enqueued("a")];
    records(
        finish(&state, Outcome::Stopped),
        events![
            dequeued("a"),
            baton_set("a", BatonState::Active),
            driver_finished("a", Outcome::Stopped)
        ],
    );
    records(finish(&state, Outcome::Lost), driver_finished("a", Outcome::Lost));
}

#[test]
fn a_question_outlasts_the_driver() {
    let state = given![worked("a", plain()), baton_set("a", BatonState::WaitingOnYou)];
    records(finish(&state, Outcome::Review), driver_finished("a", Outcome::Review));
}

#[test]
fn a_task_that_never_began_closes_with_its_driver() {
    records(
        finish(&given![driven("a", plain())], Outcome::Error),
        events![driver_finished("a", Outcome::Error), closed("a")],
    );
}

#[test]
fn a_landed_task_closes_once_its_desk_is_gone_unless_someone_wrote_on_it() {
    let state = given![worked("a", landing_options()), enqueued("a"), landed("a")];
    let finished = || driver_finished("a", Outcome::Landed);
    records(finish(&state, Outcome::Landed), finished());
    let state = after(&state, events![removal_started("a"), desk_removed("a")]);
    records(finish(&state, Outcome::Landed), events![finished(), closed("a")]);
    let state = after(&state, Event::BatonKept { task: id("a") });
    records(finish(&state, Outcome::Landed), finished());
}

#[test]
fn a_driver_cannot_claim_a_landing_that_did_not_happen() {
    refuses(
        finish(&given![worked("a", plain())], Outcome::Landed),
        Code::Outdated,
        "has not landed",
    );
}

#[test]
fn a_driver_cannot_finish_with_an_effect_half_done() {
    let making_desk = given![driven("a", plain()), desk_requested("a")];
    refuses(finish(&making_desk, Outcome::Lost), Code::Outdated, "half made");
    let gating = given![worked("a", plain()), Event::GateStarted(gate_run("a"))];
    refuses(finish(&gating, Outcome::Lost), Code::Outdated, "gate is still running");
    let integrating = given![worked("a", plain()), enqueued("a"), lock_taken(&["a"])];
    refuses(finish(&integrating, Outcome::Lost), Code::Outdated, "being landed");
}

#[test]
fn closing_a_task_releases_its_claims_and_wakes_those_who_wait_on_it() {
    let state =
        given![notes("a"), claimed("a", "api"), notes("b"), wait_set("b", Wait::Task(id("a")))];
    records(
        tasks::close(&state, &id("a"), &me()),
        events![
            released("a"),
            baton_set("a", BatonState::Closed),
            wait_set("b", Wait::Lead),
            closed("a")
        ],
    );
}

#[test]
fn a_task_that_is_in_use_is_not_closed() {
    let close = |state: State, task| tasks::close(&state, &id(task), &other());
    refuses(close(given![spawned("a")], "a"), Code::Outdated, "still in use");
    refuses(close(given![driven("a", plain())], "a"), Code::TaskBusy, "process 100");
    refuses(
        close(given![contest("best"), contestant("a", "best")], "best"),
        Code::Outdated,
        "still in use",
    );
    refuses(close(given![], "a"), Code::Outdated, "no longer open");
}
