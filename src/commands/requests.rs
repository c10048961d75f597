//! Requests: commands that wait in line for a writer slot. [`super::admission`] says when one may start.

use super::{Decision, ensure, outdated};
use crate::error::Code;
use crate::events::{Digest, Event, Requested, Text};
use crate::limits;
use crate::platform::process::Process;
use crate::projections::State;

/// Puts a request at the end of the line. The same command from the same folder is one request.
pub fn queue(state: &State, requested: Requested) -> Decision {
    ensure(state.board.projects.contains_key(&requested.project), "the project is not registered")?;
    if state.queues.request(requested.request).is_some() {
        return Ok(Vec::new());
    }
    let most = limits::UNFINISHED_JOBS;
    if state.queues.requests.len() >= most {
        return Err(Code::TooMany
            .because(format!("{most} requests are waiting, which is the limit"))
            .hint("drop the oldest: lanelog wip next --force"));
    }
    Ok(vec![Event::RequestQueued(requested)])
}

/// Records that `by` is about to run the request, so that no other process does.
pub fn claim(state: &State, id: Digest, by: &Process) -> Decision {
    pass_claim(state, id, None, by)
}

/// Claims a request that was claimed by a process which the caller has found `dead`.
pub fn take_over(state: &State, id: Digest, dead: &Process, by: &Process) -> Decision {
    pass_claim(state, id, Some(dead), by)
}

fn pass_claim(state: &State, id: Digest, from: Option<&Process>, to: &Process) -> Decision {
    let request =
        state.queues.request(id).ok_or_else(|| outdated("the request is no longer waiting"))?;
    let is_free = request.claimed_by.as_ref() == from && request.failure.is_none();
    ensure(is_free, "another process has tried the request")?;
    Ok(vec![Event::RequestClaimed { request: id, process: to.clone() }])
}

/// Ends the claim of `by`, if it still has one. With a `failure` the request is left for a person,
/// and otherwise it waits again in its old place.
pub fn give_back(state: &State, id: Digest, failure: Option<Text>, by: &Process) -> Decision {
    if state.queues.request(id).is_none_or(|request| request.claimed_by.as_ref() != Some(by)) {
        return Ok(Vec::new());
    }
    Ok(vec![Event::RequestReturned { request: id, failure }])
}

/// Takes the request out of the line, if it is there.
pub fn close(state: &State, id: Digest) -> Decision {
    Ok(Vec::from_iter(state.queues.request(id).map(|_| Event::RequestClosed { request: id })))
}

/// Returns the event that closes the request which `by` is running, if it is running one.
pub(super) fn close_claimed(state: &State, by: &Process) -> Option<Event> {
    let mut requests = state.queues.requests.iter();
    let request = requests.find(|request| request.claimed_by.as_ref() == Some(by))?;
    Some(Event::RequestClosed { request: request.id() })
}
