use super::kit::*;
use crate::commands::requests;
use crate::limits;

fn queued(command: &str) -> Event {
    Event::RequestQueued(waiting_request(command))
}

fn claimed_by_me() -> Event {
    Event::RequestClaimed { request: digest("spawn"), process: me() }
}

fn failed() -> Event {
    Event::RequestReturned { request: digest("spawn"), failure: Some(text("why")) }
}

#[test]
fn the_same_command_is_queued_once() {
    records(requests::queue(&given![], waiting_request("spawn")), queued("spawn"));
    records_nothing(requests::queue(&given![queued("spawn")], waiting_request("spawn")));
    refuses(
        requests::queue(&State::default(), waiting_request("spawn")),
        Code::Outdated,
        "not registered",
    );
}

#[test]
fn the_line_has_a_limit() {
    let full: Vec<Event> = (0..limits::UNFINISHED_JOBS).map(|n| queued(&n.to_string())).collect();
    refuses(requests::queue(&given![full], waiting_request("spawn")), Code::TooMany, "the limit");
}

#[test]
fn one_process_claims_a_request_and_none_claims_one_that_failed() {
    let claim = |state: State| requests::claim(&state, digest("spawn"), &me());
    records(claim(given![queued("spawn")]), claimed_by_me());
    refuses(claim(given![queued("spawn"), claimed_by_me()]), Code::Outdated, "another process");
    refuses(
        claim(given![queued("spawn"), claimed_by_me(), failed()]),
        Code::Outdated,
        "another process",
    );
    refuses(claim(given![]), Code::Outdated, "no longer waiting");
}

#[test]
fn a_claim_is_taken_over_only_from_the_process_that_has_it() {
    let take_over = |dead| {
        requests::take_over(
            &given![queued("spawn"), claimed_by_me()],
            digest("spawn"),
            &dead,
            &other(),
        )
    };
    records(take_over(me()), Event::RequestClaimed { request: digest("spawn"), process: other() });
    refuses(take_over(other()), Code::Outdated, "another process");
}

#[test]
fn only_the_claimant_gives_a_request_back() {
    let give_back = |by| {
        requests::give_back(
            &given![queued("spawn"), claimed_by_me()],
            digest("spawn"),
            Some(text("why")),
            &by,
        )
    };
    records(give_back(me()), failed());
    records_nothing(give_back(other()));
}

#[test]
fn a_request_is_closed_if_it_is_there() {
    records(
        requests::close(&given![queued("spawn")], digest("spawn")),
        Event::RequestClosed { request: digest("spawn") },
    );
    records_nothing(requests::close(&given![], digest("spawn")));
}
