//! What several handlers need to know about questions. `messages` asks and answers those of a worker.

use crate::error::{Code, Error};
use crate::events::{Event, HoldId};
use crate::projections::{Held, Task};

/// Returns the events that take the worker's open questions out of the inbox.
pub(super) fn withdraw(task: &Task) -> Vec<Event> {
    let withdrawn = |held: &Held| Event::HoldCleared { task: task.id.clone(), hold: held.id };
    task.open_questions().map(withdrawn).collect()
}

/// Makes the refusal for an answer to a hold that is not in the inbox.
pub(super) fn not_open(task: &Task, hold: HoldId) -> Error {
    let slug = &task.slug;
    let held = task.baton.holds.iter().find(|held| held.id == hold);
    match held.and_then(|held| held.answer.as_ref().or(held.decision.as_ref())) {
        Some(reply) => Code::NotFound
            .because(format!("{slug}:{hold} has been answered already: {}", reply.words))
            .hint(if task.is_only_notes() || task.plan().is_some() {
                format!("lanelog baton show {slug}")
            } else {
                format!("to add to that, or correct it: lanelog say {slug} \"...\"")
            }),
        None => Code::NotFound
            .because(format!("{slug} has no open item {hold}"))
            .hint("a question goes when its task is stopped or carried on; to list what is open: lanelog inbox --all"),
    }
}
