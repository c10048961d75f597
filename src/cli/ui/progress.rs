//! On a terminal: the steps that are over, and one live line with the stage and the worker's doing.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;
use super::page::{BAD, GOOD, Page, defuse, styled};
use super::views::ActivityView;
use crate::platform::env::Env;
use crate::runtime::Progress;

/// The live line is erased when this is dropped.
pub struct Spinner(Option<ProgressBar>);

impl Spinner {
    pub fn new(env: &Env) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .ok()
            .filter(|_| is_watched(env));
        Self(style.map(|style| ProgressBar::new_spinner().with_style(style)))
    }

    pub fn watcher(&self) -> Option<Box<dyn Fn(Progress)>> {
        let (bar, stage) = (self.0.clone()?, RefCell::new(String::new()));
        let show =
            |bar: &ProgressBar, text: &str| bar.set_message(defuse(&text.replace('\t', " ")));
        Some(Box::new(move |progress| match progress {
            Progress::Stage(now) if now == *stage.borrow() => {}
            Progress::Stage(now) => {
                show(&bar, &now);
                if stage.replace(now).is_empty() {
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            }
            Progress::Doing(activity) => show(
                &bar,
                &format!("{}: {}", stage.borrow(), ActivityView::from(activity).headline()),
            ),
            Progress::Step { ok, what } => bar.suspend(|| output::to_stderr(&step(ok, &what))),
            Progress::Warning(warning) => bar.suspend(|| output::warn(&warning)),
        }))
    }
}

fn step(ok: bool, what: &str) -> Page {
    if ok { styled(GOOD, "✓ ") } else { styled(BAD, "✗ ") }.plain(what).into()
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A count on its way to a total. It shows only if that takes a while, and is erased when dropped.
pub struct Meter(Option<ProgressBar>);

impl Meter {
    pub fn new(env: &Env, noun: &str, total: Option<u64>) -> Self {
        let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{human_pos}} {noun}"))
            .ok()
            .filter(|_| is_watched(env));
        let bar = |style| {
            total
                .map_or_else(ProgressBar::no_length, ProgressBar::new)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear)
        };
        Self(style.map(bar))
    }

    pub fn set(&self, count: u64) {
        self.0.iter().for_each(|bar| bar.set_position(count));
    }
}

fn is_watched(env: &Env) -> bool {
    std::io::stderr().is_terminal() && env.get("TERM").is_some_and(|term| term != "dumb")
}
