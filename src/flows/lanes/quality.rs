//! Runs a policy's quality commands: all of them, one after another, through `sh -c`.

use std::path::Path;
use std::time::Duration;

use crate::error::{Code, IoContext, Result};
use crate::flows::project::Site;
use crate::flows::trust::sandbox::Sandbox;
use crate::flows::{Context, Progress, desk, gate};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::platform::{files, random};
use crate::policy::argv::Argv;
use crate::policy::lanes::{Quality, QualityRun};
use crate::projections::Task;

/// Logs are kept in `evidence`.
pub(super) fn run(
    ctx: &Context,
    (site, task): (&Site, &Task),
    worktree: &Path,
    commands: &[Quality],
    evidence: &Path,
) -> Result<Vec<QualityRun>> {
    files::make_private_dir(evidence)?;
    let run = |(index, quality)| {
        run_one(ctx, (site, task), worktree, quality, &evidence.join(format!("{}.log", index + 1)))
    };
    commands.iter().enumerate().map(run).collect()
}

/// A name for the evidence of one run.
pub(super) fn folder_name() -> String {
    format!("quality-{}", random::hex(8))
}

fn run_one(
    ctx: &Context,
    (site, task): (&Site, &Task),
    worktree: &Path,
    quality: &Quality,
    log: &Path,
) -> Result<QualityRun> {
    ctx.tell(Progress::Stage(format!("quality: {}", quality.command)));
    let sandbox = Sandbox::for_check(ctx, site, task, files::parent(log))?;
    let mut command =
        sandbox.command(worktree, &Argv::shell(&quality.command), &[worktree.to_owned()], None)?;
    command.envs(desk::variables(ctx, task)?);
    let output = Box::new(std::fs::File::create(log).cannot("create", log)?);
    let deadline = Deadline::after(Duration::from_secs(site.settings.land.gate_timeout_s.get()));
    let finished = Tree::spawn(command, &ctx.me, output, None)
        .cannot("start", "sh".as_ref())?
        .finish(deadline);
    let exit_code = match finished.end {
        _ if finished.tree != Liveness::Dead => {
            return Err(Code::StillRunning
                .because(format!("a process of `{}` would not end", quality.command))
                .hint("end it, and try again"));
        }
        End::Interrupted | End::CalledOff => return Err(gate::interrupted()),
        End::Exited(code) => Some(code),
        End::Signalled(_) | End::TimedOut => None,
    };
    let output = if exit_code == Some(0) {
        String::new()
    } else {
        let said = files::tail(log, limits::LOG_TAIL_BYTES).replace('\0', "");
        sandbox.blame(&said).map_or(said.clone(), |advice| format!("{said}lanelog: {advice}\n"))
    };
    Ok(QualityRun {
        command: quality.command.clone(),
        satisfies: quality.satisfies.clone(),
        exit_code,
        output,
    })
}
