//! What `land run` did with each entry of the queue.

use serde::Serialize;

use super::status::LandQueue;
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::views::TaskView;
use crate::effects::task_status::TaskStatus;
use crate::error::{Exit, Result};
use crate::events::{Bounce, Slug, Text};
use crate::platform::git::Oid;
use crate::platform::signals;
use crate::runtime::Context;
use crate::workflows::integrator::{LandResult, Landed};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Landed,
    Bounced,
    Postponed,
}

#[derive(Serialize)]
struct LandResultView {
    task: Slug,
    outcome: Ending,
    cause: Option<Bounce>,
    detail: Option<Text>,
    commit: Option<Oid>,
    /// Whether a worker has been sent to fix what made the task bounce.
    fixing: bool,
    /// The command that widens the task, if it bounced for leaving its boundary.
    #[serde(skip)]
    widen: Option<String>,
}

impl LandResultView {
    fn new(ctx: &Context, result: &LandResult) -> Result<Self> {
        let task = ctx.task(&result.task)?;
        let (outcome, cause, detail) = match result.landed.clone() {
            Landed::Yes => (Ending::Landed, None, None),
            Landed::Bounced(cause, why) => (Ending::Bounced, Some(cause), Some(why)),
            Landed::Blocked(why) | Landed::TargetRed(why) => (Ending::Postponed, None, Some(why)),
        };
        let landing = task.work().landing.as_ref().filter(|_| outcome == Ending::Landed);
        let widen = (cause == Some(Bounce::Lane)).then(|| {
            let view = TaskView::new(ctx, TaskStatus::of(ctx, task.clone()));
            view.asked_to_land().widen_command("lanelog")
        });
        Ok(Self {
            widen: widen.flatten(),
            commit: landing.map(|landing| landing.to.clone()),
            fixing: cause.is_some() && task.driver.is_some(),
            task: task.slug,
            outcome,
            cause,
            detail,
        })
    }

    fn in_words(&self) -> Line {
        let outcome = match (self.outcome, &self.commit) {
            (Ending::Landed, Some(commit)) => {
                styled(GOOD, "landed").styled(DIM, format!(" as {}", commit.short()))
            }
            (Ending::Landed, None) => styled(GOOD, "landed").styled(DIM, " already"),
            (Ending::Bounced, _) if self.fixing => {
                styled(BAD, "bounced, and a worker is fixing it")
            }
            (Ending::Bounced, _) => styled(BAD, "bounced"),
            (Ending::Postponed, _) => styled(NOTE, "still queued"),
        };
        match &self.detail {
            Some(why) => outcome.plain(format!(": {why}").replace('\n', " ")),
            None => outcome,
        }
    }
}

#[derive(Serialize)]
pub struct Drained {
    entries: Vec<LandResultView>,
    #[serde(flatten)]
    left: LandQueue,
    #[serde(skip)]
    pub exit: Exit,
}

impl Drained {
    pub fn new(ctx: &Context, results: &[LandResult]) -> Result<Self> {
        let exit = |result: &LandResult| match result.landed {
            Landed::Yes => Exit::Ok,
            Landed::Bounced(cause, _) => cause.outcome().exit(),
            Landed::Blocked(_) => Exit::Refused,
            Landed::TargetRed(_) => Exit::Failed,
        };
        let left = LandQueue::new(ctx).unwrap_or_default();
        let worst = results.iter().map(exit).max().unwrap_or(Exit::Ok);
        let is_cut_short = worst == Exit::Ok && signals::interrupted() && !left.queue.is_empty();
        Ok(Self {
            entries: results
                .iter()
                .map(|result| LandResultView::new(ctx, result))
                .collect::<Result<_>>()?,
            left,
            exit: if is_cut_short { Exit::Failed } else { worst },
        })
    }
}

impl Report for Drained {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let count = |outcome| self.entries.iter().filter(|entry| entry.outcome == outcome).count();
        let width = self.entries.iter().map(|it| it.task.as_str().len()).max().unwrap_or(0);
        for entry in &self.entries {
            let name = styled(BOLD, format!("{:<width$}  ", entry.task.as_str()));
            page.line(name.then(entry.in_words()));
        }
        page.gap();
        page.line(plain(format!(
            "{} landed, {} bounced, {} left in the queue.",
            count(Ending::Landed),
            count(Ending::Bounced),
            self.left.queue.len()
        )));
        if let Some(first) = self.entries.iter().find(|it| it.outcome == Ending::Bounced) {
            let mut next = vec![format!("lanelog status {}", first.task)];
            next.extend(self.entries.iter().filter_map(|entry| entry.widen.clone()));
            page.labelled(BUSY, "next", &next.join("\n"));
        }
        page
    }
}
