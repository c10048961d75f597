//! The files that events name by their digest.

use std::path::PathBuf;

use crate::events::{Digest, Event};
use crate::projections::State;
use crate::runtime::Home;

/// Returns each file that `event` names, with its digest. `state` is from just before the event's record.
pub(super) fn named_by(home: &Home, state: &State, event: &Event) -> Vec<(PathBuf, Digest)> {
    let blobs = |digests: &[Option<Digest>]| {
        digests.iter().flatten().map(|it| (home.blob(*it), *it)).collect()
    };
    match event {
        Event::TailCut { saved_as, digest, .. } => {
            vec![(home.ledger().dir().join(saved_as), *digest)]
        }
        Event::TaskOpened(opened) => blobs(&[opened.brief]),
        Event::FeedbackGiven { brief: blob, .. }
        | Event::GateSet { command: blob, .. }
        | Event::CommandSet { command: blob, .. }
        | Event::PlanExtended { digest: blob, .. }
        | Event::DeskOpened { furnishings: blob, .. } => blobs(&[Some(*blob)]),
        Event::MessageSent(sent) => blobs(&[Some(sent.text)]),
        Event::CommentAdded { new, .. } => {
            blobs(&[Some(new.text), new.anchor.as_ref().map(|anchor| anchor.lines)])
        }
        Event::PlanFrozen { frozen, .. } => blobs(&[Some(frozen.digest)]),
        Event::Validated(validation) => blobs(&[Some(validation.findings)]),
        Event::RequestQueued(requested) => blobs(&[Some(requested.request)]),
        Event::GateStarted(started) => blobs(&[Some(started.commands)]),
        Event::ShipPlanned(planned) => blobs(&[Some(planned.manifest)]),
        Event::ShipStarted(started) => blobs(&[Some(started.commands)]),
        Event::JobQueued(queued) => {
            let folder = home.job(&queued.job);
            vec![(folder.brief(), queued.brief), (folder.request(), queued.request)]
        }
        Event::JobEnded(ended) => {
            let receipt = (home.job(&ended.job).receipt(), ended.receipt);
            [vec![receipt], blobs(&[ended.message])].concat()
        }
        Event::DriverStarted { order, .. } | Event::ContestOpened { order, .. } => {
            blobs(&[order.message])
        }
        Event::HooksFinished(hooks) => blobs(&[Some(hooks.message), hooks.amended, hooks.log]),
        Event::GateFinished(gate) => {
            Vec::from_iter(gate.log.map(|log| (home.gate_log(&gate.task, gate.gate), log)))
        }
        Event::ShipRehearsed(ended) | Event::ShipExecuted(ended) => {
            let log =
                state.custody.shipping.get(&ended.project).map(|it| home.shipment_log(&it.run));
            Vec::from_iter(log.zip(ended.log))
        }
        _ => Vec::new(),
    }
}
