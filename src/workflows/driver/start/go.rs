//! What the user asked for with `lanelog go`.

use crate::events::{Digest, Scope, Slug, TaskOptions};
use crate::platform::process::Liveness;
use crate::policy::brief::Brief;
use crate::policy::gate::GateCommand;
use crate::projections::Task;

/// The arguments of one `lanelog go`.
pub struct Go {
    /// What a new task is to do, or feedback for an open one.
    pub brief: Option<Brief>,
    pub name: Option<Slug>,
    /// The revision that a new desk starts from, in place of the target.
    pub base: Option<String>,
    /// A gate of the task's own, which runs after the project's.
    pub gate: Option<GateCommand>,
    /// The task's boundary. An open task keeps whichever parts are left empty here.
    pub scope: Scope,
    pub order: TaskOptions,
}

impl Go {
    /// Whether this command repeats the one that the task's driver was carrying out when it died.
    pub(super) fn is_rerun_of(&self, task: &Task) -> bool {
        let has_died = task.driver_lost
            || task
                .driver
                .as_ref()
                .is_some_and(|driver| driver.process.liveness() == Liveness::Dead);
        has_died
            && task.instruction()
                == self.brief.as_ref().map(|brief| Digest::of(brief.as_str().as_bytes()))
    }

    /// Returns the brief as feedback for an existing task, unless the command is only a rerun.
    pub(super) fn feedback_for(&self, task: &Task) -> Option<&Brief> {
        self.brief.as_ref().filter(|_| !self.is_rerun_of(task))
    }
}
