//! The user's own commands for a worktree: `wt.setup_command` and `wt.remove_command`.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use crate::error::{Code, IoContext, Result};
use crate::flows::project::Site;
use crate::flows::trust::sandbox::{self, Sandbox};
use crate::flows::{Context, Progress, gate};
use crate::platform::clock::Deadline;
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::tree::{End, Tree};
use crate::platform::{child, files};
use crate::policy::argv::Template;
use crate::policy::desk::variables::Variables;
use crate::projections::Task;

/// The worktree that a command is for.
pub struct Subject<'a> {
    pub worktree: &'a Path,
    pub slug: &'a str,
    pub branch: Option<&'a Branch>,
    pub target: &'a Branch,
    pub base: Option<&'a Oid>,
    pub variables: &'a Variables,
    /// The folder for its log.
    pub evidence: std::path::PathBuf,
}

impl<'a> Subject<'a> {
    pub fn of(ctx: &Context, task: &'a Task, worktree: &'a Path, variables: &'a Variables) -> Self {
        let (slug, base) = (task.slug.as_str(), task.desk.as_ref().map(|desk| &desk.base));
        Self {
            worktree,
            slug,
            branch: task.branch(),
            target: &task.target,
            base,
            variables,
            evidence: ctx.home().task(&task.id),
        }
    }
}

/// False if there is no such command.
pub(super) fn set_up(
    ctx: &Context,
    site: &Site,
    task: &Task,
    worktree: &Checkout,
    variables: &Variables,
) -> Result<bool> {
    let Some(command) = &site.settings.wt.setup_command else { return Ok(false) };
    let subject = Subject::of(ctx, task, &worktree.path, variables);
    // For a gate's scratch worktree or a restored desk, it installs what a worker wrote.
    let sandbox = sandbox::of_checks(ctx, task)?
        .holds()
        .then(|| Sandbox::for_check(ctx, site, task, &subject.evidence));
    run(ctx, site, ("setup", command), &subject, sandbox.transpose()?.as_ref()).map(|()| true)
}

/// It may remove the worktree itself.
pub fn tear_down(ctx: &Context, site: &Site, subject: &Subject) -> Result<()> {
    site.settings
        .wt
        .remove_command
        .iter()
        .try_for_each(|command| run(ctx, site, ("remove", command), subject, None))
}

fn run(
    ctx: &Context,
    site: &Site,
    (step, command): (&str, &Template),
    subject: &Subject,
    sandbox: Option<&Sandbox>,
) -> Result<()> {
    const SHOWN_BYTES: usize = 1500;
    let argv = command.fill(
        &ctx.caller.env,
        &[
            ("repo", site.root.display().to_string()),
            ("worktree", subject.worktree.display().to_string()),
            ("branch", subject.branch.map(Branch::to_string).unwrap_or_default()),
            ("slug", subject.slug.to_owned()),
            ("target", subject.target.to_string()),
            ("base", subject.base.map(Oid::to_string).unwrap_or_default()),
        ],
    )?;
    ctx.tell(Progress::Stage(format!("{step}: {argv}")));
    files::make_private_dir(&subject.evidence)?;
    let log = subject.evidence.join(format!("{step}.log"));
    let mut process = match sandbox {
        Some(sandbox) => {
            sandbox.command(subject.worktree, &argv, &[subject.worktree.to_owned()], None)?
        }
        None => child::command_in(subject.worktree, argv.program(), argv.args()),
    };
    process.envs(subject.variables);
    let deadline = Deadline::after(Duration::from_secs(site.settings.wt.command_timeout_s.get()));
    let tree =
        Tree::spawn(process, &ctx.me, Box::new(File::create(&log).cannot("create", &log)?), None);
    let what = match tree.map(|tree| tree.finish(deadline).end) {
        Ok(End::Exited(0)) => return Ok(()),
        Ok(End::Interrupted | End::CalledOff) => return Err(gate::interrupted()),
        Ok(End::Exited(code)) => format!("exited with {code}"),
        Ok(End::Signalled(signal)) => format!("was killed by signal {signal}"),
        Ok(End::TimedOut) => "ran past `wt.command_timeout_s`".to_owned(),
        Err(why) => format!("could not start: {why}"),
    };
    let said = files::tail(&log, SHOWN_BYTES);
    let advice = sandbox.and_then(|sandbox| sandbox.blame(&said)).unwrap_or_default();
    Err(Code::SetupFailed.because(format!("`{argv}` {what}\n{said}{advice}").trim_end()).hint(
        format!(
            "mend that, or `wt.{step}_command`, and run the command again; the whole log is {}",
            log.display()
        ),
    ))
}
