//! A task's lanes, in a form that lets the guard refuse an edit that validation would refuse later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::commands::lanes::held_by_others;
use crate::effects::lanes::source;
use crate::error::Result;
use crate::events::{LaneName, Scope, Slug};
use crate::platform::git::{Change, Checkout, Oid, RepoPath};
use crate::policy::lanes::{self, Case, Held, Layout, Sources, Violation};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// A task's scope and the lanes that others hold, with the lane policy as it was on the target.
#[derive(Serialize, Deserialize)]
pub struct Boundary {
    renamed: Option<String>,
    /// The text of each policy file, by its path.
    files: BTreeMap<String, String>,
    scope: Scope,
    held_lanes: BTreeMap<LaneName, Slug>,
    held_patterns: Vec<(String, Slug)>,
    permits: Vec<String>,
    worktree: Checkout,
    /// The commit at which the task left the target.
    base: Option<Oid>,
}

impl Boundary {
    /// Returns None if nothing bounds the task.
    pub fn of(
        ctx: &Context,
        project: &ProjectRepo,
        task: &Task,
        worktree: &Checkout,
    ) -> Result<Option<Self>> {
        let sources = source::on_target(&ctx.caller.env, project, &task.target)?;
        if lanes::is_unbounded(sources.digest(), &task.scope) {
            return Ok(None);
        }
        source::load_for(&sources, &task.scope)?;
        let held = held_by_others(ctx.state(), task);
        let base = match (worktree.head()?, project.repo.tip(&task.target)?) {
            (Some(head), Some(tip)) => project.fork(task, &head, &tip)?,
            _ => None,
        };
        Ok(Some(Self {
            renamed: source::layout(&ctx.caller.env)?.renamed().map(str::to_owned),
            files: sources.texts(),
            scope: task.scope.clone(),
            held_lanes: held.lanes,
            held_patterns: held
                .patterns
                .into_iter()
                .map(|(pattern, holder)| (pattern.to_string(), holder))
                .collect(),
            permits: task.work().permits.clone(),
            worktree: worktree.clone(),
            base,
        }))
    }

    /// Returns the first of these edits that validation would refuse. Git is asked only about an edit
    /// that looks wrong.
    pub fn violation(
        self,
        edits: &[PathBuf],
        exists: impl Fn(&Path) -> bool,
    ) -> Result<Option<Violation>> {
        let files = self.files.into_iter().map(|(path, text)| (path, text.into_bytes())).collect();
        let policy = source::load_for(
            &Sources::new(&Layout::new(self.renamed.as_deref())?, files),
            &self.scope,
        )?;
        let patterns = self
            .held_patterns
            .into_iter()
            .filter_map(|(text, holder)| Some((text.parse().ok()?, holder)));
        let held = Held { lanes: self.held_lanes, patterns: patterns.collect() };
        let judge = |path: &RepoPath, added| {
            let changes = &[Change { path: path.clone(), added }];
            // The quality commands have not run yet, so none of them has failed.
            let case = Case {
                scope: &self.scope,
                changes,
                held: &held,
                permits: &self.permits,
                quality: Some(&[]),
            };
            lanes::judge(&policy, &case).map(|mut findings| findings.violations.pop())
        };
        for path in edits.iter().map(|path| RepoPath::from(path.as_path())) {
            let Some(violation) = judge(&path, false)? else { continue };
            let is_tracked = match &self.base {
                Some(base) => self.worktree.has_in(base, &path)?,
                None => false,
            };
            if is_tracked {
                return Ok(Some(violation));
            }
            // A stray new file that exists already may be on its way out, so it may be touched.
            let is_allowed = exists(path.as_path())
                || judge(&path, true)?.is_none()
                || self.worktree.ignores(&path)?;
            if !is_allowed {
                return Ok(Some(violation));
            }
        }
        Ok(None)
    }
}
