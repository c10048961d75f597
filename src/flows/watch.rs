//! Wakes whoever leads when something needs them. Each name has a cursor of its own.
//!
//! A cursor moves only after the events have been shown, so each is delivered at least once.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::home::to_json;
use super::{Context, Progress, settle};
use crate::error::Result;
use crate::events::{LedgerId, Slug};
use crate::platform::clock::Deadline;
use crate::platform::files;
use crate::projections::history::{Filter, Logged};

const WAKES: [&str; 6] = [
    "job.ended",
    "job.orphaned",
    "job.tree_unresolved",
    "driver.finished",
    "landing.completed",
    "landing.bounced",
];

pub struct Watch {
    pub name: Slug,
    pub deadline: Deadline,
    /// How often to look for processes that have died.
    pub interval: Duration,
    pub follow: bool,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    ledger: LedgerId,
    seq: u64,
}

/// Returns whether there was anything to show.
pub fn watch(
    ctx: &mut Context,
    watch: &Watch,
    show: &mut dyn FnMut(&[Logged]) -> Result<()>,
) -> Result<bool> {
    ctx.store.check_writable()?;
    files::make_private_dir(ctx.store.ledger().dir())?;
    let (mut bell, mut recheck, mut woke) = (ctx.bell(), Deadline::after(Duration::ZERO), false);
    let mut seen = read_cursor(ctx, watch);
    loop {
        ctx.store.refresh()?;
        if recheck.passed() {
            settle::all(ctx)?;
            recheck = Deadline::after(watch.interval);
        }
        match ctx.store.position().map(|position| (position.ledger.clone(), position.seq)) {
            Some((ledger, seq)) if seen.is_none_or(|seen| seen < seq) => {
                let (events, seq) = news(ctx, seen)?;
                show(&events)?;
                woke |= !events.is_empty();
                if seen.is_none() || !events.is_empty() {
                    files::make_private_dir(&ctx.home().cursors())?;
                    files::replace(
                        &cursor_path(ctx, watch),
                        to_json(&Cursor { ledger, seq }).as_bytes(),
                    )?;
                }
                seen = Some(seq);
            }
            Some(_) => {}
            None => seen = Some(0),
        }
        if (woke && !watch.follow) || watch.deadline.passed() {
            return Ok(woke);
        }
        bell.sleep(recheck.left().min(watch.deadline.left()));
    }
}

fn cursor_path(ctx: &Context, watch: &Watch) -> PathBuf {
    ctx.home().cursors().join(format!("{}.json", watch.name))
}

fn read_cursor(ctx: &Context, watch: &Watch) -> Option<u64> {
    let cursor: Option<Cursor> =
        serde_json::from_slice(&fs::read(cursor_path(ctx, watch)).ok()?).ok();
    let now = ctx.store.position()?;
    let seq = cursor
        .filter(|cursor| cursor.ledger == now.ledger && cursor.seq <= now.seq)
        .map(|cursor| cursor.seq);
    if seq.is_none() {
        ctx.tell(Progress::Warning(format!(
            "the cursor {} does not fit this ledger, so it starts anew",
            watch.name
        )));
    }
    seq
}

/// The events after `seen`, and the last `seq` looked at. A new name gets what is still pending:
/// results that nobody has read, and the last word on each open task.
fn news(ctx: &Context, seen: Option<u64>) -> Result<(Vec<Logged>, u64)> {
    let history = ctx.history()?;
    let gather = |types: &[&str]| {
        let (types, mut events) =
            (types.iter().map(|name| (*name).to_owned()).collect(), Vec::new());
        let filter = Filter { after: seen.unwrap_or(0), types, ..Filter::default() };
        let gathered = history.events(&filter, &mut |logged| {
            events.push(logged);
            Ok(())
        });
        gathered.map(|()| events)
    };
    let mut events = gather(&WAKES)?;
    if seen.is_none() {
        let read: BTreeSet<_> =
            gather(&["job.collected"])?.into_iter().filter_map(|logged| logged.job).collect();
        let mut open: BTreeSet<_> = ctx.state().board.tasks.keys().collect();
        events.reverse();
        events.retain(|logged| {
            logged.job.as_ref().is_none_or(|job| !read.contains(job))
                && logged.task.as_ref().is_none_or(|task| open.remove(task))
        });
        events.reverse();
    }
    Ok((events, history.seq))
}
