//! Wakes whoever leads when something needs them. Each name has a cursor of its own.
//!
//! A cursor moves only after the news has been shown, so each piece is delivered at least once.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::crossings::{self, Crossing};
use crate::error::Result;
use crate::events::{Event, LedgerId, Need, Slug, Wait};
use crate::platform::clock::Deadline;
use crate::platform::files;
use crate::projections::State;
use crate::projections::history::{Filter, History, Logged};
use crate::recovery;
use crate::runtime::Context;
use crate::runtime::home::to_json;

/// Of the last two, [`wakes`] picks some.
const WAKES: [&str; 8] = [
    "job.ended",
    "job.orphaned",
    "job.tree_unresolved",
    "driver.finished",
    "landing.completed",
    "landing.bounced",
    "baton.wait_set",
    "hold.raised",
];

pub struct Watch {
    pub name: Slug,
    pub deadline: Deadline,
    /// How often to look for crossings, and for processes that have died.
    pub interval: Duration,
    pub follow: bool,
    /// Whether every event is news.
    pub all: bool,
    /// Where to start, in place of the cursor, which is then left alone.
    pub from: Option<u64>,
}

pub enum News {
    Event(Box<Logged>),
    Crossing(Crossing),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cursor {
    ledger: Option<LedgerId>,
    /// None for a name that is new.
    seq: Option<u64>,
    crossings: Vec<Crossing>,
}

type Show<'a> = &'a mut dyn FnMut(News) -> Result<()>;

/// Returns whether there was anything to show.
pub fn watch(ctx: &mut Context, watch: &Watch, show: Show) -> Result<bool> {
    ctx.store.check_writable()?;
    files::make_private_dir(ctx.store.ledger().dir())?;
    let (mut wakeup, mut recheck, mut woke) =
        (ctx.wakeup(), Deadline::after(Duration::ZERO), false);
    let mut cursor = Cursor::load(ctx, watch);
    loop {
        let (before, mut shown) = (cursor.clone(), false);
        let mut show = |news| show(news).map(|()| shown = true);
        ctx.store.refresh()?;
        if recheck.passed() {
            recovery::all(ctx)?;
        }
        cursor.pass_events(ctx, watch, &mut show)?;
        if recheck.passed() {
            cursor.pass_crossings(ctx, &mut show)?;
            recheck = Deadline::after(watch.interval);
        }
        if shown || before.seq.is_none() || before.crossings.len() != cursor.crossings.len() {
            cursor.save(ctx, watch)?;
        }
        woke |= shown;
        if (woke && !watch.follow) || watch.deadline.passed() {
            return Ok(woke);
        }
        wakeup.sleep(recheck.left().min(watch.deadline.left()));
    }
}

impl Cursor {
    fn path(ctx: &Context, watch: &Watch) -> PathBuf {
        ctx.home().cursors().join(format!("{}.json", watch.name))
    }

    fn load(ctx: &Context, watch: &Watch) -> Self {
        if let Some(from) = watch.from {
            return Self { seq: Some(from.saturating_sub(1)), ..Self::default() };
        }
        let Ok(bytes) = fs::read(Self::path(ctx, watch)) else { return Self::default() };
        let fits = |cursor: &Self| match (ctx.store.position(), &cursor.ledger) {
            (_, None) => cursor.seq == Some(0),
            (now, ledger) => now.is_some_and(|now| {
                Some(&now.ledger) == ledger.as_ref() && cursor.seq <= Some(now.seq)
            }),
        };
        serde_json::from_slice(&bytes).ok().filter(fits).unwrap_or_else(|| {
            ctx.warn(format!(
                "the cursor {} is damaged or of another ledger, so it starts with what is pending",
                watch.name
            ));
            Self::default()
        })
    }

    fn save(&self, ctx: &Context, watch: &Watch) -> Result<()> {
        if watch.from.is_some() {
            return Ok(());
        }
        files::make_private_dir(&ctx.home().cursors())?;
        files::replace(&Self::path(ctx, watch), to_json(self).as_bytes())
    }

    fn pass_events(&mut self, ctx: &Context, watch: &Watch, show: Show) -> Result<()> {
        let Some(now) = ctx.store.position().filter(|now| self.seq < Some(now.seq)) else {
            self.seq.get_or_insert(0);
            return Ok(());
        };
        let (history, mut show) = (ctx.history()?, |logged| show(News::Event(Box::new(logged))));
        match self.seq {
            after if watch.all => history
                .events(&Filter { after: after.unwrap_or(0), ..Filter::default() }, &mut show)?,
            Some(after) => history.events(&of_types(&WAKES, after), &mut |it| {
                if wakes(&it) { show(it) } else { Ok(()) }
            })?,
            None => pending(ctx.state(), now.seq, &history)?.into_iter().try_for_each(show)?,
        }
        // What is pending was judged by the state, which the index may have outrun.
        self.seq = Some(if self.seq.is_none() && !watch.all { now.seq } else { history.seq });
        self.ledger = Some(now.ledger.clone());
        Ok(())
    }

    fn pass_crossings(&mut self, ctx: &Context, show: Show) -> Result<()> {
        let standing = crossings::standing(ctx);
        let new =
            standing.iter().filter(|it| !self.crossings.iter().any(|told| it.is_covered_by(told)));
        new.cloned().map(News::Crossing).try_for_each(show)?;
        self.crossings = standing;
        Ok(())
    }
}

fn of_types(types: &[&str], after: u64) -> Filter {
    Filter {
        after,
        types: types.iter().map(|name| (*name).to_owned()).collect(),
        ..Filter::default()
    }
}

fn wakes(logged: &Logged) -> bool {
    match logged.event.known() {
        Some(Event::WaitSet { on, .. }) => *on == Some(Wait::Lead),
        // The job's own ending tells of that.
        Some(Event::HoldRaised { need, .. }) => !matches!(need, Need::Collect { .. }),
        _ => true,
    }
}

/// What a new name gets: open holds, waits on the lead, unread results, and the last word on each open task.
fn pending(state: &State, until: u64, history: &History) -> Result<Vec<Logged>> {
    let (mut events, mut read) = (Vec::new(), BTreeSet::new());
    history.events(&of_types(&[&WAKES[..], &["job.collected"]].concat(), 0), &mut |logged| {
        match logged.event.known() {
            Some(Event::JobCollected { job }) => drop(read.insert(job.clone())),
            _ if wakes(&logged) && logged.seq <= until => events.push(logged),
            _ => {}
        }
        Ok(())
    })?;
    let (mut untold, mut waiting) =
        (BTreeSet::from_iter(state.board.tasks.keys()), BTreeSet::new());
    let is_pending = |logged: &&Logged| match logged.event.known() {
        Some(Event::WaitSet { task, on }) => {
            state.board.tasks.get(task).is_some_and(|it| it.baton.waits_on() == on.as_ref())
                && waiting.insert(task.clone())
        }
        Some(Event::HoldRaised { task, hold, .. }) => {
            state.board.tasks.get(task).is_some_and(|it| {
                it.baton.holds.iter().any(|it| it.id == *hold && it.is_in_inbox())
            })
        }
        _ => {
            logged.job.as_ref().is_none_or(|job| !read.contains(job))
                && logged.task.as_ref().is_none_or(|task| untold.remove(task))
        }
    };
    let mut pending: Vec<Logged> = events.iter().rev().filter(is_pending).cloned().collect();
    pending.reverse();
    Ok(pending)
}
