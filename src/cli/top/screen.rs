//! What `top` shows, and what is selected.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use ratatui::crossterm::event::{Event, KeyEventKind};

use super::action::{Action, Outcome, Target};
use super::detail::{Detail, Tab};
use super::{Message, Post};
use crate::cli::ui::page::{BAD, GOOD, Line, styled};
use crate::cli::ui::views::{ActivityView, Board, Overview, Showing, Subject};
use crate::events::JobId;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;
use crate::workflows::jobs::follow::Tail;

pub struct Screen {
    pub ctx: Context,
    pub post: Post,
    pub overview: Overview,
    /// Among the overview's subjects.
    pub selected: usize,
    /// Until a key is pressed, the selection stays on the first row, whatever comes to stand there.
    pub is_touched: bool,
    pub tab: Tab,
    pub detail: Detail,
    /// Whether the lower pane fills the screen.
    pub is_zoomed: bool,
    pub mode: Mode,
    pub notice: Option<Line>,
    /// Words that were typed for a command that has not succeeded.
    pub draft: Option<(TaskOrJob, String)>,
    /// Whether the screen as it is has been drawn. A burst of keys, as from a paste, confirms nothing.
    pub is_drawn: bool,
    /// Of each running job.
    pub tails: BTreeMap<JobId, Tail>,
}

/// A question keeps its target, since the rows may move while it is open.
pub enum Mode {
    Browsing,
    /// These two cover the board until a key is pressed.
    Help(Vec<Line>),
    Reading(Vec<Line>),
    /// Yes or no, to an item of the inbox.
    Deciding(Target),
    Typing(Target, Action, String),
    Confirming(Target, Action),
}

impl Screen {
    pub fn new(ctx: Context, post: &Post) -> Self {
        Self {
            ctx,
            post: post.clone(),
            overview: Overview::default(),
            selected: 0,
            is_touched: false,
            tab: Tab::Log,
            detail: Detail::default(),
            is_zoomed: false,
            mode: Mode::Browsing,
            notice: None,
            draft: None,
            is_drawn: false,
            tails: BTreeMap::new(),
        }
    }

    pub fn has_workers(&self) -> bool {
        !self.tails.is_empty()
    }

    pub fn subject(&self) -> Option<Subject> {
        self.overview.subjects().get(self.selected).map(|(_, subject)| (*subject).clone())
    }

    /// Builds the overview again. The selection stays with its task, wherever that has moved.
    pub fn look(&mut self) {
        self.follow_workers();
        let doing = |job: &JobId| {
            Some(ActivityView::from(self.tails.get(job)?.recent.back()?.clone()).headline())
        };
        let board = Board::new(&self.ctx, Showing { all: true, ..Showing::default() });
        let overview = Overview::new(&self.ctx, &board, &doing);
        let (before, now) = (self.overview.subjects(), overview.subjects());
        let moved = before.get(self.selected).filter(|_| self.is_touched).and_then(|was| {
            let is_same_task = |it: &(_, &Subject)| it.1.thing == was.1.thing;
            now.iter().position(|it| it == was).or_else(|| now.iter().position(is_same_task))
        });
        self.selected = moved.unwrap_or(self.selected).min(now.len().saturating_sub(1));
        self.overview = overview;
    }

    fn follow_workers(&mut self) {
        let jobs = &self.ctx.state().board.jobs;
        self.tails.retain(|id, _| jobs.contains_key(id));
        for job in jobs.values().filter(|job| !job.attempts.is_empty()) {
            let tail = self.tails.entry(job.id().clone()).or_default();
            if tail.catch_up(&self.ctx, job).unwrap_or(false) {
                self.detail.note_work_by(job.id());
            }
        }
    }

    pub fn fill_detail(&mut self) {
        let subject = self.subject();
        self.detail.fill(&self.ctx, subject.map(|it| (it, self.tab)), &self.tails);
    }

    pub fn take(&mut self, message: Message) -> ControlFlow<()> {
        match message {
            Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => {
                return self.press(key);
            }
            Message::Input(Event::Paste(pasted)) => {
                if let Mode::Typing(_, _, text) = &mut self.mode {
                    text.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
                }
            }
            Message::Input(_) => {}
            Message::InputClosed => return ControlFlow::Break(()),
            Message::Notice(notice) => self.notice = Some(notice),
            Message::Finished(outcome) => self.tell(outcome),
        }
        ControlFlow::Continue(())
    }

    /// A failure is shown in full, unless that would cut into something else.
    fn tell(&mut self, Outcome { ok, headline, page }: Outcome) {
        let (style, mark) = if ok { (GOOD, "✓ ") } else { (BAD, "✗ ") };
        self.notice = Some(styled(style, mark).plain(headline));
        self.draft.take_if(|_| ok);
        if !ok && matches!(self.mode, Mode::Browsing) {
            self.mode = Mode::Reading(page.into_lines());
        }
    }
}
