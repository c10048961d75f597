use super::kit::*;
use crate::commands::contests;

#[test]
fn a_contest_opens_with_its_gate_and_scope() {
    let decision = contests::open(
        &given![],
        new_task("best"),
        lane_scope("api"),
        Some(digest("make")),
        landing_options(),
    );
    records(
        decision,
        events![
            opened("best"),
            Event::GateSet { task: id("best"), command: digest("make") },
            scoped("best", "api"),
            Event::ContestOpened { task: id("best"), order: landing_options() }
        ],
    );
    records(
        contests::open(&given![], new_task("best"), Scope::default(), None, plain()),
        contest("best"),
    );
}

#[test]
fn only_a_contest_has_entrants() {
    let entrant = Entrant { label: id("first"), job: id("job"), contestant: Some(id("a")) };
    let state = given![contest("best"), contestant("a", "best")];
    records(
        contests::enter(&state, &id("best"), entrant.clone()),
        Event::ContestEntered { task: id("best"), entrant: entrant.clone() },
    );
    refuses(contests::enter(&state, &id("a"), entrant), Code::Outdated, "not a best-of run");
}

#[test]
fn the_winner_takes_the_name_and_the_lanes_once_the_contest_has_given_them_up() {
    let state = given![contest("best"), claimed("best", "api"), contestant("a", "best")];
    records(
        contests::decide(&state, &id("a"), &me()),
        events![
            released("best"),
            baton_set("best", BatonState::Closed),
            closed("best"),
            Event::ContestDecided { task: id("a"), slug: id("best") },
            claimed("a", "api")
        ],
    );
}

#[test]
fn there_is_no_winner_while_another_contestant_is_open() {
    let state = given![contest("best"), contestant("a", "best"), contestant("b", "best")];
    refuses(contests::decide(&state, &id("a"), &me()), Code::Outdated, "other contestants");
}
