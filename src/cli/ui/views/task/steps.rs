//! Chooses the commands that a task's page suggests, one on each line.

use super::TaskView;
use super::stage::State;
use crate::cli::ui::views::verdict;
use crate::effects::desk::Lifecycle;
use crate::events::{BatonState, HoldId, Outcome};
use crate::policy::argv::quote;
use crate::policy::lanes::Findings;

impl TaskView {
    /// Returns what to type next, or None if there is nothing left to do.
    pub(super) fn next(&self) -> Option<String> {
        let task = &self.task;
        let is_taken_off = self.landing.as_ref().is_some_and(|it| it.taken_off == Some(true));
        if is_taken_off && self.baton == BatonState::Landed {
            return Some(format!("lanelog undo {task}   # opens it again, with its work"));
        }
        if self.baton == BatonState::Closed {
            return None;
        }
        if self.best_of || self.contest.is_some() {
            return Some(format!("lanelog compare {}", self.contest.as_ref().unwrap_or(task)));
        }
        if self.lifecycle == Lifecycle::Repair && self.outcome.is_some() {
            return Some(format!("lanelog repair {task}"));
        }
        if let Some(question) = self.questions.first() {
            return Some(self.next_after_question(question.id));
        }
        if self.awaits_forge() {
            return Some(format!(
                "lanelog review {task}   # what has been found, and the worker's answers\n\
                 lanelog wait {task}\n\
                 lanelog stop {task}   # stops following it"
            ));
        }
        if self.by_hand && self.behind.is_none() {
            return Some(self.next_by_hand());
        }
        match (self.outcome, &self.behind) {
            (Some(outcome), _) => self.next_after(outcome),
            (None, Some(holder)) => Some(format!(
                "it starts by itself once {holder} lands or is cleaned up:\n\
                 lanelog status {holder}\n\
                 lanelog wait {task}"
            )),
            (None, None) => Some(format!(
                "lanelog logs -f {task}\nlanelog say {task} \"...\"\nlanelog wait {task}"
            )),
        }
    }

    /// Returns the one command that deals with a task that needs a person. `lanelog` is how that command starts.
    pub fn main_command(&self, lanelog: &str) -> String {
        let task = &self.task;
        let land = self.delivery;
        let exception = || Some(self.exception_command()?.replacen("lanelog", lanelog, 1));
        if let Some(command) = self.widen_command(lanelog).or_else(exception) {
            return command;
        }
        let command = match self.outcome {
            _ if self.best_of => format!("compare {task}"),
            None if self.awaits_forge() && self.open_comments > 0 => {
                format!("review {task} --send")
            }
            None if self.awaits_forge() => format!("pr {task}   # once that is dealt with"),
            Some(Outcome::Commented) => format!("review {task} --send"),
            None if self.remark.is_some() => format!("stop {task}"),
            None => "meter --fresh".to_owned(),
            Some(_) if self.lifecycle == Lifecycle::Repair => format!("repair {task}"),
            Some(Outcome::Review) if self.pr.is_some() => {
                format!("cleanup {task}   # once it is merged and pulled")
            }
            Some(Outcome::Review) if self.by_hand => format!("land run {task}"),
            Some(Outcome::Review) => {
                format!("go --name {task} --land   # after lanelog review {task}")
            }
            Some(Outcome::Held) => {
                return self.permit_command(&self.held).replacen("lanelog", lanelog, 1);
            }
            Some(Outcome::Queued) if self.is_postponed => {
                "land status   # it lands by itself, once that reason is gone".to_owned()
            }
            Some(Outcome::Queued) => "land run --all".to_owned(),
            Some(Outcome::NoChange) => format!("say {task} \"MORE DETAIL\""),
            Some(Outcome::Budget) => {
                return self.raise.command(lanelog, &format!("{lanelog} go --name {task}{land}"));
            }
            Some(Outcome::LimitHit) => {
                format!("go --name {task}{land} --engine auto --wait-for-reset")
            }
            Some(Outcome::Conflict) if self.id.is_some() => {
                format!("go --name {task}{}", self.onward())
            }
            Some(Outcome::Conflict | Outcome::NotLanded | Outcome::MessageRefused) => {
                format!("status {task}")
            }
            Some(_) if self.by_hand => format!("status {task}"),
            Some(Outcome::Stopped | Outcome::Lost) => {
                format!("go --name {task}{land}   # carries on from where it stopped")
            }
            Some(_) => {
                format!("go --name {task}{land}   # tries again; {lanelog} status {task} says more")
            }
        };
        format!("{lanelog} {command}")
    }

    /// Returns the command that widens the boundary which the task's work has left, and carries on.
    pub fn widen_command(&self, lanelog: &str) -> Option<String> {
        // `go` works only at a desk.
        let findings = self.stray_findings().filter(|_| self.id.is_some())?;
        verdict::widen_line(lanelog, &self.task, self.delivery, findings)
    }

    /// Returns the command that lets the work through this once, although it has left its boundary.
    fn exception_command(&self) -> Option<String> {
        Some(self.permit_command(&verdict::paths_to_permit(self.stray_findings()?)?))
    }

    fn stray_findings(&self) -> Option<&Findings> {
        self.findings.as_ref().filter(|_| self.outcome == Some(Outcome::OutOfLane))
    }

    /// Notes that the user has asked to land the task, so that carrying on from a lane check lands it too.
    pub fn asked_to_land(mut self) -> Self {
        if self.delivery.is_empty() && self.outcome == Some(Outcome::OutOfLane) {
            self.delivery = " --land";
        }
        self
    }

    fn awaits_forge(&self) -> bool {
        self.followed && self.state == State::Review && self.outcome.is_none()
    }

    fn is_for_pull_request(&self) -> bool {
        self.delivery.contains("--pr")
    }

    /// Returns the flags that take the work on to its target.
    fn onward(&self) -> &str {
        if self.is_for_pull_request() { self.delivery } else { " --land" }
    }

    fn next_after_question(&self, hold: HoldId) -> String {
        let task = &self.task;
        let answer = format!("lanelog inbox answer {task}:{hold} \"YOUR ANSWER\"");
        if self.outcome.is_none() || self.is_unfinished {
            return answer;
        }
        format!(
            "{answer}\nlanelog diff {task}\nlanelog go --name {task} --land   # lands it as it is"
        )
    }

    fn next_by_hand(&self) -> String {
        let task = &self.task;
        match self.lifecycle {
            Lifecycle::Running if self.outcome.is_some() => {
                format!("lanelog stop {task}   # ends what `exec` started")
            }
            Lifecycle::Starting | Lifecycle::Running => {
                format!("lanelog logs -f {task}\nlanelog stop {task}")
            }
            Lifecycle::Failed | Lifecycle::Stopped if self.has_command => {
                format!("lanelog logs {task}\nlanelog restart {task}")
            }
            Lifecycle::Created => format!(
                "lanelog open {task}\n\
                 lanelog exec {task} -- COMMAND\n\
                 lanelog go --name {task} \"what to do\"   # sends a worker"
            ),
            _ => format!(
                "lanelog diff {task}\n\
                 lanelog land run {task}   # once the work is committed"
            ),
        }
    }

    fn next_after(&self, outcome: Outcome) -> Option<String> {
        let task = &self.task;
        let go = format!("lanelog go --name {task}");
        let again = format!("{go}{}", self.delivery);
        Some(match outcome {
            Outcome::Landed => self.next_after_landing()?,
            Outcome::Review if self.open_comments > 0 => format!(
                "lanelog review {task}\nlanelog review {task} --send\n{go}{}",
                self.onward()
            ),
            Outcome::Commented => format!(
                "lanelog review {task} --send\n\
                 lanelog land run {task}   # lands it despite them"
            ),
            Outcome::Review | Outcome::Following if self.pr.is_some() => format!(
                "lanelog pr {task} --follow\n\
                 {go} \"feedback\" --pr\n\
                 lanelog cleanup {task}   # once it is merged and pulled"
            ),
            Outcome::Review | Outcome::Following => {
                let land = match self.stacked_on.first() {
                    Some(beneath) => {
                        format!("lanelog land run {beneath}   # which must land first")
                    }
                    None => format!("{go} --land"),
                };
                format!("lanelog review {task}\n{go} \"feedback\"\n{land}")
            }
            Outcome::Refused if self.has_failed_item => format!("lanelog baton show {task}"),
            Outcome::ReviewBlocked => format!(
                "lanelog review {task}   # its findings, which you can dismiss\n\
                 {again}   # sends it back to a worker\n\
                 lanelog land run {task}   # lands it despite the review"
            ),
            Outcome::ReviewMissing => format!(
                "lanelog logs {}\n\
                 {again}   # asks for the review again",
                self.review_job.as_ref()?
            ),
            Outcome::Queued if self.is_postponed => {
                format!(
                    "lanelog status {task}   # it lands by itself, once the reason above is gone"
                )
            }
            Outcome::Queued if self.detail.is_some() => {
                "lanelog land run --all   # once the reason above is dealt with".to_owned()
            }
            Outcome::Queued => "lanelog land run".to_owned(),
            Outcome::Conflict if self.id.is_some() => {
                format!("{go}{}   # a worker resolves the conflict", self.onward())
            }
            Outcome::NotLanded | Outcome::Conflict => {
                let worktree = self.quoted_worktree()?;
                let target = quote(&self.target.to_string());
                let rebase = match &self.dropped_base {
                    Some(base) => format!("--onto {target} {0}   # leaves out {0}", base.short()),
                    None => target.to_string(),
                };
                format!("git -C {worktree} rebase {rebase}\nlanelog land run {task}")
            }
            Outcome::OutOfLane if self.stray_findings().is_some_and(Findings::is_only_held_up) => {
                format!(
                    "{again}   # once the task that holds the lane has landed, or is cleaned up"
                )
            }
            Outcome::OutOfLane => {
                let mut lines = vec![format!("{again}   # sends it back to a worker")];
                lines.extend(self.widen_command("lanelog"));
                lines.extend(self.exception_command());
                lines.join("\n")
            }
            Outcome::GateFailed | Outcome::QualityFailed => {
                format!("{again}   # tries again; to guide the worker, add \"your hint\"")
            }
            Outcome::HookRefused => format!(
                "{again}   # tries again; to guide the worker, add \"your hint\"\n\
                 {again} --no-verify   # skips the hooks, on record"
            ),
            Outcome::MessageRefused => format!(
                "{again} --message \"...\"\n\
                 {again} --no-verify   # skips the hooks, on record"
            ),
            Outcome::HookCouldNotRun => format!(
                "{again}   # once the reason above is dealt with\n\
                 {again} --no-verify   # skips the hooks, on record"
            ),
            Outcome::GateCouldNotRun => format!("{again}   # once the reason above is dealt with"),
            Outcome::Held => format!(
                "lanelog diff {task}\n\
                 {}   # lets it through\n\
                 {again} \"feedback\"   # sends it back to a worker",
                self.permit_command(&self.held)
            ),
            Outcome::NoChange => format!(
                "lanelog result {task}   # what the worker said\n\
                 {again} \"more detail\"\n\
                 lanelog cleanup {task}"
            ),
            Outcome::LimitHit => format!(
                "{again} --engine auto --wait-for-reset   # carries on when an engine has room"
            ),
            Outcome::Budget => self.raise.command("lanelog", &again),
            Outcome::EngineFailed => {
                format!("lanelog logs {task}\n{again}   # sends a worker again")
            }
            Outcome::Asked
            | Outcome::Stopped
            | Outcome::Refused
            | Outcome::Error
            | Outcome::Lost => {
                format!("{again}   # carries on from where it stopped")
            }
        })
    }

    fn next_after_landing(&self) -> Option<String> {
        let task = &self.task;
        if self.has_more {
            Some(format!("lanelog land run {task}   # its branch has later commits"))
        } else if !self.left_out.is_empty() {
            Some(format!(
                "lanelog cleanup {task} --force   # saves what was left out, and removes the desk\n\
                 {}   # lands a left-out file after all",
                self.permit_command(&["PATH".to_owned()])
            ))
        } else if self.desk_removed || !self.suggests_removal {
            None
        } else if self.id.is_some() && self.has_edits {
            Some(format!(
                "lanelog cleanup {task} --force   # saves its uncommitted changes, and removes the desk"
            ))
        } else if self.id.is_some() {
            Some(format!("lanelog cleanup {task}   # removes the desk"))
        } else {
            // The worktree is the user's own, which lanelog leaves alone.
            let worktree = self.quoted_worktree()?;
            Some(format!("git worktree remove {worktree}   # once you are done there"))
        }
    }

    /// Returns the worktree's path as a word of shell, if the folder still exists.
    fn quoted_worktree(&self) -> Option<String> {
        let worktree = self.worktree.as_ref().filter(|path| path.is_dir())?;
        Some(quote(&worktree.to_string_lossy()))
    }

    fn permit_command(&self, paths: &[String]) -> String {
        let permits = verdict::permit_flags(paths);
        let task = &self.task;
        let is_stopped = matches!(self.outcome, Some(Outcome::Held | Outcome::OutOfLane));
        match self.delivery.strip_prefix(" --pr").filter(|_| is_stopped) {
            Some(flags) => format!("lanelog pr {task}{flags}{permits} --reason \"...\""),
            None => format!("lanelog land run {task}{permits} --reason \"...\""),
        }
    }
}
