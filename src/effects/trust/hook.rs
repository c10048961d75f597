//! The guard's own process. Whatever goes wrong in it is a denial.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fence::{Boundary, Frozen};
use crate::limits;
use crate::platform::paths;
use crate::policy::guard::{self, Call, Denial, GuardPolicy, rules};

/// The parser cannot be interrupted, so it is left behind after this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// It is only reserved. A long chain of operators is parsed by recursion.
const STACK_BYTES: usize = 256 << 20;

type Verdict = Result<(), Denial>;

/// A line of the guard's log.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Note {
    /// The canary: the CLI does run our hooks.
    Ready,
    Denied {
        tool: String,
        rule: String,
        what: String,
    },
}

/// `input` is what the CLI sent, and `fence` the path of the job's frozen policy.
pub fn answer(fence: &Path, input: &[u8]) -> Verdict {
    let Frozen { fence, log, boundary } = load(fence)?;
    let (tool, verdict) = match parse(input, &fence.worktree) {
        Ok(None) => return note(&log, &Note::Ready).map_err(broken),
        Ok(Some(call)) => {
            (call.tool.clone(), judge(fence, call, || boundary.as_deref().map(load).transpose()))
        }
        Err(denial) => (String::new(), Err(denial)),
    };
    verdict.inspect_err(|denial| {
        // The denial stands even if it cannot be told.
        let _ = note(
            &log,
            &Note::Denied { tool, rule: denial.rule.id.to_owned(), what: denial.what.clone() },
        );
    })
}

pub fn parse(input: &[u8], worktree: &Path) -> Result<Option<Call>, Denial> {
    if input.len() > limits::HOOK_BYTES {
        return rules::TOO_BIG.deny("the call");
    }
    Call::parse(input, &worktree.to_string_lossy())
}

pub fn judge(
    fence: GuardPolicy,
    call: Call,
    boundary: impl FnOnce() -> Result<Option<Boundary>, Denial>,
) -> Verdict {
    let (worktree, (sender, verdict)) = (fence.worktree.clone(), mpsc::channel());
    let walk =
        move || sender.send(guard::judge(&fence, &call, &|path| paths::link_target(path).ok()));
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(walk).map_err(broken)?;
    let edits = verdict.recv_timeout(PATIENCE).map_err(|why| match why {
        RecvTimeoutError::Timeout => rules::TOO_BIG.denial("the command"),
        RecvTimeoutError::Disconnected => broken("the guard panicked"),
    })??;
    let Some(boundary) = (!edits.is_empty()).then(boundary).transpose()?.flatten() else {
        return Ok(());
    };
    let violation =
        boundary.violation(&edits, |path| worktree.join(path).exists()).map_err(broken)?;
    violation.map_or(Ok(()), |it| {
        let instead = format!(
            "leave it as it is ({}; it belongs to {}), and say in your report what it needs",
            it.rule, it.owner
        );
        Err(Denial { instead: Some(instead), ..rules::LANE.denial(it.path) })
    })
}

fn broken(why: impl ToString) -> Denial {
    rules::BROKEN.denial(why)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T, Denial> {
    let unreadable =
        |why: &dyn std::fmt::Display| broken(format!("cannot read {}: {why}", path.display()));
    serde_json::from_slice(&fs::read(path).map_err(|why| unreadable(&why))?)
        .map_err(|why| unreadable(&why))
}

fn note(log: &Path, note: &Note) -> std::io::Result<()> {
    File::options()
        .append(true)
        .open(log)?
        .write_all(format!("{}\n", serde_json::to_string(note)?).as_bytes())
}
