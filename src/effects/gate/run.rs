//! Runs a gate's commands, and records how that went.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use super::checkout::GateCheckout;
use super::inputs::Needs;
use super::{Plan, Subject};
use crate::commands::gates;
use crate::effects::desk::hooks;
use crate::effects::trust::sandbox::{self, Sandbox, Terms, Work};
use crate::effects::{litter, logged, toolchain};
use crate::error::{Code, Result};
use crate::events::{Digest, GateFinished, GateStarted, Obstacle, Purpose, Text, Verdict};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::{End, OrphanProcesses};
use crate::platform::{files, signals};
use crate::policy::gate::{GateCommand, output};
use crate::projections::{GateRun, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// How a run ended.
pub(super) struct Ending {
    pub verdict: Verdict,
    pub detail: Option<String>,
    pub obstacle: Option<Obstacle>,
    /// How many of its commands passed.
    pub passed: usize,
    pub tree: Liveness,
}

impl Ending {
    fn new(verdict: Verdict, detail: Option<String>) -> Self {
        Self { verdict, detail, obstacle: None, passed: 0, tree: Liveness::Dead }
    }
}

/// One run of a gate, whether or not it is for a task.
pub(super) struct Runner<'a> {
    pub project: &'a ProjectRepo,
    pub needs: &'a Needs,
    pub checkout: &'a GateCheckout,
    pub desk: &'a hooks::Subject<'a>,
    pub base: &'a Oid,
    /// What tells the commands about the landing.
    pub variables: &'a [(&'static str, String)],
    /// The task's own worktree, which the commit must do without.
    pub hidden: Option<&'a Path>,
    pub log: &'a Path,
}

pub(super) fn run(
    ctx: &mut Context,
    subject: &Subject,
    started: &GateStarted,
    plan: &Plan,
    checkout: &GateCheckout,
) -> Result<()> {
    let name = match plan.purpose {
        Purpose::Target => format!("gate on {} alone", subject.task.target),
        Purpose::Recipe => format!("gate with {}'s recipe", subject.task.target),
        Purpose::Gate | Purpose::Test => "gate".to_owned(),
    };
    ctx.record(|state, _| gates::start(state, started.clone()))?;
    let log = ctx.home().gate_log(&started.task, started.gate);
    let mut desk = hooks::Subject::of(ctx, subject.task, &checkout.worktree.path, &plan.variables);
    desk.evidence = files::parent(&log).to_owned();
    let runner = Runner {
        project: subject.project,
        needs: &plan.needs,
        checkout,
        desk: &desk,
        base: subject.base,
        variables: &subject.variables(),
        hidden: subject.task.worktree(),
        log: &log,
    };
    let (ending, error) = match runner.run(ctx, &name, &plan.commands) {
        Ok(ending) => (ending, None),
        Err(error) => (Ending::new(Verdict::Interrupted, Some(error.to_string())), Some(error)),
    };
    let finished = GateFinished {
        task: started.task.clone(),
        gate: started.gate,
        verdict: ending.verdict,
        passed: ending.passed,
        obstacle: ending.obstacle,
        detail: ending.detail.as_deref().map(Text::new),
        log: Digest::of_file(&log).ok(),
    };
    ctx.record(|state, me| gates::finish(state, finished, me, ending.tree))?;
    let what = ending.detail.unwrap_or_else(|| format!("{} passed", started.shown));
    ctx.tell(Progress::Step {
        ok: ending.verdict == Verdict::Passed,
        what: format!("{name}: {what}"),
    });
    match error {
        Some(error) => Err(error),
        None if ending.verdict == Verdict::Interrupted => Err(logged::interrupted()),
        None => Ok(()),
    }
}

impl Runner<'_> {
    /// `name` is what the progress line calls it.
    pub fn run(&self, ctx: &Context, name: &str, commands: &[GateCommand]) -> Result<Ending> {
        match self.checkout.fill(ctx, self.project, self.needs, self.desk, self.base) {
            // The commit itself can break the install, as with a bad lockfile.
            Err(error) if error.code == Code::SetupFailed && !signals::interrupted() => {
                logged::append(self.log, &error.to_string())?;
                let is_network = output::could_not_fetch(&error.to_string());
                return Ok(Ending {
                    obstacle: Some(if is_network { Obstacle::Network } else { Obstacle::Install }),
                    ..Ending::new(
                        Verdict::Failed,
                        error.to_string().lines().next().map(str::to_owned),
                    )
                });
            }
            filled => filled?,
        }
        let worktree = &self.checkout.worktree;
        let evidence = files::parent(self.log);
        let before = worktree.untracked()?;
        let limit = Duration::from_secs(self.project.settings.land.gate_timeout_s.get());
        let deadline = Deadline::after(limit);
        let mut ending = Ending::new(Verdict::Passed, None);
        for (passed, command) in commands.iter().enumerate() {
            ctx.tell(Progress::Stage(format!("{name}: {command}")));
            ending = Ending { passed, ..self.run_command(ctx, command, deadline)? };
            if ending.verdict != Verdict::Passed || ending.tree != Liveness::Dead {
                break;
            }
            if let Some(what) = tampering(worktree, &self.needs.commit, evidence)? {
                ending.verdict = Verdict::ChangedTree;
                ending.detail = Some(format!("`{command}` {what}"));
                break;
            }
            ending.passed += 1;
        }
        // While a process of the gate lives, nothing is tidied: an error here would hide that process.
        if ending.tree == Liveness::Dead {
            litter::sweep(ctx, worktree, &before, evidence)?;
        }
        Ok(ending)
    }

    fn run_command(&self, ctx: &Context, gate: &GateCommand, deadline: Deadline) -> Result<Ending> {
        let worktree = &self.checkout.worktree;
        let mut env =
            toolchain::environment(ctx, self.project, worktree, &ctx.caller.env, &gate.folder)?;
        env.extend(self.desk.variables);
        env.extend(self.variables.iter().cloned());
        let terms = Terms {
            project: self.project,
            worktree,
            work: Work::Check,
            confinement: self.needs.confinement.clone(),
            settings: &ctx.config.sandbox,
            env: &env,
            evidence: files::parent(self.log),
        };
        let mut sandbox = Sandbox::new(ctx, &terms)?;
        if let Some(desk) = self.hidden {
            sandbox.hide(desk);
        }
        let dir = worktree.path.join(&gate.folder).components().collect::<std::path::PathBuf>();
        let command = sandbox.command(&dir, &gate.argv, &env);
        let ran = logged::run(ctx, &gate.argv, command, self.log, deadline)?;
        let verdict = match ran.end {
            Ok(End::Exited(0)) => Verdict::Passed,
            Ok(End::Exited(_) | End::Signalled(_)) | Err(_) => Verdict::Failed,
            Ok(End::TimedOut) => Verdict::TimedOut,
            Ok(End::Interrupted | End::CalledOff) => Verdict::Interrupted,
        };
        let mut ending = Ending { tree: ran.tree, ..Ending::new(verdict, None) };
        let Some(failure) = ran.failure("land.gate_timeout_s") else { return Ok(ending) };
        let mut detail = format!("`{gate}` {failure}");
        let said = files::tail(self.log, limits::LOG_TAIL_BYTES);
        if ran.end.as_ref().is_err_and(|why| why.kind() == ErrorKind::NotFound) {
            ending.obstacle = Some(Obstacle::MissingProgram);
        } else if verdict == Verdict::Failed {
            if let Some(program) = output::missing_program(&said) {
                ending.obstacle = Some(Obstacle::MissingProgram);
                detail += &format!("; `{program}` is not installed");
            } else if let Some((obstacle, advice)) = sandbox.blame(&said, &dir) {
                ending.obstacle = Some(obstacle);
                detail += &format!("; {advice}");
            } else if output::names_unknown_host(&said) {
                ending.obstacle = Some(Obstacle::UnknownHost);
                detail += "; it could not look up a host";
            }
        }
        Ok(Ending { detail: Some(detail), ..ending })
    }
}

/// What a gate did that makes its pass worthless.
fn tampering(worktree: &Checkout, commit: &Oid, evidence: &Path) -> Result<Option<String>> {
    if worktree.head()?.as_ref() != Some(commit) {
        return Ok(Some("moved HEAD".to_owned()));
    }
    let modified = worktree.modified()?;
    litter::save_edits(worktree, &modified, evidence)?;
    Ok((!modified.is_empty())
        .then(|| format!("changed tracked files: {}", RepoPath::sample(&modified))))
}

/// Ends a gate whose runner has died. It counts for nothing.
pub fn recover(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    let Some(GateRun { started, .. }) =
        task.running_gate().filter(|run| run.started.process == *dead)
    else {
        return Ok(());
    };
    let tree = if task.confirmed_dead.as_ref() == Some(dead) {
        Liveness::Dead
    } else {
        OrphanProcesses(dead).end()
    };
    let log = ctx.home().gate_log(&task.id, started.gate);
    sandbox::clear_temp(files::parent(&log));
    let finished = GateFinished {
        task: task.id.clone(),
        gate: started.gate,
        verdict: Verdict::Interrupted,
        passed: 0,
        obstacle: None,
        detail: Some(Text::new("the process that ran it died")),
        log: Digest::of_file(&log).ok(),
    };
    ctx.record(|state, _| gates::finish(state, finished, dead, tree))
}
