//! The inbox: each thing that needs a person, in words, with the command that deals with it.

use serde::Serialize;

use super::hold::HoldView;
use super::task::stage;
use super::{PlanHead, TaskView};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::{views, words};
use crate::effects::task_status::{Stage, TaskStatus};
use crate::events::{HoldId, Need, Outcome, ProjectId, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::policy::argv::quote;
use crate::projections::{Held, Task};
use crate::runtime::Context;
use crate::tools::inbox::{self, Cause, Item, Kind, Rank};

#[derive(Clone, Serialize)]
pub struct ItemView {
    #[serde(skip)]
    pub key: TaskId,
    #[serde(skip)]
    pub project_id: ProjectId,
    /// The item's name, such as `coupon:H1` or `coupon:review`. `inbox answer` takes that of a hold.
    pub item: String,
    rank: Rank,
    pub task: Slug,
    pub project: String,
    #[serde(flatten)]
    subject: Subject,
    command: String,
    /// The id of the hold, if the item is one.
    #[serde(skip)]
    pub hold: Option<HoldId>,
    #[serde(skip)]
    pub kind: Kind,
    #[serde(skip)]
    at: Timestamp,
    /// What the item says, on one line.
    #[serde(skip)]
    pub line: String,
    /// Whether it is the task's worker that asks.
    #[serde(skip)]
    pub is_from_worker: bool,
    /// Whether the task is unfinished because somebody stopped it, which is no failure to a reader.
    #[serde(skip)]
    was_stopped: bool,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Subject {
    Hold(Box<HoldView>),
    Other { kind: Kind, at: Timestamp, text: String },
}

impl ItemView {
    pub fn new(ctx: &Context, item: &Item) -> Self {
        let Item { kind, rank, since: at, status, .. } = *item;
        let task = &status.task;
        let label = views::label(ctx, task);
        let lanelog = lanelog_in(ctx, task);
        let (name, line, command) = match &item.cause {
            Cause::Hold(held) => {
                let name = format!("{label}:{}", held.id);
                let command = settle(held, &label, &name);
                let mut line = HoldView::from(*held).text();
                if let Need::FollowUp { from, .. } = &held.need
                    && let Ok(from) = ctx.task(from)
                {
                    let project = views::project_name(ctx, &from.project);
                    line = format!("{} proposes a task in {project}: {line}", from.slug);
                }
                (name, line, command)
            }
            Cause::Denied(blocked) => {
                let line = format!("it was not allowed to {}", blocked.attempt());
                let command = blocked.command().replacen("lanelog", &lanelog, 1);
                (format!("{label}:{}", blocked.what), line, command)
            }
            Cause::Stands(stage) => {
                let command = match PlanHead::new(ctx, task) {
                    Some(plan) if stage.outcome() == Some(Outcome::Budget) => {
                        plan.carry_on(&lanelog)
                    }
                    Some(plan) if kind == Kind::Failed => plan.run_again(&lanelog) + " --retry",
                    Some(plan) => plan.run_again(&lanelog),
                    None => TaskView::new(ctx, status.clone()).main_command(&lanelog),
                };
                (format!("{label}:{kind}"), describe(task, stage), command)
            }
        };
        let held = if let Cause::Hold(held) = item.cause { Some(held) } else { None };
        Self {
            key: task.id.clone(),
            project_id: task.project.clone(),
            item: name,
            rank,
            task: task.slug.clone(),
            project: views::project_name(ctx, &task.project),
            subject: match held {
                Some(held) => Subject::Hold(Box::new(held.into())),
                None => Subject::Other { kind, at, text: line.clone() },
            },
            command,
            hold: held.map(|held| held.id),
            is_from_worker: held
                .is_some_and(|held| matches!(held.need, Need::WorkerQuestion { .. })),
            was_stopped: kind == Kind::Failed && status.stage.outcome() == Some(Outcome::Stopped),
            kind,
            at,
            line,
        }
    }

    pub fn options(&self) -> &[Text] {
        match &self.subject {
            Subject::Hold(hold) => &hold.options,
            Subject::Other { .. } => &[],
        }
    }

    fn head(&self) -> Vec<Line> {
        let kind = match self.kind {
            _ if self.was_stopped => styled(NOTE, "unfinished"),
            Kind::Review => styled(GOOD, self.kind),
            Kind::Failed => styled(BAD, self.kind),
            _ => styled(NOTE, self.kind),
        };
        // Only a hold's name is ever typed, so the others show their task alone.
        let name = match self.hold {
            Some(_) => &self.item,
            None => self.item.split(':').next().unwrap_or_default(),
        };
        vec![styled(BOLD, name), kind, styled(DIM, words::ago(self.at))]
    }

    pub fn row(&self) -> Vec<Line> {
        [self.head(), vec![plain(&self.line)]].concat()
    }
}

/// Returns how a command for the task starts. The inbox spans projects, and most commands go by the current one.
fn lanelog_in(ctx: &Context, task: &Task) -> String {
    match ctx.project(&task.project) {
        Ok(project) if !ctx.caller.cwd.starts_with(&project.root) => {
            format!("lanelog -C {}", quote(&project.root.to_string_lossy()))
        }
        _ => "lanelog".to_owned(),
    }
}

fn settle(held: &Held, label: &str, name: &str) -> String {
    match &held.need {
        Need::Collect { job_id } => format!("lanelog result {job_id}"),
        Need::Approval { .. } => {
            format!(
                "lanelog baton set {} --resolve {} --grant \"YOUR WORDS\"   # or --deny",
                quote(label),
                held.id
            )
        }
        Need::FollowUp { .. } => format!("lanelog inbox answer {} yes   # or no", quote(name)),
        Need::Question { .. } | Need::WorkerQuestion { .. } => {
            format!("lanelog inbox answer {} \"YOUR ANSWER\"", quote(name))
        }
    }
}

fn describe(task: &Task, stage: &Stage) -> String {
    let summary = task.work().dialogue.summary.as_ref();
    let why = match stage {
        Stage::Waiting(waiting) => waiting.to_string(),
        Stage::Following(Some(standing)) => standing.detail.to_string(),
        Stage::Over(_, Some(detail)) if task.plan().is_some() => {
            return format!("the plan has stopped: {detail}");
        }
        Stage::Over(Outcome::Review | Outcome::NoChange, None) => {
            summary.unwrap_or(&task.goal).to_string()
        }
        Stage::Over(_, Some(detail)) => {
            stage::remark(stage).map_or(detail.to_string(), str::to_owned)
        }
        _ => stage::remark(stage).map_or(task.goal.to_string(), str::to_owned),
    };
    format!("{}: {}", stage::in_words(stage), Text::line(&why, 300))
}

#[derive(Serialize)]
pub struct Inbox {
    pub open: usize,
    shown: usize,
    pub hidden: usize,
    pub items: Vec<ItemView>,
}

impl Inbox {
    pub fn new(ctx: &Context, all: bool) -> Self {
        Self::of(ctx, &inbox::statuses(ctx), all)
    }

    /// `statuses` are those of all open tasks.
    pub fn of(ctx: &Context, statuses: &[TaskStatus], all: bool) -> Self {
        let items = inbox::items(ctx, statuses);
        let open = items.len();
        let shown = if all { open } else { open.min(ctx.config.inbox.show) };
        let items = items.iter().take(shown).map(|item| ItemView::new(ctx, item)).collect();
        Self { open, shown, hidden: open - shown, items }
    }
}

impl Report for Inbox {
    fn page(&self) -> Page {
        let Self { open, shown, hidden, .. } = self;
        if *open == 0 {
            return plain("0 open items. `lanelog board` shows how each task stands.").into();
        }
        let mut heading = plain(words::count(*open, "open item"));
        if *hidden > 0 {
            heading =
                heading.styled(DIM, format!(" ({shown} shown; --all shows the other {hidden})"));
        }
        let mut page = Page::from(heading);
        // A table would cut a long question short, so each gets lines of its own.
        for item in &self.items {
            page.gap();
            page.table("", vec![item.head()]);
            page.text("  ", &item.line);
            for (index, option) in item.options().iter().enumerate() {
                page.line(plain(format!("    {}. ", index + 1)).plain(option));
            }
            page.labelled(BUSY, "  next", &item.command);
        }
        page
    }
}
