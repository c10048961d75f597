//! Holds, on a baton and in the inbox.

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
    /// Only `baton set` makes one, and only for an approval.
    approval: Option<ReplyView>,
}

#[derive(Clone, Serialize)]
struct ReplyView {
    decision: &'static str,
    words: Text,
}

impl From<&Reply> for ReplyView {
    fn from(reply: &Reply) -> Self {
        Self { decision: if reply.yes { "yes" } else { "no" }, words: reply.words.clone() }
    }
}

impl From<&Held> for HoldView {
    fn from(held: &Held) -> Self {
        let (answer, approval) =
            (held.answer.as_ref().map(Into::into), held.decision.as_ref().map(Into::into));
        let (text, action, record, count, job) = Default::default();
        let view = Self {
            id: held.id,
            kind: Kind::Question,
            at: held.at,
            text,
            action,
            record,
            count,
            job,
            answer,
            approval,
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

    pub fn text(&self) -> String {
        let about =
            [self.count.map(|count| count.to_string()), self.record.as_ref().map(Text::to_string)];
        let about = about.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let text = match &self.action {
            Some(action) if self.text.as_str().is_empty() => format!("approve {action}"),
            Some(action) => format!("approve {action}: {}", self.text),
            None if about.is_empty() => self.text.to_string(),
            None => format!("{} ({about})", self.text),
        };
        text.replace('\n', " ")
    }
}

pub fn hold_line(hold: &HoldView) -> Line {
    let (style, outcome, reply) = match (&hold.approval, &hold.answer) {
        (Some(it), _) => {
            (BOLD, if it.decision == "yes" { "granted" } else { "denied" }.to_owned(), Some(it))
        }
        (None, Some(it)) if hold.kind == Kind::Approval => {
            (NOTE, format!("not approved; answered {}", it.decision), Some(it))
        }
        (None, Some(it)) => (DIM, format!("answered {}", it.decision), Some(it)),
        (None, None) => (NOTE, "open".to_owned(), None),
    };
    let said =
        reply.filter(|it| !it.words.as_str().is_empty()).map(|it| format!(": \"{}\"", it.words));
    plain(format!("{}  {}  ", hold.id, hold.text()))
        .styled(style, outcome)
        .plain(said.unwrap_or_default().replace('\n', " "))
}

#[derive(Serialize)]
pub struct ItemView {
    #[serde(skip)]
    pub key: TaskId,
    /// What `inbox answer` takes.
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
        let (open, shown) =
            (items.len(), if all { items.len() } else { items.len().min(ctx.config.inbox.show) });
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
        // A question is never cut.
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
