//! A plan for people: how it would run, or how it stands.

use super::{Item, PlanHead, PlanView, State, Summary};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, PLAIN, Page, plain, styled};
use crate::cli::ui::words;
use crate::events::{LaneName, Slug};
use crate::policy::argv::quote;

impl PlanView {
    fn forecast(&self) -> Page {
        let steps = self.tasks.last().map_or(0, |it| it.step);
        let size = format!(
            "  {} in {}",
            words::count(self.tasks.len(), "task"),
            words::count(steps, "step")
        );
        let (mut page, mut step) = (Page::from(styled(BOLD, &self.head.plan).plain(size)), 0);
        let mut row = |it: &Item| {
            let number = if std::mem::replace(&mut step, it.step) == it.step {
                String::new()
            } else {
                it.step.to_string()
            };
            let bounds = it.lanes.iter().map(LaneName::to_string).chain(it.allow.first().cloned());
            let after = (!it.after.is_empty()).then(|| {
                format!(
                    "after {}",
                    it.after.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ")
                )
            });
            let why = after.into_iter().chain(it.reason.clone()).collect::<Vec<_>>().join("; ");
            vec![
                styled(DIM, number),
                styled(BOLD, &it.task),
                plain(bounds.collect::<Vec<_>>().join(",")),
                plain(why),
            ]
        };
        page.gap();
        page.table("  ", self.tasks.iter().map(&mut row).collect());
        page.gap();
        page.line(styled(
            DIM,
            "Tasks with the same number can run together. Each starts as soon as it can.",
        ));
        if self.tasks.iter().any(|it| it.behind.is_some()) {
            page.line(styled(
                DIM,
                "Without --land, a task keeps its lane until you land it, so the next must wait.",
            ));
        }
        page
    }

    fn progress(&self) -> Page {
        let mut page =
            Page::from(styled(BOLD, &self.head.plan).plain("  ").then(self.head.state.line()));
        self.head.detail.iter().for_each(|it| page.wrapped(plain("  "), it));
        let row = |it: &Item| {
            let what = it
                .reason
                .as_ref()
                .map_or(styled(DIM, &it.goal), |why| styled(PLAIN, why.replace('\n', " ")));
            vec![styled(BOLD, &it.task), it.state.line(), what]
        };
        page.gap();
        page.table("  ", self.tasks.iter().map(row).collect());
        // The table cuts a long reason short.
        let needs_you =
            self.tasks.iter().filter(|it| matches!(it.state, State::Failed | State::WaitsOnYou));
        for (task, why) in needs_you
            .filter_map(|it| Some((&it.task, it.reason.as_ref().filter(|it| it.len() > 50)?)))
            .take(3)
        {
            page.gap();
            page.wrapped(styled(BOLD, format!("{task}: ")), why);
        }
        let Summary { landed, review, failed, blocked, stopped, running, waiting } = self.summary;
        let always =
            [(landed, "landed"), (review, "in review"), (failed, "failed"), (blocked, "blocked")];
        let others = [(stopped, "stopped"), (running, "running"), (waiting, "waiting")]
            .into_iter()
            .filter(|(n, _)| *n > 0);
        page.gap();
        page.line(plain(
            always
                .into_iter()
                .chain(others)
                .map(|(n, what)| format!("{n} {what}"))
                .collect::<Vec<_>>()
                .join(", "),
        ));
        self.usage.iter().for_each(|it| page.wrapped(styled(DIM, "usage: "), &it.in_words()));
        page
    }

    fn next(&self) -> Option<String> {
        let PlanHead { plan: name, file, land, max_parallel, .. } = &self.head;
        let cap = max_parallel.map(|it| format!(" --max-parallel {it}")).unwrap_or_default();
        let run = format!("lanelog plan run {}{cap}", quote(&file.to_string_lossy()));
        let again = if *land { format!("{run} --land") } else { run.clone() };
        let first = |state| self.tasks.iter().find(|it| it.state == state);
        Some(match (self.head.state, first(State::Failed)) {
            (State::Planned, _) => format!("{run} --land"),
            (State::Running | State::Paused, _) => {
                format!("lanelog wait {name}\nlanelog plan stop {name}")
            }
            (_, Some(failed)) if failed.branch.is_some() => {
                format!("lanelog status {}\n{again} --retry", failed.task)
            }
            (_, Some(_)) => format!("{again} --retry"),
            _ if self.summary.landed == self.tasks.len() => return None,
            (State::Review | State::WaitsOnYou, _) if !land && self.summary.review > 0 => {
                format!(
                    "lanelog diff {}\n{run} --land   # lands them in order, and carries on",
                    first(State::Review)?.task
                )
            }
            _ => format!("{again}   # carries on"),
        })
    }
}

impl Report for PlanView {
    fn page(&self) -> Page {
        let mut page = Page::default();
        match &self.mermaid {
            Some(chart) => page.text("", chart),
            None => {
                page = if self.head.state == State::Planned {
                    self.forecast()
                } else {
                    self.progress()
                };
                if let Some(next) = self.next() {
                    page.gap();
                    page.labelled(BUSY, "next", &next);
                }
            }
        }
        page
    }
}
