//! Gates, landings and shipments.

use super::Invariant::{Landings, Shipments};
use super::{Checked, Earlier};
use crate::events::{Delivery, Event, Landing, Proof, Purpose, ShipMode, Slug, Verdict, Via};
use crate::projections::{GateRun, State, Task};

pub(super) fn check<'a>(state: &State, event: &'a Event, earlier: &mut Earlier<'a>) -> Checked {
    let custody = &state.custody;
    match event {
        Event::GateFinished(finished) => {
            let running =
                state.board.tasks.get(&finished.task).and_then(|task| task.running_gate());
            Landings.holds(
                running.is_some_and(|run| run.started.gate == finished.gate),
                "no such gate run has started",
            )
        }
        Event::LandingStarted(landing) => intent(state, landing),
        Event::LandingCompleted(landing) => {
            earlier.landed = Some(landing);
            let intent = custody.integrator_of(&landing.task).and_then(|it| it.intent.as_ref());
            Landings.holds(
                intent.is_some_and(|intent| follows(landing, intent)),
                "it is not the landing that was decided on",
            )
        }
        Event::TaskLanded(delivery) => Landings.holds(
            earlier.landed.is_some_and(|it| is_part(delivery, it)),
            "it is no part of a landing",
        ),
        Event::ShipStarted(run) => {
            Shipments.holds(
                !custody.shipping.contains_key(&run.project),
                "another ship command is running",
            )?;
            let has_receipt = custody
                .receipts
                .iter()
                .any(|it| (it.run.manifest, it.run.commands) == (run.manifest, run.commands));
            Shipments.holds(run.mode == ShipMode::DryRun || has_receipt, "it has no unused dry run")
        }
        Event::ShipRehearsed(ended) | Event::ShipExecuted(ended) => {
            let mode = if matches!(event, Event::ShipExecuted(_)) {
                ShipMode::Execute
            } else {
                ShipMode::DryRun
            };
            let is_running = custody
                .shipping
                .get(&ended.project)
                .is_some_and(|it| (it.manifest, it.mode) == (ended.manifest, mode));
            Shipments.holds(is_running, "no such run has started")
        }
        _ => Ok(()),
    }
}

fn intent(state: &State, landing: &Landing) -> Checked {
    let Some(task) = state.board.tasks.get(&landing.task) else { return Ok(()) };
    let (holder, mut queue) =
        (state.custody.integrators.get(&task.project), state.queues.entries_of(&task.project));
    let is_held = holder.is_some_and(|it| {
        it.intent.is_none() && landing.entries.iter().all(|part| it.tasks.contains(&part.task))
    });
    Landings.holds(is_held, "no integrator holds its entries")?;
    let is_head = landing
        .entries
        .iter()
        .all(|part| queue.next().is_some_and(|entry| entry.task == part.task));
    Landings.holds(is_head, "its entries are not the head of the queue")?;
    for (place, part) in landing.entries.iter().enumerate() {
        let mut beneath = state.board.unlanded_beneath(&part.task).iter();
        let is_earlier = |slug: &Slug| {
            landing.entries[..place]
                .iter()
                .any(|it| state.board.tasks.get(&it.task).is_some_and(|it| it.slug == *slug))
        };
        let is_footed = beneath.all(is_earlier);
        Landings.holds(is_footed, "a task that it is stacked on has not landed")?;
        let work = state.board.tasks.get(&part.task).map(Task::work);
        if let Some(unmet) = work.and_then(|work| work.unmet_requirement(part, landing.proof)) {
            return Err(Landings.breach(unmet));
        }
    }
    let end = landing
        .entries
        .iter()
        .try_fold(&landing.from, |at, part| (part.from == *at).then_some(&part.to));
    Landings.holds(end == Some(&landing.to), "its entries do not make up its range")?;

    let recent = state
        .board
        .passes
        .iter()
        .filter(|(project, _)| *project == task.project)
        .map(|(_, run)| run);
    let open = state
        .board
        .tasks
        .values()
        .filter(|it| it.project == task.project)
        .flat_map(|it| it.gate_runs());
    let proves = |run: &GateRun| {
        let is_named = landing
            .passed
            .as_ref()
            .is_some_and(|it| (&it.task, it.gate) == (&run.started.task, run.started.gate));
        is_named
            && run.started.purpose != Purpose::Test
            && run.verdict() == Some(Verdict::Passed)
            && run.started.tree == landing.tree
    };
    Landings.holds(
        landing.proof != Proof::Gated || recent.chain(open).any(proves),
        "it is labelled gated, but that tree has not passed",
    )
}

fn follows(landing: &Landing, intent: &Landing) -> bool {
    let proof = if landing.tree == intent.tree { intent.proof } else { Proof::Unverified };
    let tasks = |of: &Landing| of.entries.iter().map(|part| part.task.clone()).collect::<Vec<_>>();
    landing == intent
        || (intent.via == Via::Command
            && (&landing.from, landing.proof) == (&intent.from, proof)
            && tasks(landing) == tasks(intent))
}

fn is_part(delivery: &Delivery, landing: &Landing) -> bool {
    (&delivery.target, &delivery.tip, delivery.proof)
        == (&landing.target, &landing.to, landing.proof)
        && landing.entries.iter().any(|it| {
            (&it.task, &it.from, &it.to) == (&delivery.task, &delivery.from, &delivery.to)
        })
}
