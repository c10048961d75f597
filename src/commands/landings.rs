//! The land queue, and landings. `integrators` has the lock that they are made under.

use super::integrators::{self, deciding, leaving};
use super::tasks::{self, Which, set_baton};
use super::{Decision, checks, ensure, free_task, lanes, open_task, outdated, plans};
use crate::error::{Code, Result};
use crate::events::*;
use crate::platform::git::Oid;
use crate::platform::process::Process;
use crate::projections::{GateKey, State, Task};

/// Enqueuing a task again pins its new commit, and keeps its place. The caller says in `entry` whether
/// the project has a gate, and this adds what the task itself requires.
pub fn enqueue(state: &State, task: Which, mut entry: Entry, by: &Process) -> Decision {
    checks::no_writer(state, &entry.worktree.path)?;
    if let Some(other) = state.task_at(&entry.worktree.path).filter(|other| other.id != entry.task)
    {
        return Err(Code::NameTaken
            .because(format!(
                "{} belongs to the task {}",
                entry.worktree.path.display(),
                other.slug
            ))
            .hint(format!("lanelog land enqueue {}", other.slug)));
    }
    let review = Event::BatonStateSet { task: entry.task.clone(), state: BatonState::Review };
    let task = match task {
        Which::New(opened) => {
            return Ok(vec![tasks::open(state, opened)?, review, Event::Enqueued(entry)]);
        }
        Which::Open(id) => open_task(state, &id)?,
    };
    entry.requires = requirements(task, &entry);
    let is_reviewed = !entry.requires.review || task.work().review_passed(&entry.commit);
    ensure(is_reviewed, "the commit has not passed its review")?;
    if state.queues.entry(&task.id) == Some(&entry) && task.driver.is_none() {
        return Ok(Vec::new());
    }
    at_rest(free_task(state, &task.id, by)?)?;
    ensure(state.custody.integrator_of(&task.id).is_none(), "the task is being landed")?;
    ensure(task.work().conflict.is_none(), "the task's conflict is not resolved")?;
    checks::require_decided(state, task)?;
    if task.plan().is_some() {
        return Err(plans::not_a_task(task));
    }
    plans::require_footing(state, task, |id| state.queues.entry(id).is_some())?;
    let at_desk = task.desk().is_none_or(|desk| desk.checkout().as_ref() == Some(&entry.worktree));
    ensure(at_desk, "a task that has a desk lands from that desk")?;
    Ok(set_baton(task, BatonState::Review).into_iter().chain([Event::Enqueued(entry)]).collect())
}

fn requirements(task: &Task, entry: &Entry) -> Requirements {
    let wants_review = task.options.as_ref().is_some_and(|options| options.review);
    Requirements {
        validation: task.scope != Scope::default() || task.work().validation.is_some(),
        gate: entry.requires.gate || task.own_gate.is_some(),
        // A person who enqueues the task by hand overrules its review.
        review: wants_review && task.driver.is_some(),
    }
}

/// Not while a batch is being landed, since that must stay at the head.
pub fn promote(state: &State, id: &TaskId) -> Decision {
    let entry =
        state.queues.entry(id).ok_or_else(|| outdated("the task has left the land queue"))?;
    integrators::require_free(state, &entry.project)
        .map(|()| vec![Event::Promoted { task: id.clone() }])
}

/// An entry can be withdrawn from a batch up to the moment that the target is moved.
pub fn dequeue(state: &State, id: &TaskId, by: &Process) -> Decision {
    let (task, integrator) = (open_task(state, id)?, state.custody.integrator_of(id));
    if integrator.is_none() || task.driver.as_ref().is_some_and(|driver| driver.process != *by) {
        at_rest(free_task(state, id, by)?)?;
    }
    ensure(integrator.is_none_or(|it| !it.is_moving(id)), "the task is being landed")?;
    let absent = || {
        Code::NotFound
            .because(format!("{} is not in the land queue", task.slug))
            .hint("lanelog land status")
    };
    Ok(vec![tasks::dequeued(state, task).ok_or_else(absent)?])
}

fn at_rest(task: &Task) -> Result<()> {
    ensure(task.desk().is_none_or(|desk| desk.stage.process().is_none()), "the desk is not open")
}

/// Notes that the entry's branch has been rebased, and pins its new tip.
pub fn rebased(state: &State, id: &TaskId, onto: Oid, commit: Oid, by: &Process) -> Decision {
    ensure(
        state.custody.integrator_of(id).is_some_and(|it| it.process == *by),
        "that process is not the task's integrator",
    )?;
    Ok(vec![Event::Rebased { task: id.clone(), onto, commit }])
}

/// A move of the target that has been prepared.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Each with whether it must have passed validation as that very range.
    pub parts: Vec<(Part, bool)>,
    pub tree: Oid,
    /// The gate that `tree` must have passed, if there is one.
    pub gate: Option<GateKey>,
    pub via: Via,
}

/// The intent to move the target. It is gated only if that very tree passed those very commands.
pub fn start(state: &State, candidate: Candidate, by: &Process) -> Decision {
    let Candidate { parts, tree, gate, via } = candidate;
    let (Some((first, _)), Some((last, _))) = (parts.first(), parts.last()) else {
        return Err(outdated("there is nothing to land"));
    };
    let (head, mut at) = (open_task(state, &first.task)?, &first.from);
    let mut queue = state.queues.entries_of(&head.project);
    for (part, needs_validation) in &parts {
        let (task, _) = deciding(state, &part.task, by)?;
        ensure(
            queue.next().is_some_and(|entry| entry.task == part.task) && part.from == *at,
            "the entries are out of order",
        )?;
        ensure(
            (&task.target, task.own_gate) == (&head.target, head.own_gate),
            "the entries differ in target or gate",
        )?;
        ensure(task.failed_criteria().next().is_none(), "an acceptance item has failed")?;
        let earlier = || parts.iter().map(|(it, _)| &it.task).take_while(|it| **it != task.id);
        plans::require_footing(state, task, |id| earlier().any(|it| it == id))?;
        ensure(
            !needs_validation || task.work().validation_passed(part),
            "what would land has not passed validation",
        )?;
        at = &part.to;
    }
    let run = gate.and_then(|key| state.pass(&head.project, &tree, key));
    let passed = run.map(|run| GateRef { task: run.started.task.clone(), gate: run.started.gate });
    if passed.is_none() && (gate.is_some() || head.own_gate.is_some()) {
        return Err(Code::NotGated
            .because(format!("the tree that {} would land has not passed its gate", head.slug))
            .hint("lanelog land run"));
    }
    let proof = if passed.is_some() { Proof::Gated } else { Proof::Ungated };
    for (part, _) in &parts {
        if let Some(unmet) = open_task(state, &part.task)?.work().unmet_requirement(part, proof) {
            return Err(Code::NotGated
                .because(format!("{} cannot land: {unmet}", part.slug))
                .hint(format!("lanelog go --name {} --land", part.slug)));
        }
    }
    Ok(vec![Event::LandingStarted(Landing {
        task: head.id.clone(),
        target: head.target.clone(),
        from: first.from.clone(),
        to: last.to.clone(),
        tree,
        proof,
        passed,
        via,
        entries: parts.iter().map(|(part, _)| part.clone()).collect(),
    })])
}

/// What git shows once the target has been asked to move.
#[derive(Clone, Debug)]
pub enum Arrival {
    AsIntended,
    /// `land.command` moved it to a commit of its own making.
    Other {
        to: Oid,
        tree: Oid,
    },
    None(Text),
}

/// The outcome of the intent. `holder` is this process, or one that has been found dead.
pub fn finish(state: &State, project: &ProjectId, holder: &Process, arrival: Arrival) -> Decision {
    let integrator = state.custody.integrators.get(project).filter(|it| it.process == *holder);
    let mut landing = integrator
        .and_then(|it| it.intent.clone())
        .ok_or_else(|| outdated("that process has started no landing"))?;
    match arrival {
        Arrival::None(detail) => {
            return Ok(vec![Event::LandingAborted { task: landing.task, detail }]);
        }
        Arrival::AsIntended => {}
        Arrival::Other { to, tree } => {
            ensure(landing.via == Via::Command, "only a command lands what it likes")?;
            if tree != landing.tree {
                (landing.proof, landing.passed) = (Proof::Unverified, None);
            }
            landing.entries.iter_mut().for_each(|part| part.to = to.clone());
            (landing.to, landing.tree) = (to, tree);
        }
    }
    let mut events = vec![Event::LandingCompleted(landing.clone())];
    for Part { task, from, to, .. } in landing.entries.iter().cloned() {
        let rest = tasks::landed(state, open_task(state, &task)?);
        let (target, tip) = (landing.target.clone(), landing.to.clone());
        events.push(Event::TaskLanded(Delivery {
            task,
            target,
            from,
            to,
            tip,
            proof: landing.proof,
        }));
        events.extend(rest);
    }
    let landed: Vec<&TaskId> = landing.entries.iter().map(|part| &part.task).collect();
    Ok(events.into_iter().chain(leaving(state, project, &landed)).collect())
}

/// The target, at `tip`, has all of the entry's changes already.
pub fn skip(state: &State, id: &TaskId, tip: Oid, by: &Process) -> Decision {
    let (task, entry) = deciding(state, id, by)?;
    let skipped = Event::LandingSkipped { task: id.clone(), commit: entry.commit.clone(), tip };
    Ok([skipped]
        .into_iter()
        .chain(tasks::landed(state, task))
        .chain(leaving(state, &task.project, &[id]))
        .collect())
}

pub fn postpone(
    state: &State,
    id: &TaskId,
    onto: Option<Oid>,
    detail: Text,
    by: &Process,
) -> Decision {
    let commit = deciding(state, id, by)?.1.commit.clone();
    Ok(vec![Event::LandingPostponed(Setback { task: id.clone(), onto, commit, detail })])
}

/// Why an entry cannot land as it is.
#[derive(Clone, Debug)]
pub struct BounceReason {
    pub cause: Bounce,
    pub onto: Option<Oid>,
    pub detail: Text,
    /// The log, or the files that conflict. It goes on the baton.
    pub evidence: Option<Text>,
}

pub fn bounce(state: &State, id: &TaskId, objection: BounceReason, by: &Process) -> Decision {
    let ((task, entry), BounceReason { cause, onto, detail, evidence }) =
        (deciding(state, id, by)?, objection);
    let note = evidence.map(|text| Note {
        kind: Some(EvidenceKind::Integration),
        detail: Some(detail.clone()),
        ..Note::new(Field::Evidence, text)
    });
    let setback = Setback { task: id.clone(), onto, commit: entry.commit.clone(), detail };
    let rest = [
        note.map(|note| Event::BatonNoted { task: id.clone(), note }),
        // A driver may yet send a worker to mend it.
        lanes::release(state, task).filter(|_| task.driver.is_none()),
        set_baton(task, BatonState::Active),
        leaving(state, &task.project, &[id]),
    ];
    Ok([Event::LandingBounced { cause, setback }]
        .into_iter()
        .chain(rest.into_iter().flatten())
        .collect())
}
