//! What batons wait on. Waits never form a cycle, and a wait ends when its job or task is over.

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
            Self::Task(id) => match state.board.tasks.get(id) {
                Some(task) => task.slug.to_string(),
                None => id.to_string(),
            },
            Self::Job(job) => format!("job {job}"),
        }
    }
}

/// Returns the graph of who waits for whom. A task waits for its own jobs and for what its baton
/// names. A queued job or task waits for the holders of its lanes.
fn wait_graph(state: &State) -> DiGraphMap<Node<'_>, ()> {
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
    for task in state.queues.tasks.iter().filter_map(|it| state.board.tasks.get(&it.task)) {
        for (holder, _) in admission::holders_in_the_way(state, &task.project, &task.scope) {
            if holder.id != task.id {
                graph.add_edge(Node::Task(&task.id), Node::Task(&holder.id), ());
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
            state.board.tasks.get(id).is_none_or(|other| other.baton.state == BatonState::Landed)
        }
    };
    if is_over {
        return Err(Code::Outdated
            .because("what it would wait on is over already")
            .hint(format!("lanelog baton set {} --waiting-on lead", task.slug)));
    }
    let waiter = Node::Task(&task.id);
    let mut graph = wait_graph(state);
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

/// Returns the events that hand to the lead each baton that waits on `awaited`.
pub(super) fn wake_waiters(state: &State, awaited: &Wait) -> Vec<Event> {
    let waiters = state.board.tasks.values().filter(|task| task.baton.waits_on() == Some(awaited));
    waiters.map(wait_on_lead).collect()
}

fn wait_on_lead(task: &Task) -> Event {
    Event::WaitSet { task: task.id.clone(), on: Some(Wait::Lead) }
}

/// Returns the open tasks whose batons list the job.
pub(super) fn listing<'a>(state: &'a State, job: &'a JobQueued) -> impl Iterator<Item = &'a Task> {
    let other = job.baton.iter().filter(|id| Some(*id) != job.owner.as_ref());
    job.owner.iter().chain(other).filter_map(|id| state.board.tasks.get(id))
}

/// Returns what a job's ending means for batons. The job's owner gets an item to collect, and goes to
/// the lead unless it waits on something else.
pub(super) fn job_ended(state: &State, job: &JobQueued, ended: &JobEnded) -> Vec<Event> {
    let mut events = Vec::new();
    for task in listing(state, job) {
        events.push(Event::JobReturned {
            task: task.id.clone(),
            job_id: job.job.clone(),
            state: ended.state,
        });
        if job.owner.as_ref() == Some(&task.id) {
            events.push(Event::HoldRaised {
                task: task.id.clone(),
                hold: HoldId(task.baton.holds_made + 1),
                need: Need::Collect { job_id: job.job.clone() },
            });
            if task.baton.wait.is_none() && task.baton.state != BatonState::WaitingExternal {
                events.push(wait_on_lead(task));
            }
        }
    }
    events.extend(wake_waiters(state, &Wait::Job(job.job.clone())));
    events
}

/// Returns the events that clear a baton's item to collect for one job, or for all of its jobs.
pub(super) fn collected(task: &Task, job: Option<&JobId>) -> Vec<Event> {
    let mut events = Vec::new();
    for hold in task.baton.pending_holds() {
        if let Need::Collect { job_id } = &hold.need
            && job.is_none_or(|job| job == job_id)
        {
            events.push(Event::HoldCleared { task: task.id.clone(), hold: hold.id });
        }
    }
    events
}
