//! Requests for a desk that found no writer slot.

use super::{Decision, ensure, outdated};
use crate::error::{Code, Result};
use crate::events::{Digest, Event, Requested, Text};
use crate::limits;
use crate::platform::process::Process;
use crate::projections::{Request, State};

/// The same command from the same folder is one request.
pub fn queue(state: &State, requested: Requested) -> Decision {
    ensure(state.board.projects.contains_key(&requested.project), "the project is not registered")?;
    if state.queues.request(requested.request).is_some() {
        return Ok(Vec::new());
    } else if state.queues.requests.len() >= limits::UNFINISHED_JOBS {
        let error = Code::TooMany.because(format!(
            "{} requests are waiting, which is the limit",
            limits::UNFINISHED_JOBS
        ));
        return Err(error.hint("drop the oldest: lanelog wip next --force"));
    }
    Ok(vec![Event::RequestQueued(requested)])
}

/// A request is tried by one process, once.
pub fn claim(state: &State, id: Digest, by: &Process) -> Decision {
    ensure(open(state, id)?.is_ready(), "the request has been tried already")?;
    Ok(vec![Event::RequestClaimed { request: id, process: by.clone() }])
}

/// With a `failure` it is left for a person, and otherwise it waits again.
pub fn give_back(state: &State, id: Digest, failure: Option<Text>, by: &Process) -> Decision {
    ensure(
        open(state, id)?.claimed.as_ref().is_some_and(|(_, claimer)| claimer == by),
        "the request is not this process's",
    )?;
    Ok(vec![Event::RequestReturned { request: id, failure }])
}

pub fn close(state: &State, id: Digest) -> Decision {
    Ok(Vec::from_iter(state.queues.request(id).map(|_| Event::RequestClosed { request: id })))
}

fn open(state: &State, id: Digest) -> Result<&Request> {
    state.queues.request(id).ok_or_else(|| outdated("the request is no longer waiting"))
}
