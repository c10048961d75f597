//! What an attempt is given to read: the brief, and after another attempt, how far that got.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use super::Request;
use crate::engines::{Activity, Dialect, Stream};
use crate::error::{IoContext, Result};
use crate::events::{Access, EndReason, EndState};
use crate::limits;
use crate::platform::files;
use crate::platform::git::Patch;
use crate::policy::brief::Handover;
use crate::projections::{Attempt, Job};
use crate::runtime::{Context, JobFolder};

/// Writes the attempt's brief and prompt in `folder`, and returns the one that is its stdin.
pub(super) fn write_input(
    ctx: &Context,
    job: &Job,
    request: &Request,
    dialect: Dialect,
    folder: &JobFolder,
) -> Result<PathBuf> {
    let original = ctx.home().job(job.id()).brief();
    let mut brief = fs::read_to_string(&original).cannot("read", &original)?;
    if let [.., earlier, _] = job.attempts.as_slice() {
        brief = gather(ctx, job, request, earlier).tell(&brief);
        files::make_private_dir(folder.path())?;
        files::replace(&folder.brief(), brief.as_bytes())?;
    }
    match dialect.prompt(job.queued.access, &job.queued.worktree.path, &brief) {
        Some(prompt) => {
            files::replace(&folder.prompt(), prompt.as_bytes()).map(|()| folder.prompt())
        }
        None => Ok(folder.brief()),
    }
}

/// What cannot be gathered is left out, since the worktree itself has the work.
pub fn gather(ctx: &Context, job: &Job, request: &Request, earlier: &Attempt) -> Handover {
    const STEPS: usize = 40;
    const STEP_CHARS: usize = 1_000;
    let (folder, worktree) = (ctx.home().job(job.id()), &job.queued.worktree);
    let mut steps = VecDeque::new();
    let _ =
        Stream::new(Dialect::of(&earlier.engine), &folder.attempt(earlier.number).output().events)
            .finish(&mut |activity| {
                let (lead, text) = match activity.within(&worktree.path) {
                    Activity::Said(text) => ("said", text),
                    Activity::Ran(text) => ("ran", text),
                    Activity::Edited(text) => ("edited", text),
                    Activity::Looked(_) | Activity::Trouble(_) => return Ok(()),
                };
                steps.push_back(format!(
                    "{lead}: {}",
                    text.chars().take(STEP_CHARS).collect::<String>()
                ));
                steps.drain(..steps.len().saturating_sub(STEPS));
                Ok(())
            });
    let start = job
        .advanced_to
        .as_ref()
        .or(request.head.as_ref())
        .filter(|_| job.queued.access == Access::Write);
    let patch = start.and_then(|start| Patch::to_files(worktree, start, folder.path()).ok());
    let changed = patch.iter().flat_map(|patch| patch.files().unwrap_or_default());
    let (diff, diff_is_whole) =
        patch.as_ref().map_or((String::new(), true), |patch| patch.head(limits::LOG_TAIL_BYTES));
    Handover {
        ending: match earlier.ended.as_ref().map(|ended| (ended.state, ended.reason)) {
            Some((EndState::Done, _)) => "finished",
            Some((EndState::LimitHit, _)) => {
                "was cut off by a usage limit, perhaps in the middle of a step"
            }
            Some((_, Some(EndReason::Stalled))) => {
                "was ended after a long silence; its last command may never return"
            }
            _ => "was cut off, perhaps in the middle of a step",
        },
        steps: steps.into(),
        files: changed.map(|change| change.path.to_string()).collect(),
        diff,
        diff_is_whole,
    }
}
