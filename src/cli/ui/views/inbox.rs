//! The inbox, and the holds that it lists. A hold is something that a task needs from a person: an
//! answer, an approval, or that a job's result be read.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::{views, words};
use crate::events::{HoldId, JobId, Need, Reply, Slug, TaskId, Text};
use crate::platform::clock::Timestamp;
use crate::projections::Held;
use crate::runtime::Context;
use crate::tools::lead::inbox::{self, Item, Rank};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Question,
    Approval,
    Collect,
}

#[derive(Clone, Serialize)]
pub struct HoldView {
    pub id: HoldId,
    kind: Kind,
    at: Timestamp,
    text: Text,
    action: Option<Text>,
    record: Option<Text>,
    count: Option<u64>,
    job: Option<JobId>,
    answer: Option<ReplyView>,
    /// The decision on a request for approval. Only `baton set` makes one; an answer is not one.
    approval: Option<ReplyView>,
}

#[derive(Clone, Serialize)]
struct ReplyView {
    decision: &'static str,
    words: Text,
}

impl From<&Reply> for ReplyView {
    fn from(reply: &Reply) -> Self {
        Self { decision: words::yes_or_no(reply.yes), words: reply.words.clone() }
    }
}

impl From<&Held> for HoldView {
    fn from(held: &Held) -> Self {
        let view = Self {
            id: held.id,
            kind: Kind::Question,
            at: held.at,
            text: Text::default(),
            action: None,
            record: None,
            count: None,
            job: None,
            answer: held.answer.as_ref().map(ReplyView::from),
            approval: held.decision.as_ref().map(ReplyView::from),
        };
        match held.need.clone() {
            Need::Question { text, record, count } => Self { text, record, count, ..view },
            Need::Approval { action, text } => {
                Self { kind: Kind::Approval, text, action: Some(action), ..view }
            }
            Need::Collect { job_id } => Self {
                kind: Kind::Collect,
                text: Text::whole(&format!("collect {job_id}")),
                job: Some(job_id),
                ..view
            },
        }
    }
}

impl HoldView {
    pub fn is_open(&self) -> bool {
        self.answer.is_none() && self.approval.is_none()
    }

    pub fn is_open_question(&self) -> bool {
        self.is_open() && self.kind == Kind::Question
    }

    /// Returns what is asked, on one line.
    pub fn text(&self) -> String {
        let about =
            [self.count.map(|count| count.to_string()), self.record.as_ref().map(Text::to_string)];
        let about = words::join(about.into_iter().flatten(), " ");
        let text = match &self.action {
            Some(action) if self.text.as_str().is_empty() => format!("approve {action}"),
            Some(action) => format!("approve {action}: {}", self.text),
            None if about.is_empty() => self.text.to_string(),
            None => format!("{} ({about})", self.text),
        };
        text.replace('\n', " ")
    }
}

/// Returns a hold's id, what it asks, and how it was settled.
pub fn hold_line(hold: &HoldView) -> Line {
    let outcome = match (&hold.approval, &hold.answer) {
        (Some(approval), _) if approval.decision == "yes" => styled(BOLD, "granted"),
        (Some(_), _) => styled(BOLD, "denied"),
        (None, Some(answer)) if hold.kind == Kind::Approval => {
            styled(NOTE, format!("not approved; answered {}", answer.decision))
        }
        (None, Some(answer)) => styled(DIM, format!("answered {}", answer.decision)),
        (None, None) => styled(NOTE, "open"),
    };
    let line = plain(format!("{}  {}  ", hold.id, hold.text())).then(outcome);
    match hold.approval.as_ref().or(hold.answer.as_ref()) {
        Some(reply) if !reply.words.as_str().is_empty() => {
            line.plain(format!(": \"{}\"", reply.words).replace('\n', " "))
        }
        _ => line,
    }
}

#[derive(Serialize)]
pub struct ItemView {
    #[serde(skip)]
    pub key: TaskId,
    /// The name that `inbox answer` takes, such as `coupon:H1`.
    item: String,
    rank: Rank,
    task: Slug,
    project: String,
    #[serde(flatten)]
    pub hold: HoldView,
}

impl ItemView {
    fn head(&self) -> Vec<Line> {
        vec![
            styled(BOLD, &self.item),
            styled(if self.rank == Rank::Blocking { BAD } else { NOTE }, self.rank),
            styled(DIM, words::ago(self.hold.at)),
        ]
    }

    pub fn row(&self) -> Vec<Line> {
        [self.head(), vec![plain(self.hold.text())]].concat()
    }

    /// Returns the command that settles this item.
    pub fn next(&self) -> String {
        let item = crate::policy::argv::quote(&self.item);
        match (&self.hold.job, self.hold.kind) {
            (Some(job), _) => format!("lanelog result {job}"),
            (_, Kind::Approval) => format!(
                "lanelog baton set {} --resolve {} --grant \"YOUR WORDS\"   # or --deny",
                self.task, self.hold.id
            ),
            _ => format!("lanelog inbox answer {item} --grant \"WORDS\"   # or --deny \"REASON\""),
        }
    }
}

#[derive(Serialize)]
pub struct Inbox {
    open: usize,
    shown: usize,
    pub hidden: usize,
    pub items: Vec<ItemView>,
}

impl Inbox {
    pub fn new(ctx: &Context, all: bool) -> Self {
        let items = inbox::items(ctx);
        let open = items.len();
        let shown = if all { open } else { open.min(ctx.config.inbox.show) };
        let view = |Item { rank, task, held }: Item| ItemView {
            item: format!("{}:{}", views::label(ctx, task), held.id),
            key: task.id.clone(),
            rank,
            task: task.slug.clone(),
            project: views::project_name(ctx, &task.project),
            hold: held.into(),
        };
        Self {
            open,
            shown,
            hidden: open - shown,
            items: items.into_iter().take(shown).map(view).collect(),
        }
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
            page.text("  ", &item.hold.text());
        }
        if let Some(first) = self.items.first() {
            page.gap();
            page.labelled(BUSY, "next", &first.next());
        }
        page
    }
}
