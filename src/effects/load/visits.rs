//! The worktrees in which a person has had a session lately, in a cache that all processes share.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engines::sessions;
use crate::platform::clock::Timestamp;
use crate::platform::git::named_git_dir;
use crate::platform::{files, paths};
use crate::runtime::Context;
use crate::runtime::home::to_json;

/// A newer survey is not made again.
const FRESH_S: u64 = 10;

#[derive(Serialize, Deserialize)]
struct Survey {
    at: Timestamp,
    visits: Vec<Visit>,
}

#[derive(Serialize, Deserialize)]
struct Visit {
    worktree: PathBuf,
    git_dir: PathBuf,
    at: Timestamp,
}

fn read(ctx: &Context) -> Option<Survey> {
    serde_json::from_slice(&fs::read(ctx.home().visits()).ok()?).ok()
}

fn is_recent(ctx: &Context, at: Timestamp) -> bool {
    Timestamp::now().since(at).as_secs() < ctx.config.wip.session_active_s
}

/// From the cache alone.
pub(super) fn last(ctx: &Context) -> BTreeSet<PathBuf> {
    counted(ctx, read(ctx).map(|survey| survey.visits).unwrap_or_default())
}

pub(super) fn survey(ctx: &Context) -> BTreeSet<PathBuf> {
    let now = Timestamp::now();
    if let Some(fresh) = read(ctx).filter(|it| it.at <= now && now.since(it.at).as_secs() < FRESH_S)
    {
        return counted(ctx, fresh.visits);
    }
    let recent: Vec<_> =
        sessions::all(&ctx.caller.env).filter(|it| is_recent(ctx, it.written_at)).collect();
    let visit = |transcript: &sessions::Transcript| {
        let folder = transcript.gist().ok().filter(|gist| !gist.is_headless)?.folder?;
        let (worktree, git_dir) = worktree_around(&folder)?;
        Some(Visit { worktree, git_dir, at: transcript.written_at })
    };
    let (survey, path) = (
        Survey { at: now, visits: recent.iter().filter_map(visit).collect() },
        ctx.home().visits(),
    );
    if !ctx.caller.inside_job()
        && ctx.store.position().is_some()
        && (!recent.is_empty() || path.exists())
    {
        // It is only a cache.
        let _ = files::make_private_dir(files::parent(&path))
            .and_then(|()| files::replace(&path, to_json(&survey).as_bytes()));
    }
    counted(ctx, survey.visits)
}

fn worktree_around(folder: &Path) -> Option<(PathBuf, PathBuf)> {
    let folder = paths::real(folder).ok()?;
    let top = folder.ancestors().find(|it| it.join(".git").exists())?;
    Some((top.to_owned(), named_git_dir(top).unwrap_or_else(|| top.join(".git"))))
}

/// Only those in a project that the ledger knows.
fn counted(ctx: &Context, visits: Vec<Visit>) -> BTreeSet<PathBuf> {
    let counts = |visit: &Visit| {
        let mut projects = ctx.state().board.projects.values();
        let project = projects.find(|project| visit.git_dir.starts_with(&project.git_dir));
        is_recent(ctx, visit.at)
            && project
                .is_some_and(|it| ctx.config.wip.count_main_checkout || it.root != visit.worktree)
    };
    visits.into_iter().filter(counts).map(|visit| visit.worktree).collect()
}
