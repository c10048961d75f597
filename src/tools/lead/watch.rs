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

/// The types of event that wake the lead. [`wakes`] narrows the last two.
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

/// What one watcher has been shown so far.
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
    let mut wakeup = ctx.wakeup();
    let mut recheck = Deadline::after(Duration::ZERO);
    let mut woke = false;
    let mut cursor = Cursor::load(ctx, watch);
    loop {
        let before = cursor.clone();
        let mut shown = false;
        let mut show = |news| {
            shown = true;
            show(news)
        };
        ctx.store.refresh()?;
        if recheck.passed() {
            recovery::all(ctx)?;
        }
        cursor.show_events(ctx, watch, &mut show)?;
        if recheck.passed() {
            cursor.show_crossings(ctx, &mut show)?;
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

    fn show_events(&mut self, ctx: &Context, watch: &Watch, show: Show) -> Result<()> {
        let Some(now) = ctx.store.position().filter(|now| self.seq < Some(now.seq)) else {
            self.seq.get_or_insert(0);
            return Ok(());
        };
        let history = ctx.history()?;
        let mut show = |logged| show(News::Event(Box::new(logged)));
        if self.seq.is_none() && !watch.all {
            for logged in pending(ctx.state(), now.seq, &history)? {
                show(logged)?;
            }
            // What is pending was judged by the state, which the index may have outrun.
            self.seq = Some(now.seq);
        } else {
            let types: &[&str] = if watch.all { &[] } else { &WAKES };
            let filter = Filter { after: self.seq.unwrap_or(0), ..Filter::of_types(types) };
            history.events(&filter, &mut |logged| {
                if watch.all || wakes(&logged) { show(logged) } else { Ok(()) }
            })?;
            self.seq = Some(history.seq);
        }
        self.ledger = Some(now.ledger.clone());
        Ok(())
    }

    fn show_crossings(&mut self, ctx: &Context, show: Show) -> Result<()> {
        let standing = crossings::standing(ctx);
        for crossing in &standing {
            if !self.crossings.iter().any(|told| crossing.is_covered_by(told)) {
                show(News::Crossing(crossing.clone()))?;
            }
        }
        self.crossings = standing;
        Ok(())
    }
}

fn wakes(logged: &Logged) -> bool {
    match logged.event.known() {
        Some(Event::WaitSet { on, .. }) => *on == Some(Wait::Lead),
        // The job's own ending already says that there is a result to collect.
        Some(Event::HoldRaised { need, .. }) => !matches!(need, Need::Collect { .. }),
        _ => true,
    }
}

/// Returns what a new watcher is shown: open holds, waits on the lead, unread results, and the latest
/// event of each open task.
fn pending(state: &State, until: u64, history: &History) -> Result<Vec<Logged>> {
    let mut events = Vec::new();
    let mut collected = BTreeSet::new();
    let filter = Filter::of_types(&[&WAKES[..], &["job.collected"]].concat());
    history.events(&filter, &mut |logged| {
        if let Some(Event::JobCollected { job }) = logged.event.known() {
            collected.insert(job.clone());
        } else if wakes(&logged) && logged.seq <= until {
            events.push(logged);
        }
        Ok(())
    })?;

    // Going from newest to oldest, only the first wait and the first other event of a task count.
    let tasks = &state.board.tasks;
    let mut without_event = BTreeSet::from_iter(tasks.keys());
    let mut with_wait = BTreeSet::new();
    let mut pending = Vec::new();
    for logged in events.into_iter().rev() {
        let is_pending = match logged.event.known() {
            Some(Event::WaitSet { task, on }) => {
                tasks.get(task).is_some_and(|task| task.baton.waits_on() == on.as_ref())
                    && with_wait.insert(task.clone())
            }
            Some(Event::HoldRaised { task, hold, .. }) => tasks.get(task).is_some_and(|task| {
                task.baton.holds.iter().any(|held| held.id == *hold && held.is_in_inbox())
            }),
            _ => {
                logged.job.as_ref().is_none_or(|job| !collected.contains(job))
                    && logged.task.as_ref().is_none_or(|task| without_event.remove(task))
            }
        };
        if is_pending {
            pending.push(logged);
        }
    }
    pending.reverse();
    Ok(pending)
}
