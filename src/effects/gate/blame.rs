//! Whose fault a red gate is. Running the same gate on the target alone tells most of it.

use super::{Subject, unless_known};
use crate::effects::contents;
use crate::effects::toolchain::record::Record;
use crate::error::Result;
use crate::events::{Obstacle, Outcome, Purpose, Text, Verdict};
use crate::limits;
use crate::platform::git::RepoPath;
use crate::platform::{files, folders};
use crate::policy::gate::output;
use crate::projections::{Finish, GateRun, Task};
use crate::runtime::Context;

pub struct Blame {
    /// Whether no change to the work could mend it.
    pub is_machines: bool,
    /// The run in which the target fails too, if it does.
    pub red_target: Option<GateRun>,
    /// All of it, for the user.
    pub detail: Text,
}

impl From<Blame> for Finish {
    fn from(blame: Blame) -> Self {
        let outcome =
            if blame.is_machines { Outcome::GateCouldNotRun } else { Outcome::GateFailed };
        Self { outcome, detail: Some(blame.detail) }
    }
}

/// `red` is a run on the subject. `is_base_green` if its base has just passed the same gate.
pub fn blame(
    ctx: &mut Context,
    subject: &Subject,
    red: &GateRun,
    is_base_green: bool,
) -> Result<Blame> {
    let task = subject.task;
    let said =
        files::tail(&ctx.home().gate_log(&task.id, red.started.gate), limits::LOG_TAIL_BYTES);
    let mut red_target = None;
    if !is_base_green {
        let alone = Subject { commit: subject.base, ..*subject };
        red_target = unless_known(ctx, &alone, Purpose::Target)?.filter(GateRun::is_red);
    }
    let is_machines = match (red.obstacle(), &red_target) {
        (Some(Obstacle::Network | Obstacle::Sandbox), _) => true,
        (None, _) | (_, None) => false,
        (Some(obstacle), Some(target)) if target.obstacle() == Some(obstacle) => true,
        // The target may fail earlier, as it should while the work is not done.
        (Some(_), Some(_)) => output::missing_program(&said)
            .is_some_and(|it| red.started.shown.as_str().contains(&it)),
    };
    let mut detail = red.detail().map_or("the gate failed", Text::as_str).to_owned();
    if is_machines {
        return Ok(Blame { is_machines, red_target, detail: Text::new(&detail) });
    }
    if red_target.is_some() {
        detail += &format!("; {} fails this gate too, without the work", task.target);
    }
    let mut unseen = unseen_files(task, &said)?;
    unseen.retain(|path| red.verdict() == Some(Verdict::Failed) && is_named(path, &said));
    if !unseen.is_empty() {
        detail += &format!(
            "; it cannot see {}, which the commit does not hold",
            RepoPath::sample(&unseen)
        );
    }
    Ok(Blame { is_machines, red_target, detail: Text::new(&detail) })
}

fn is_named(path: &RepoPath, output: &str) -> bool {
    let name = path.as_path().file_stem().unwrap_or_default().to_string_lossy();
    let mut words = output.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    output.contains(&path.to_string()) || (name.len() > 2 && words.any(|word| word == name))
}

/// Files that were made at the task's desk and are not in its commit, so that the work may pass
/// there and fail its gate. Those that the gate's `output` names come first.
pub fn unseen_files(task: &Task, output: &str) -> Result<Vec<RepoPath>> {
    const SEARCHED: usize = 2_000;
    const LISTED: usize = 20;
    let Some(desk) = task.checkout().filter(|desk| desk.exists()) else { return Ok(Vec::new()) };
    let installed = Record::of(&desk).paths();
    let own = desk.own_files();
    let mut found = Vec::new();
    for top in desk.ignored()?.iter().chain(&desk.untracked()?) {
        folders::walk(
            &desk.path.join(top.as_path()).components().collect::<std::path::PathBuf>(),
            |path, meta| {
                let Some(inside) = RepoPath::within(&desk.path, path) else { return false };
                let is_a_tools = own.cover(&inside)
                    || installed.iter().any(|it| inside.as_path() == it)
                    || contents::is_a_tools(path);
                if !is_a_tools && !meta.is_dir() && found.len() < SEARCHED {
                    found.push(inside);
                }
                !is_a_tools && found.len() < SEARCHED
            },
        );
    }
    found.sort_by_cached_key(|path| (!is_named(path, output), path.clone()));
    found.truncate(LISTED);
    Ok(found)
}
