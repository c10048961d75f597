//! What batons wait on. Waits never form a cycle, and one ends when what it is for is over.

use petgraph::algo::astar;
use petgraph::graphmap::DiGraphMap;

use super::admission;
use crate::error::{Code, Result};
use crate::events::{BatonState, Event, HoldId, JobEnded, JobId, JobQueued, Need, TaskId, Wait};
use crate::projections::{State, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Node<'a> {
    Task(&'a TaskId),
    Job(&'a JobId),
}

impl<'a> Node<'a> {
    fn of(wait: &'a Wait) -> Option<Self> {
        match wait {
            Wait::Task(task) => Some(Self::Task(task)),
            Wait::Job(job) => Some(Self::Job(job)),
            Wait::Lead | Wait::User => None,
        }
    }

    fn name(self, state: &State) -> String {
        match self {
            Self::Task(id) => {
                state.board.tasks.get(id).map_or_else(|| id.to_string(), |it| it.slug.to_string())
            }
            Self::Job(job) => format!("job {job}"),
        }
    }
}

/// A task needs what it waits on and its own jobs. A queued job needs the holders of its lanes.
fn needs(state: &State) -> DiGraphMap<Node<'_>, ()> {
    let mut graph = DiGraphMap::new();
    for task in state.board.tasks.values() {
        let jobs = state.board.jobs_of(task).map(|job| Node::Job(job.id()));
        for needed in jobs.chain(task.baton.waits_on().and_then(Node::of)) {
            graph.add_edge(Node::Task(&task.id), needed, ());
        }
    }
    for waiting in &state.queues.jobs {
        let Some(task) = admission::claimant(state, &waiting.job) else { continue };
        for (holder, _) in admission::holders_in_the_way(state, &task.project, &task.scope) {
            if holder.id != task.id {
                graph.add_edge(Node::Job(&waiting.job), Node::Task(&holder.id), ());
            }
        }
    }
    graph
}

/// Refuses a wait that could never end.
pub(super) fn check(state: &State, task: &Task, wait: &Wait) -> Result<()> {
    let Some(awaited) = Node::of(wait) else { return Ok(()) };
    let is_over = match awaited {
        Node::Job(job) => !state.board.jobs.contains_key(job),
        Node::Task(id) => {
            state.board.tasks.get(id).is_none_or(|it| it.baton.state == BatonState::Landed)
        }
    };
    if is_over {
        let error = Code::Outdated.because("what it would wait on is over already");
        return Err(error.hint(format!("lanelog baton set {} --waiting-on lead", task.slug)));
    }
    let (mut graph, waiter) = (needs(state), Node::Task(&task.id));
    graph.add_node(awaited);
    let Some((_, path)) = astar(&graph, awaited, |node| node == waiter, |_| 1, |_| 0) else {
        return Ok(());
    };
    let names: Vec<String> =
        [waiter].into_iter().chain(path).map(|node| node.name(state)).collect();
    Err(Code::WaitCycle
        .because(format!("that would close a cycle of waits: {}", names.join(" -> ")))
        .hint("end one of them first: lanelog baton set SLUG --waiting-on none"))
}

/// Hands to the lead each baton that waited on this.
pub(super) fn over(state: &State, awaited: &Wait) -> Vec<Event> {
    let waiters = state.board.tasks.values().filter(|it| it.baton.waits_on() == Some(awaited));
    waiters.map(to_lead).collect()
}

fn to_lead(task: &Task) -> Event {
    Event::WaitSet { task: task.id.clone(), on: Some(Wait::Lead) }
}

/// The open tasks whose batons list the job.
pub(super) fn listing<'a>(state: &'a State, job: &'a JobQueued) -> impl Iterator<Item = &'a Task> {
    let other = job.baton.iter().filter(|it| Some(*it) != job.owner.as_ref());
    job.owner.iter().chain(other).filter_map(|id| state.board.tasks.get(id))
}

/// What a job's ending means for batons. Its owner gets an item to collect, and unless that waits on
/// something else, goes to the lead.
pub(super) fn job_ended(state: &State, job: &JobQueued, ended: &JobEnded) -> Vec<Event> {
    let mut events = Vec::new();
    for task in listing(state, job) {
        let job_id = job.job.clone();
        events.push(Event::JobReturned {
            task: task.id.clone(),
            job_id: job_id.clone(),
            state: ended.state,
        });
        if job.owner.as_ref() == Some(&task.id) {
            let hold = HoldId(task.baton.holds_made + 1);
            events.push(Event::HoldRaised {
                task: task.id.clone(),
                hold,
                need: Need::Collect { job_id },
            });
            let is_free =
                task.baton.wait.is_none() && task.baton.state != BatonState::WaitingExternal;
            events.extend(is_free.then(|| to_lead(task)));
        }
    }
    [events, over(state, &Wait::Job(job.job.clone()))].concat()
}

/// Clears a baton's items to collect: that of one job, or all.
pub(super) fn collected(task: &Task, job: Option<&JobId>) -> Vec<Event> {
    let is_meant = |need: &Need| matches!(need, Need::Collect { job_id } if job.is_none_or(|job| job == job_id));
    let items = task.baton.holds.iter().filter(|it| it.is_pending() && is_meant(&it.need));
    items.map(|it| Event::HoldCleared { task: task.id.clone(), hold: it.id }).collect()
}
