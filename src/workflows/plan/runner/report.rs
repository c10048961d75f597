//! Tells the user how a plan is going, why it has paused, and how it ended.

use super::Runner;
use crate::commands::plans;
use crate::effects::job::Waiting;
use crate::effects::task_status::Stage;
use crate::error::Result;
use crate::events::{Outcome, Pause, Text};
use crate::projections::{Finish, Task};
use crate::runtime::{Context, Progress};
use crate::workflows::plan::status::{HaltReason, MemberStatus, finish_of, run_of};

impl Runner {
    /// Reports each task that has ended since the last turn, and which tasks are running.
    pub(super) fn report_progress(&mut self, ctx: &Context, statuses: &[MemberStatus]) {
        for (index, (before, now)) in self.reported.iter().zip(statuses).enumerate() {
            if before == now {
                continue;
            }
            let what = match now {
                MemberStatus::Landed => "landed".to_owned(),
                MemberStatus::Review => "is ready for review".to_owned(),
                MemberStatus::Halted(HaltReason::Failed, _, why) => {
                    format!("failed: {}", why.clone().unwrap_or_default())
                }
                MemberStatus::Running(Stage::Asking) => "has a question: lanelog inbox".to_owned(),
                _ => continue,
            };
            ctx.tell(Progress::Step {
                ok: now.is_done(),
                what: format!("{} {what}", self.key(index)),
            });
        }
        let done = statuses.iter().filter(|status| status.is_done()).count();
        let running: Vec<&str> = (0..statuses.len())
            .filter(|index| matches!(statuses[*index], MemberStatus::Running(_)))
            .map(|index| self.key(index).as_str())
            .collect();
        let activity = if running.is_empty() {
            "waiting".to_owned()
        } else {
            format!("running {}", running.join(", "))
        };
        ctx.tell(Progress::Stage(format!("{done} of {} done; {activity}", statuses.len())));
        self.reported = statuses.to_vec();
    }

    /// Returns why the plan waits for an engine, if it does.
    pub(super) fn current_pause(&self, statuses: &[MemberStatus]) -> Option<Pause> {
        if let Some(pause) = self.engines.pause() {
            return Some(pause.clone());
        }
        statuses.iter().filter_map(pause_of_job).min_by_key(|pause| pause.until)
    }

    /// Records that the plan has paused or resumed. The usage figures in a pause's reason change all the
    /// time, so a pause is recorded again only if its end has changed, or whether it needs the user.
    pub(super) fn record_pause(
        &self,
        ctx: &mut Context,
        plan_task: &Task,
        pause: Option<&Pause>,
    ) -> Result<()> {
        let essentials = |pause: &Pause| (pause.until, pause.fix.is_some());
        if run_of(plan_task)?.pause.as_ref().map(essentials) == pause.map(essentials) {
            return Ok(());
        }
        if let Some(pause) = pause {
            let fix = pause.fix.as_ref().map(|fix| format!("\n{fix}")).unwrap_or_default();
            ctx.warn(format!("the plan waits {pause}{fix}"));
        }
        ctx.record(|state, me| plans::pause(state, &self.id, pause.cloned(), me))
    }

    /// Returns how the plan ends, given that none of its tasks will move any more.
    pub(super) fn finish(&self, statuses: &[MemberStatus]) -> Finish {
        if let Some(why) = &self.engines.over_budget {
            return Finish { outcome: Outcome::Budget, detail: Some(why.clone()) };
        }
        let finish = finish_of(statuses);
        let ready = statuses.iter().position(|status| *status == MemberStatus::Ready);
        if let Some(index) = ready.filter(|_| finish.outcome == Outcome::Queued) {
            let most = self.repo(index).max_desks;
            let detail = format!("the project has room for {most} desks: land or clean up some");
            return Finish::because(Outcome::Queued, &detail);
        }
        finish
    }
}

/// Returns the pause of a task that has begun, and whose queued job waits for an engine.
fn pause_of_job(status: &MemberStatus) -> Option<Pause> {
    let MemberStatus::Running(Stage::Waiting(Waiting::Room(wait))) = status else { return None };
    let fix = wait.until.is_none().then(|| Text::new("`lanelog meter --fresh` says what it needs"));
    Some(Pause { reason: wait.reason.clone(), until: wait.until, fix })
}
