//! One task of a plan: its place in the forecast, or how it stands.

use std::path::PathBuf;

use serde::Serialize;

use super::State;
use crate::cli::ui::views::task::stage;
use crate::effects::task_status::Stage;
use crate::events::{EngineName, LaneName, Outcome, Slug, Text};
use crate::platform::git::{Branch, Oid};
use crate::policy::plan::{self, Graph, Plan, Turn};
use crate::projections::Task;
use crate::workflows::plan::{HaltReason, MemberStatus};

#[derive(Clone, Serialize)]
pub(super) struct Item {
    pub task: Slug,
    pub state: State,
    pub reason: Option<String>,
    pub goal: Text,
    pub after: Vec<Slug>,
    /// The task's repository, unless that is the plan's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<PathBuf>,
    pub lanes: Vec<LaneName>,
    pub allow: Vec<String>,
    /// The task's place in the forecast. Tasks with the same number can run together.
    pub step: usize,
    /// The task that this one would wait for, because both need the same lane.
    pub behind: Option<Slug>,
    pub engine: Option<EngineName>,
    pub branch: Option<Branch>,
    pub commit: Option<Oid>,
    #[serde(skip)]
    pub has_question: bool,
}

/// Returns the plan's tasks as they would run with `slots` writers, in the file's order.
pub(super) fn items(plan: &Plan, graph: &Graph, slots: u32) -> Vec<Item> {
    let item = |(task, Turn { step, behind }): (&plan::Planned, Turn)| Item {
        task: task.key.clone(),
        state: State::Planned,
        reason: behind
            .as_ref()
            .map(|(other, what)| format!("waits for {what}, behind {}", plan.tasks[*other].key)),
        goal: Text::headline(&task.brief),
        after: task.after.clone(),
        repo: task.repo.clone(),
        lanes: task.scope.lanes.clone(),
        allow: task.scope.allow.clone(),
        step,
        behind: behind.map(|(other, _)| plan.tasks[other].key.clone()),
        engine: task.order.engine.clone().filter(|it| it.as_str() != EngineName::AUTO),
        branch: None,
        commit: None,
        has_question: false,
    };
    plan.tasks.iter().zip(graph.forecast(plan, slots as usize)).map(item).collect()
}

impl Item {
    /// Replaces the forecast with how the task stands. `member` is the task, once it has begun.
    pub fn stand(&mut self, standing: MemberStatus, member: Option<&Task>, plan_state: State) {
        let (state, reason) = match standing {
            MemberStatus::Landed => (State::Landed, None),
            MemberStatus::Review
            | MemberStatus::Halted(HaltReason::Unlanded, Some(Outcome::Review), _) => {
                (State::Review, None)
            }
            MemberStatus::Running(Stage::Waiting(waiting)) => {
                (State::Waiting, Some(waiting.to_string()))
            }
            MemberStatus::Running(Stage::Following(Some(standing))) => {
                let state = if standing.needs_person { State::WaitsOnYou } else { State::Running };
                (state, Some(standing.detail.to_string()))
            }
            MemberStatus::Running(stage) => {
                (State::Running, Some(stage::in_words(&stage).to_owned()))
            }
            MemberStatus::Ready => {
                let what = match plan_state {
                    State::Running => "for its turn",
                    State::Paused => "for an engine",
                    _ => "for the plan to run",
                };
                (State::Waiting, Some(what.to_owned()))
            }
            MemberStatus::Waiting(why) => (State::Waiting, Some(why)),
            MemberStatus::WaitsOnYou(why) => (State::WaitsOnYou, Some(why)),
            MemberStatus::Blocked(by) => (State::Blocked, Some(format!("by {by}"))),
            MemberStatus::Halted(halt, outcome, detail) => {
                let state = match halt {
                    HaltReason::Failed => State::Failed,
                    HaltReason::Stopped | HaltReason::CutOff => State::Stopped,
                    HaltReason::Unlanded => State::WaitsOnYou,
                };
                let what = outcome
                    .filter(|_| halt != HaltReason::Stopped)
                    .map(|it| stage::in_words(&Stage::Over(it, None)));
                let why: Vec<&str> =
                    what.into_iter().chain(detail.as_ref().map(Text::as_str)).collect();
                (state, Some(why.join(": ")).filter(|it| !it.is_empty()))
            }
        };
        self.state = state;
        self.reason = reason;
        if let Some(task) = member {
            self.engine = task.work().writer.as_ref().map(|(_, it)| it.clone());
            self.has_question = task.open_questions().next().is_some();
            self.branch = task.branch().cloned();
            self.commit =
                task.work().landing.as_ref().map(|it| it.to.clone()).or(task.work().tip.clone());
        }
    }
}
