//! One look at all that can go wrong with nobody watching. `survey` finds it, from files and the
//! process table alone, and `memory` tells what is new.

mod memory;
mod survey;

use serde::{Deserialize, Serialize};

pub use memory::Noted;

use crate::error::Result;
use crate::runtime::{Caller, Context};
use crate::workflows::wip;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    JobOrphaned,
    JobUnknown,
    JobLost,
    JobLong,
    WaitingOnPerson,
    HostOverload,
    QueueReady,
    QueueWaiting,
    QueueClaimed,
    QueueStalled,
    EngineBlocked,
    CustodyStale,
    CustodyUnresolved,
    PatrolError,
}

crate::events::display_as_stored!(Kind);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// With `subject`, its identity. The detail may change from pass to pass.
    pub kind: Kind,
    pub subject: String,
    pub detail: String,
    pub command: String,
}

impl Finding {
    pub fn id(&self) -> String {
        format!("{}:{}", self.kind, self.subject)
    }

    /// Whether `--fix` deals with it.
    pub fn is_safe_to_fix(&self) -> bool {
        matches!(self.kind, Kind::QueueReady | Kind::CustodyStale)
    }
}

pub struct Pass {
    pub findings: Vec<Noted>,
    pub cleared: Vec<Finding>,
    /// What `--fix` did.
    pub fixed: Vec<String>,
}

/// `opened` is the home, or why it could not be opened, which is a finding too.
pub fn pass(caller: &Caller, mut opened: Result<Context>, fix: bool) -> Result<Pass> {
    let mut memory = memory::Memory::load(caller)?;
    let fixing = opened.as_mut().ok().filter(|_| fix).map(mend).transpose();
    let mut survey = survey::survey(opened, &mut memory.overloaded_passes);
    survey.findings.extend(fixing.as_ref().err().map(|error| survey::failure("fix", error)));
    let (findings, cleared) = memory.update(&caller.home, survey);
    Ok(Pass { findings, cleared, fixed: fixing.ok().flatten().unwrap_or_default() })
}

/// It only pumps the queue, which first frees what dead processes hold.
fn mend(ctx: &mut Context) -> Result<Vec<String>> {
    let is_stale = |finding: &Finding| finding.kind == Kind::CustodyStale;
    let stale: Vec<Finding> = survey::custody(ctx).into_iter().filter(is_stale).collect();
    let (pumped, left) = (wip::pump(ctx, false)?, survey::custody(ctx));
    let freed = stale
        .iter()
        .filter(|it| !left.contains(it))
        .map(|it| format!("freed what {} held", it.subject));
    let revived = pumped.revived.iter().map(|job| format!("job {job} has a new supervisor"));
    let ran = pumped
        .tried
        .iter()
        .filter(|(_, failure)| failure.is_none())
        .map(|(shown, _)| format!("ran `{shown}`"));
    Ok(freed.chain(revived).chain(ran).collect())
}
