use super::kit::*;
use crate::commands::Decision;
use crate::commands::lanes;

/// Records a verdict on work that has touched the lanes `api` and `web`.
fn record(state: &State, verdict: Validation) -> Decision {
    lanes::record_verdict(state, verdict, &[id("api"), id("web")].into(), &me())
}

fn passed() -> Event {
    Event::Validated(validation("a"))
}

#[test]
fn a_pass_claims_the_touched_lanes_that_the_task_lacks() {
    let state = given![worked("a", plain()), claimed("a", "api")];
    records(record(&state, validation("a")), events![claimed("a", "web"), passed()]);
}

#[test]
fn a_failure_or_the_verdict_of_an_onlooker_claims_nothing() {
    let failure = Validation { ok: false, ..validation("a") };
    records(record(&given![worked("a", plain())], failure.clone()), Event::Validated(failure));
    records(record(&given![in_review("a")], validation("a")), passed());
}

#[test]
fn a_lane_has_one_holder() {
    let state = given![worked("a", plain()), spawned("b"), claimed("b", "web")];
    refuses(record(&state, validation("a")), Code::LaneHeld, "b holds lane web");
    records(
        record(&after(&state, stacked("a", "b")), validation("a")),
        events![claimed("a", "api"), passed()],
    );
}

#[test]
fn a_contestant_claims_for_its_contest() {
    let state = given![contest("best"), contestant("a", "best"), driver_started("a", plain())];
    records(
        record(&state, validation("a")),
        events![claimed("best", "api"), claimed("best", "web"), passed()],
    );
}

#[test]
fn only_the_holder_holds_work_for_a_person() {
    let state = given![worked("a", plain())];
    let held = HeldWork {
        task: id("a"),
        commit: commit(1),
        paths: vec!["Makefile".to_owned()],
        detail: text("why"),
    };
    records(lanes::hold(&state, held.clone(), &me()), Event::WorkHeld(held.clone()));
    refuses(lanes::hold(&state, held, &other()), Code::Outdated, "no longer holds");
}

#[test]
fn a_permit_is_not_given_while_another_process_drives_the_task() {
    let paths = vec!["Makefile".to_owned()];
    let permit =
        |state: State| lanes::permit(&state, &id("a"), paths.clone(), text("why"), &other());
    records(
        permit(given![in_review("a")]),
        Event::PermitGranted { task: id("a"), paths: paths.clone(), reason: text("why") },
    );
    refuses(permit(given![worked("a", plain())]), Code::TaskBusy, "process 100");
}
