//! Work in another project that a job may read, because its task depends on it.
//!
//! The job gets a copy of the commit's files, and never the other checkout, which holds ignored files and
//! unfinished edits. The copy lasts as long as the job. While it does, the job runs only on engines that may
//! see both projects, since a later attempt can read what an earlier one has logged.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::events::{ProjectId, Slug, TaskId};
use crate::platform::git::{Oid, Patch};
use crate::platform::{files, folders};
use crate::projections::Job;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherWork {
    pub project: ProjectId,
    pub task: Slug,
    /// The task's changes are those from `base` to `tip`.
    pub base: Oid,
    pub tip: Oid,
}

impl OtherWork {
    /// Returns the folder in which the task `reader` finds the files.
    pub fn folder(&self, ctx: &Context, reader: &TaskId) -> PathBuf {
        ctx.home().other_work(reader).join(self.task.as_str())
    }

    pub fn diff_file(&self, ctx: &Context, reader: &TaskId) -> PathBuf {
        self.folder(ctx, reader).with_extension("diff")
    }
}

/// Makes the copies anew, and returns the folder that holds them, if there are any.
pub(super) fn copy(ctx: &Context, job: &Job, all: &[OtherWork]) -> Result<Option<PathBuf>> {
    let Some(reader) = job.queued.task.as_ref().filter(|_| !all.is_empty()) else {
        return Ok(None);
    };
    let top = ctx.home().other_work(reader);
    folders::remove_any(&top)?;
    for work in all {
        let repo = ProjectRepo::of_project(ctx, &work.project)?.repo;
        let folder = work.folder(ctx, reader);
        files::make_private_dir(&folder)?;
        repo.export_all(&work.tip, &folder, &top)?;
        let path = work.diff_file(ctx, reader);
        let mut file = File::create(&path).cannot("create", &path)?;
        Patch::between(&repo, &work.base, &work.tip).write_to(&mut file)?.cannot("write", &path)?;
    }
    Ok(Some(top))
}

/// A copy that cannot be removed must not keep the job from ending.
pub(super) fn remove_copies(ctx: &Context, job: &Job) {
    if let Some(reader) = &job.queued.task {
        let _ = folders::remove_any(&ctx.home().other_work(reader));
    }
}
