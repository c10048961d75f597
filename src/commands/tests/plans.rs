use super::kit::*;
use crate::commands::Decision;
use crate::commands::plans;
use crate::commands::tasks::{Drive, TaskRef};

fn freeze(state: &State, plan: TaskRef) -> Decision {
    plans::freeze(state, plan, (plan_file(), Members::new()), plain(), &me())
}

fn frozen() -> Event {
    Event::PlanFrozen { task: id("plan"), frozen: plan_file(), carried: Members::new() }
}

fn member(task: TaskRef) -> Drive {
    Drive { task, feedback: None, gate: None, scope: None, order: plain(), process: me() }
}

fn place(stack: Option<Stack>) -> plans::InPlan {
    plans::InPlan { plan: id("plan"), after: Vec::new(), upstream: [].into(), stack }
}

fn entered(key: &str) -> Vec<Event> {
    events![
        driven(key, plain()),
        Event::PlanEntered { task: id("plan"), key: id(key), member: id(key) },
        Event::PlanJoined {
            task: id(key),
            plan: id("plan"),
            after: Vec::new(),
            upstream: Vec::new()
        }
    ]
}

fn logged_out() -> Pause {
    Pause { reason: text("no login"), until: None, fix: Some(text("Log in.")) }
}

fn paused_for_login() -> Vec<Event> {
    events![
        hold_raised("plan", 1, question("The plan is paused: no login. Log in.")),
        Event::PlanPaused { task: id("plan"), pause: logged_out(), hold: Some(HoldId(1)) }
    ]
}

#[test]
fn a_new_plan_is_frozen_and_gets_a_runner() {
    records(freeze(&given![], TaskRef::New(new_notes("plan"))), running_plan("plan"));
}

#[test]
fn a_plan_has_one_runner() {
    let state = given![running_plan("plan")];
    records(freeze(&state, TaskRef::Open(id("plan"))), frozen());
    let state = after(&state, driver_finished("plan", Outcome::Stopped));
    records(
        freeze(&state, TaskRef::Open(id("plan"))),
        events![frozen(), driver_started("plan", plain())],
    );
}

#[test]
fn an_ordinary_task_does_not_become_a_plan() {
    refuses(freeze(&given![in_review("a")], TaskRef::Open(id("a"))), Code::Outdated, "not a plan");
}

#[test]
fn a_member_opens_with_a_driver_and_its_place_in_the_stack() {
    let state = given![running_plan("plan"), entered("a")];
    let stack = Stack { base: commit(1), on: vec![id("a")] };
    records(
        plans::enter(&state, place(Some(stack)), member(TaskRef::New(new_task("b")))),
        events![entered("b"), stacked("b", "a")],
    );
}

#[test]
fn a_key_has_one_open_task_and_only_the_runner_opens_it() {
    let enter =
        |command| plans::enter(&given![running_plan("plan"), entered("a")], place(None), command);
    refuses(
        enter(member(TaskRef::New(TaskOpened { slug: id("a"), ..new_task("b") }))),
        Code::Outdated,
        "for that key already",
    );
    refuses(enter(member(TaskRef::Open(id("a")))), Code::Outdated, "open already");
    refuses(
        enter(Drive { process: other(), ..member(TaskRef::New(new_task("b"))) }),
        Code::Outdated,
        "no longer holds",
    );
}

#[test]
fn only_the_runner_restarts_a_key_or_gives_up_on_it() {
    let state = given![running_plan("plan")];
    let restart = |by| plans::restart(&state, &id("plan"), id("a"), &by);
    records(restart(me()), Event::PlanRestarted { task: id("plan"), key: id("a") });
    refuses(restart(other()), Code::Outdated, "no longer holds");
    let give_up = |by| plans::give_up(&state, &id("plan"), id("a"), text("why"), &by);
    records(
        give_up(me()),
        Event::PlanGaveUp { task: id("plan"), key: id("a"), detail: text("why") },
    );
    refuses(give_up(other()), Code::Outdated, "no longer holds");
}

#[test]
fn a_pause_asks_a_question_only_if_it_needs_a_person() {
    let pause =
        |pause| plans::pause(&given![running_plan("plan")], &id("plan"), Some(pause), &me());
    records(pause(logged_out()), paused_for_login());
    let spent = Pause { reason: text("spent"), until: Some(later(60)), fix: None };
    records(pause(spent.clone()), Event::PlanPaused { task: id("plan"), pause: spent, hold: None });
}

#[test]
fn resuming_withdraws_the_question() {
    let state = given![running_plan("plan"), paused_for_login()];
    records(
        plans::pause(&state, &id("plan"), None, &me()),
        events![
            Event::HoldCleared { task: id("plan"), hold: HoldId(1) },
            Event::PlanResumed { task: id("plan") }
        ],
    );
}

#[test]
fn a_plan_closes_only_if_it_got_where_it_was_asked_to_go() {
    let finish = |outcome| {
        plans::finish(&given![running_plan("plan")], &id("plan"), 1, (outcome, None), &me())
    };
    records(
        finish(Outcome::Landed),
        events![
            baton_set("plan", BatonState::Landed),
            driver_finished("plan", Outcome::Landed),
            closed("plan")
        ],
    );
    records(finish(Outcome::GateFailed), driver_finished("plan", Outcome::GateFailed));
}

#[test]
fn a_runner_that_missed_a_new_version_can_only_be_stopped() {
    let finish = |outcome| {
        plans::finish(
            &given![running_plan("plan"), frozen()],
            &id("plan"),
            1,
            (outcome, None),
            &me(),
        )
    };
    refuses(finish(Outcome::Landed), Code::Outdated, "plan has changed");
    records(finish(Outcome::Stopped), driver_finished("plan", Outcome::Stopped));
}
