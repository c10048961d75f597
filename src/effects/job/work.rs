//! Finds what a job changed in its worktree, and commits it if that was asked for.

use super::{Commit, Request};
use crate::effects::contents::{self, LeftOut};
use crate::error::Result;
use crate::events::{Access, EndState};
use crate::platform::git::{Fingerprint, Oid, RepoPath};
use crate::projections::Job;

/// What a job did in its worktree.
#[derive(Default)]
pub(super) struct JobWork {
    pub changed: Vec<RepoPath>,
    /// The branch's new tip, if the job moved it.
    pub commit: Option<Oid>,
    pub left_out: Vec<LeftOut>,
}

/// Returns the job's work. `before` is how the worktree looked when the job started, if that is known.
pub(super) fn save(
    job: &Job,
    request: &Request,
    before: Option<Fingerprint>,
    state: EndState,
) -> Result<JobWork> {
    let worktree = &job.queued.worktree;
    let Some(commit) = &request.commit else {
        let changed = match (before, job.queued.access) {
            (Some(before), _) => worktree.changed_since(&before)?,
            // With no earlier look, a writer is credited with whatever is uncommitted.
            (None, Access::Write) => {
                worktree.changed_since(&Fingerprint::clean(request.head.clone()))?
            }
            (None, Access::Read) => Vec::new(),
        };
        return Ok(JobWork { changed, ..JobWork::default() });
    };
    let message = commit_message(job, commit, state);
    let (tip, left_out) = contents::commit_work(worktree, &commit.branch, &message)?;
    let changed = match &request.head {
        Some(head) if *head == tip => return Ok(JobWork { left_out, ..JobWork::default() }),
        Some(head) => worktree.changed_between(head, &tip)?,
        None => Vec::new(),
    };
    Ok(JobWork { changed, commit: Some(tip), left_out })
}

fn commit_message(job: &Job, commit: &Commit, state: EndState) -> String {
    let mark = if state == EndState::Done { "" } else { "WIP: " };
    let subject = format!("{mark}{}", commit.subject);
    let mut message = match shortened(&subject) {
        Some(short) => format!("{short}…\n\n{subject}\n\n"),
        None => format!("{subject}\n\n"),
    };
    if let Some(slug) = &job.slug {
        message += &format!("Lanelog-Task: {slug}\n");
    }
    message += &format!("Lanelog-Job: {}\n", job.id());
    let mut engines: Vec<_> = job.attempts.iter().map(|attempt| &attempt.engine).collect();
    engines.dedup();
    for engine in engines {
        message += &format!("Lanelog-Engine: {engine}\n");
    }
    message
}

/// Returns the first words of a subject that is too long for a commit, or None if it fits.
fn shortened(subject: &str) -> Option<&str> {
    const SUBJECT_CHARS: usize = 72;
    if subject.chars().count() <= SUBJECT_CHARS {
        return None;
    }
    let (end, _) = subject.char_indices().nth(SUBJECT_CHARS - 1)?;
    let start = &subject[..end];
    Some(start.rsplit_once(' ').map_or(start, |(words, _)| words))
}
