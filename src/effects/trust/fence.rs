//! Freezes what the guard is to know, so that it needs no config, ledger or repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::openings;
use crate::commands::lanes::held_by_others;
use crate::effects::desk;
use crate::effects::lanes::source;
use crate::error::Result;
use crate::events::{Access, Confinement, LaneName, Scope, Slug};
use crate::platform::env::Env;
use crate::platform::git::{Change, Checkout, Oid, RepoPath};
use crate::platform::sandbox::Kernel;
use crate::policy::config;
use crate::policy::guard::GuardPolicy;
use crate::policy::lanes::{self, Case, Held, Layout, Sources, Violation};
use crate::policy::sandbox::SandboxTarget;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// An attempt's `fence.json`.
#[derive(Serialize, Deserialize)]
pub struct Frozen {
    pub fence: GuardPolicy,
    /// Where the guard tells the supervisor what it did.
    pub log: PathBuf,
    /// Names a file of its own, which only an edit has to read.
    pub boundary: Option<PathBuf>,
}

/// Where a job runs, and on what terms.
pub struct GuardInputs<'a> {
    pub project: &'a ProjectRepo,
    pub worktree: &'a Path,
    pub access: Access,
    pub confinement: Confinement,
    pub temp: PathBuf,
    pub writable: Vec<PathBuf>,
    pub settings: config::Guard,
}

/// `variables` are those that lanelog gives the worker.
pub fn draw(
    ctx: &Context,
    ground: GuardInputs,
    mut variables: BTreeMap<String, String>,
) -> GuardPolicy {
    let GuardInputs { project, worktree, access, confinement, temp, writable, settings } = ground;
    let own = ctx.state().task_at(worktree).and_then(|task| Some(task.desk()?.id));
    let ports = |are_own: bool| {
        let held =
            ctx.state().custody.ports.iter().filter(|(_, desk)| (Some(**desk) == own) == are_own);
        held.map(|(port, _)| *port).collect()
    };
    let places = [
        ("HOME", ctx.caller.env.home()),
        ("TMPDIR", Some(temp.clone())),
        ("LANELOG_HOME", Some(ctx.home().path().into())),
    ];
    variables.retain(|_, value| value.len() < 1024);
    variables.extend(
        places
            .into_iter()
            .filter_map(|(name, path)| Some((name.to_owned(), path?.to_str()?.to_owned()))),
    );
    let mut neighbours = openings::checkouts(ctx, project);
    neighbours.retain(|path| path != worktree);
    let (own_ports, other_ports) = (ports(true), ports(false));
    GuardPolicy {
        worktree: worktree.to_owned(),
        access,
        confinement,
        temp,
        writable,
        neighbours,
        variables,
        own_ports,
        other_ports,
        settings,
    }
}

/// What a writing job would get in the caller's worktree. Nothing is made.
pub fn imagine(ctx: &Context) -> Result<(GuardPolicy, Option<Boundary>)> {
    let (located, env): (_, &Env) = (ctx.located()?, &ctx.caller.env);
    let (project, settings) = (ProjectRepo::of_folder(ctx, &located)?, &ctx.config.sandbox);
    let task = ctx.state().task_at(located.top());
    let ground = GuardInputs {
        project: &project,
        worktree: located.top(),
        access: Access::Write,
        confinement: crate::policy::sandbox::choose(
            settings.mode,
            Kernel::here(),
            SandboxTarget::Program,
        )?,
        temp: env.temp_dir().join("lanelog-job/tmp"),
        writable: openings::of_jobs(ctx, &project, settings, env)?,
        settings: ctx.config.guard_for_claude(),
    };
    let variables = task.map(|task| desk::variables(ctx, task)).transpose()?.unwrap_or_default();
    let boundary = task
        .zip(located.checkout.as_ref())
        .map(|(task, worktree)| Boundary::of(ctx, &project, task, worktree));
    Ok((draw(ctx, ground, variables.into_iter().collect()), boundary.transpose()?.flatten()))
}

/// A task's lanes, with the policy as it was on the target.
#[derive(Serialize, Deserialize)]
pub struct Boundary {
    renamed: Option<String>,
    files: BTreeMap<String, String>,
    scope: Scope,
    held_lanes: BTreeMap<LaneName, Slug>,
    held_patterns: Vec<(String, Slug)>,
    permits: Vec<String>,
    worktree: Checkout,
    base: Option<Oid>,
}

impl Boundary {
    /// None if nothing bounds the task.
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
        let (held, ends) = (
            held_by_others(ctx.state(), task),
            worktree.head()?.zip(project.repo.tip(&task.target)?),
        );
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
            base: ends.map(|(head, tip)| project.fork(task, &head, &tip)).transpose()?.flatten(),
        }))
    }

    /// The first of these edits that validation would refuse. Only one that looks wrong costs a git call.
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
            // Quality commands are yet to run, and so none has failed.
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
            let is_new = self
                .base
                .as_ref()
                .map_or(Ok(true), |base| self.worktree.has_in(base, &path).map(|has| !has))?;
            // A stray file that is there already may be on its way out.
            if !is_new
                || !(exists(path.as_path())
                    || judge(&path, true)?.is_none()
                    || self.worktree.ignores(&path)?)
            {
                return Ok(Some(violation));
            }
        }
        Ok(None)
    }
}
