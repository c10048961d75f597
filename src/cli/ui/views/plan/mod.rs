//! A plan: the order that it would run in, or how its tasks stand. This file gathers the view's
//! fields, and `page` draws them.

mod estimate;
mod item;
mod page;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anstyle::Style;
use serde::Serialize;

use estimate::Estimate;
use item::{Item, items};

use super::budget::{BudgetView, Raise};
use super::usage::Row;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, plain, styled};
use crate::cli::ui::words;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::effects::usage::report;
use crate::error::{Exit, Result};
use crate::events::{Digest, EndReason, Outcome, ProjectId, Slug, Text};
use crate::platform::clock::Timestamp;
use crate::policy::argv::quote;
use crate::policy::plan::Graph;
use crate::projections::Task;
use crate::runtime::Context;
use crate::workflows::plan::{PlanMembers, Read, Source, current_stage, read};

/// The state of a plan, or of one of its tasks.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Planned,
    Waiting,
    Running,
    Paused,
    WaitsOnYou,
    Review,
    Landed,
    Stopped,
    Failed,
    Blocked,
}

crate::events::display_as_stored!(State);

impl State {
    fn line(self) -> Line {
        let style: Style = match self {
            Self::Planned | Self::Waiting => DIM,
            Self::Running => BUSY,
            Self::Landed | Self::Review => GOOD,
            Self::Paused | Self::WaitsOnYou | Self::Stopped | Self::Blocked => NOTE,
            Self::Failed => BAD,
        };
        styled(
            style,
            if self == Self::Review { "in review".to_owned() } else { words::spaced(self) },
        )
    }
}

#[derive(Clone, Serialize)]
struct Summary {
    landed: usize,
    review: usize,
    failed: usize,
    blocked: usize,
    stopped: usize,
    running: usize,
    waiting: usize,
}

/// The part of a plan that the board shows.
#[derive(Clone, Serialize)]
pub struct PlanHead {
    plan: Slug,
    state: State,
    detail: Option<String>,
    /// This is `budget` if a budget has stopped the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<EndReason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    budgets: Vec<BudgetView>,
    #[serde(skip)]
    raise: Raise,
    /// When an engine should have room again, if the plan is paused for one.
    wait_until: Option<Timestamp>,
    file: PathBuf,
    /// The label of the tickets that the plan is made of. It then has no file.
    #[serde(skip_serializing_if = "Option::is_none")]
    tickets: Option<Text>,
    /// How many follow-ups wait for a yes or a no.
    follow_ups: usize,
    land: bool,
    /// The flags with which the plan was asked to deliver its tasks.
    #[serde(skip)]
    delivery: &'static str,
    max_parallel: Option<NonZeroU32>,
    #[serde(skip)]
    progress: String,
}

#[derive(Clone, Serialize)]
pub struct PlanView {
    /// The command that widens each task whose work has left its boundary.
    #[serde(skip)]
    widenings: Vec<String>,
    #[serde(flatten)]
    head: PlanHead,
    /// The tasks, in the order that they are started.
    tasks: Vec<Item>,
    /// The longest chain of tasks that each depend on the one before.
    longest_chain: Vec<Slug>,
    summary: Summary,
    usage: Option<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimate: Option<Estimate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mermaid: Option<String>,
    #[serde(skip)]
    pub exit: Exit,
}

impl PlanHead {
    /// Returns None if the task is not a plan.
    pub fn new(ctx: &Context, own: &Task) -> Option<Self> {
        let run = own.plan()?;
        let stage = current_stage(ctx, &TaskStatus::of(ctx, own.clone()));
        let pause = run.pause.as_ref().filter(|_| stage.outcome().is_none());
        let is_at_budget = stage.outcome() == Some(Outcome::Budget);
        let (state, detail) = match stage {
            Stage::Over(Outcome::Landed, _) => (State::Landed, None),
            Stage::Over(Outcome::Review, _) => (State::Review, None),
            Stage::Over(Outcome::Queued, detail) => (State::WaitsOnYou, detail),
            Stage::Over(Outcome::Lost, _) => (State::Stopped, Some(Text::new("its runner died"))),
            Stage::Over(Outcome::Stopped | Outcome::Budget, detail) => (State::Stopped, detail),
            Stage::Over(_, detail) => (State::Failed, detail),
            _ if pause.is_some() => (State::Paused, None),
            _ => (State::Running, None),
        };
        Some(Self {
            plan: own.slug.clone(),
            state,
            detail: pause.map(ToString::to_string).or(detail.map(|it| it.to_string())),
            reason: is_at_budget.then_some(EndReason::Budget),
            budgets: BudgetView::of_task(ctx, own),
            raise: Raise::for_task(ctx, own),
            wait_until: pause.and_then(|it| it.until),
            file: run.frozen.file.clone(),
            tickets: run.frozen.tickets.clone(),
            follow_ups: own.open_follow_ups().count(),
            max_parallel: run.frozen.max_parallel,
            land: own.options.as_ref().is_some_and(|it| it.land),
            delivery: super::delivery_flags(own.options.as_ref()),
            progress: format!(
                "{} of {} begun",
                run.members.len().min(run.frozen.tasks),
                words::count(run.frozen.tasks, "task")
            ),
        })
    }

    /// Returns the command that runs the plan again as it was run. `lanelog` is how that command starts.
    pub fn run_again(&self, lanelog: &str) -> String {
        let cap = self.max_parallel.map(|it| format!(" --max-parallel {it}")).unwrap_or_default();
        let land = self.delivery;
        let source = match &self.tickets {
            Some(label) => format!("--tickets {}", quote(label.as_str())),
            None => quote(&self.file.to_string_lossy()),
        };
        format!("{lanelog} plan run {source}{cap}{land}")
    }

    /// Returns that command, with whatever raises a budget that is in its way.
    pub fn carry_on(&self, lanelog: &str) -> String {
        self.raise.command(lanelog, &self.run_again(lanelog))
    }

    pub fn row(&self) -> Vec<Line> {
        vec![
            styled(BOLD, &self.plan),
            self.state.line(),
            plain(self.detail.as_ref().unwrap_or(&self.progress).replace('\n', " ")),
        ]
    }
}

impl PlanView {
    /// Shows how the plan stands if it has been run, and otherwise how it would run.
    pub fn of_source(ctx: &Context, source: &Source) -> Result<Self> {
        let read = read(ctx, source)?;
        let Some(own) = &read.earlier else { return Ok(Self::forecast_of(ctx, source, read)) };
        let mut view = Self::of_roll(ctx, own, PlanMembers::of(read.plan))?;
        view.head.file = typed_path(source);
        Ok(view)
    }

    /// Shows how the plan would run from its start.
    pub fn forecast_of(ctx: &Context, source: &Source, Read { plan, slug, .. }: Read) -> Self {
        let head = PlanHead {
            plan: slug,
            state: State::Planned,
            detail: None,
            reason: None,
            budgets: Vec::new(),
            raise: Raise::Nothing,
            wait_until: None,
            file: typed_path(source),
            tickets: source.label(),
            follow_ups: 0,
            land: false,
            delivery: "",
            max_parallel: None,
            progress: String::new(),
        };
        let graph = Graph::of(&plan);
        let items = items(&plan, &graph, ctx.config.wip.max_writers.get());
        Self::new(head, &graph, items, Exit::Ok)
    }

    /// Shows how a plan that has been run stands. `own` is the task that stands for the plan.
    pub fn of_run(ctx: &Context, own: &Task) -> Result<Self> {
        Self::of_roll(ctx, own, PlanMembers::load(ctx, own)?)
    }

    fn of_roll(ctx: &Context, own: &Task, mut roll: PlanMembers) -> Result<Self> {
        let statuses = roll.statuses(ctx, own, &|_, _| false)?;
        let head =
            PlanHead::new(ctx, own).ok_or_else(|| crate::commands::plans::not_a_task(own))?;
        let mut items = items(&roll.plan, &roll.graph, ctx.config.wip.max_writers.get());
        let mut members = Vec::new();
        for (place, (item, standing)) in items.iter_mut().zip(statuses).enumerate() {
            let member = roll.member(ctx, own, place);
            item.stand(standing, member, head.state);
            let Some(member) = member else { continue };
            let brief = Digest::of(roll.plan.tasks[place].brief.as_bytes());
            let had_other_brief = member.brief.is_some_and(|first| first != brief)
                && !member.work().feedback.contains(&brief);
            if had_other_brief
                && matches!(item.state, State::Landed | State::Review | State::Running)
            {
                let reason = match item.state {
                    State::Landed => "your edit is ignored; new work needs a new task",
                    _ => "it has not had your edit",
                };
                item.reason = Some(reason.to_owned());
            }
            members.push(member);
        }
        let widening = |member: &&Task| {
            member.work().validation.as_ref().filter(|validation| !validation.ok)?;
            let status = TaskStatus::of(ctx, (*member).clone());
            super::TaskView::new(ctx, status).widen_command("lanelog")
        };
        let since = members.iter().map(|it| it.opened_at).min();
        let ids: BTreeSet<_> = members.iter().map(|it| &it.id).collect();
        let usage = since.map(|since| report::of_tasks(ctx, &ids, since)).transpose()?;
        let exit = current_stage(ctx, &TaskStatus::of(ctx, own.clone())).exit();
        let exit = if matches!(exit, Exit::Ok | Exit::Pending | Exit::Limit) {
            exit
        } else {
            Exit::Failed
        };
        Ok(Self {
            widenings: members.iter().filter_map(widening).collect(),
            usage: usage.map(|it| Row::new("total".to_owned(), it)),
            ..Self::new(head, &roll.graph, items, exit)
        })
    }

    fn new(head: PlanHead, graph: &Graph, items: Vec<Item>, exit: Exit) -> Self {
        let mut tasks: Vec<Item> = graph.order.iter().map(|place| items[*place].clone()).collect();
        tasks.sort_by_key(|it| it.step);
        let count = |states: &[State]| tasks.iter().filter(|it| states.contains(&it.state)).count();
        let summary = Summary {
            landed: count(&[State::Landed]),
            review: count(&[State::Review]),
            failed: count(&[State::Failed]),
            blocked: count(&[State::Blocked]),
            stopped: count(&[State::Stopped]),
            running: count(&[State::Running]),
            waiting: count(&[State::Planned, State::Waiting, State::WaitsOnYou]),
        };
        let longest_chain =
            graph.longest_chain().iter().map(|it| items[*it].task.clone()).collect();
        Self {
            head,
            tasks,
            longest_chain,
            widenings: Vec::new(),
            summary,
            usage: None,
            estimate: None,
            mermaid: None,
            exit,
        }
    }

    /// Adds what the tasks that are left may take, if the project has had jobs to go by.
    pub fn with_estimate(self, ctx: &Context, project: &ProjectId) -> Result<Self> {
        let is_left = |item: &&Item| !matches!(item.state, State::Landed | State::Review);
        let steps: Vec<usize> = self.tasks.iter().filter(is_left).map(|item| item.step).collect();
        Ok(Self { estimate: Estimate::of(ctx, project, &steps)?, ..self })
    }

    /// Adds a Mermaid flowchart, in which a dotted arrow is a wait for a lane. The labels hold
    /// only names and states, so nothing needs escaping.
    pub fn with_mermaid(self) -> Self {
        let id = |key: &Slug| {
            format!("t{}", self.tasks.iter().position(|it| it.task == *key).unwrap_or(0))
        };
        let mut lines = vec!["flowchart LR".to_owned()];
        for item in &self.tasks {
            let mut label = vec![item.task.to_string()];
            label.extend(item.lanes.iter().map(|lane| format!("lane {lane}")));
            if item.state != State::Planned {
                label.push(words::spaced(item.state));
            }
            lines.push(format!("  {}[\"{}\"]", id(&item.task), label.join("<br/>")));
        }
        for item in &self.tasks {
            for dependency in &item.after {
                lines.push(format!("  {} --> {}", id(dependency), id(&item.task)));
            }
            if let Some(holder) = &item.behind {
                lines.push(format!("  {} -.-> {}", id(holder), id(&item.task)));
            }
        }
        Self { mermaid: Some(lines.join("\n") + "\n"), ..self }
    }
}

fn typed_path(source: &Source) -> PathBuf {
    if let Source::File(path) = source { path.clone() } else { PathBuf::new() }
}
