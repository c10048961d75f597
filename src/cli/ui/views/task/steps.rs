//! What to type next for a task.

use super::TaskView;
use crate::cli::ui::views::verdict;
use crate::effects::desk::Lifecycle;
use crate::events::{BatonState, Outcome};
use crate::policy::argv::quote;

impl TaskView {
    fn next_by_hand(&self) -> String {
        let task = &self.task;
        match self.lifecycle {
            Lifecycle::Starting | Lifecycle::Running => {
                format!("lanelog logs -f {task}\nlanelog stop {task}")
            }
            Lifecycle::Failed | Lifecycle::Stopped if self.has_command => {
                format!("lanelog logs {task}\nlanelog restart {task}")
            }
            Lifecycle::Created => format!(
                "lanelog open {task}\nlanelog exec {task} -- COMMAND\nlanelog go --name {task} \"what to do\"   # sends a worker"
            ),
            _ => format!(
                "lanelog diff {task}\nlanelog land run {task}   # once the work is committed"
            ),
        }
    }

    fn permit(&self, paths: &[String]) -> String {
        let permits: String =
            paths.iter().map(|path| format!(" --permit {}", quote(path))).collect();
        format!("lanelog land run {}{permits} --reason \"...\"", self.task)
    }

    pub(super) fn next(&self) -> Option<String> {
        let (task, target) = (&self.task, quote(&self.target.to_string()));
        let go = format!("lanelog go --name {task}");
        let again = if self.to_land { format!("{go} --land") } else { go.clone() };
        let is_open = self.baton != BatonState::Closed;
        Some(match self.outcome.filter(|_| is_open) {
            None if !is_open => return None,
            _ if self.best_of || self.contest.is_some() => {
                format!("lanelog compare {}", self.contest.as_ref().unwrap_or(task))
            }
            _ if self.lifecycle == Lifecycle::Repair && self.outcome.is_some() && is_open => {
                format!("lanelog repair {task}")
            }
            _ if self.by_hand && self.behind.is_none() => self.next_by_hand(),
            None if self.behind.is_some() => format!(
                "it starts by itself once {0} lands or is cleaned up:\nlanelog status {0}\nlanelog wait {task}",
                self.behind.as_ref()?
            ),
            None => format!("lanelog logs -f {task}\nlanelog wait {task}"),
            Some(Outcome::Landed) if self.has_more => {
                format!("lanelog land run {task}   # its branch has later commits")
            }
            Some(Outcome::Landed) if !self.left_out.is_empty() => {
                format!(
                    "lanelog cleanup {task} --force   # saves what was left out, and removes the desk\n{}   # lands a left-out file after all",
                    self.permit(&["PATH".to_owned()])
                )
            }
            Some(Outcome::Landed) if self.desk_removed || !self.suggests_removal => return None,
            Some(Outcome::Landed) if self.id.is_none() => {
                let worktree =
                    quote(&self.worktree.as_ref().filter(|it| it.is_dir())?.to_string_lossy());
                format!("git worktree remove {worktree}   # once you are done there")
            }
            Some(Outcome::Review) if self.pr.is_some() => format!(
                "{go} \"feedback\" --pr\nlanelog cleanup {task}   # once it is merged and pulled"
            ),
            Some(Outcome::Refused) if self.has_failed_item => format!("lanelog baton show {task}"),
            Some(Outcome::ReviewBlocked) => format!(
                "lanelog result {}   # the review\n{again}   # sends it back to a worker\nlanelog land run {task}   # lands it despite the review",
                self.review_job.as_ref()?
            ),
            Some(Outcome::ReviewMissing) => {
                format!(
                    "lanelog logs {}\n{again}   # asks for the review again",
                    self.review_job.as_ref()?
                )
            }
            Some(Outcome::Conflict) if self.id.is_some() => {
                format!("{go} --land   # a worker resolves the conflict")
            }
            Some(Outcome::Landed) => format!("lanelog cleanup {task}   # removes the desk"),
            Some(Outcome::Queued) if self.detail.is_some() => {
                "lanelog land run --all   # once the reason above is dealt with".to_owned()
            }
            Some(Outcome::Queued) => "lanelog land run".to_owned(),
            Some(Outcome::Review) if !self.stacked_on.is_empty() => {
                format!(
                    "lanelog diff {task}\n{go} \"feedback\"\nlanelog land run {}   # which must land first",
                    self.stacked_on[0]
                )
            }
            Some(Outcome::Review) => {
                format!("lanelog diff {task}\n{go} \"feedback\"\n{go} --land")
            }
            Some(Outcome::NotLanded | Outcome::Conflict) => {
                let worktree =
                    quote(&self.worktree.as_ref().filter(|it| it.is_dir())?.to_string_lossy());
                format!("git -C {worktree} rebase {target}\nlanelog land run {task}")
            }
            Some(Outcome::OutOfLane) => {
                let permit = self
                    .findings
                    .as_ref()
                    .and_then(|findings| verdict::permit_line(task, findings));
                [format!("{again}   # sends it back to a worker")]
                    .into_iter()
                    .chain(permit)
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            Some(Outcome::GateFailed | Outcome::QualityFailed) => {
                format!("{again}   # tries again; to guide the worker, add \"your hint\"")
            }
            Some(Outcome::GateCouldNotRun) => {
                format!("{again}   # once the reason above is dealt with")
            }
            Some(Outcome::Held) => format!(
                "lanelog diff {task}\n{}   # lands it\n{again} \"feedback\"   # sends it back to a worker",
                self.permit(&self.held)
            ),
            Some(Outcome::NoChange) => format!(
                "lanelog result {task}   # what the worker said\n{again} \"more detail\"\nlanelog cleanup {task}"
            ),
            Some(Outcome::LimitHit) => {
                format!(
                    "{again} --engine auto --wait-for-reset   # carries on when an engine has room"
                )
            }
            Some(Outcome::EngineFailed) => {
                format!("lanelog logs {task}\n{again}   # sends a worker again")
            }
            Some(Outcome::Stopped | Outcome::Refused | Outcome::Error | Outcome::Lost) => {
                format!("{again}   # carries on from where it stopped")
            }
        })
    }
}
