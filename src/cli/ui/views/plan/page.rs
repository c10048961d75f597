//! Draws a plan for people: how it would run, or how it stands.

use std::path::Path;

use super::{Item, PlanHead, PlanView, State, Summary};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, Page, plain, styled};
use crate::cli::ui::words;
use crate::events::LaneName;

impl PlanView {
    fn forecast(&self) -> Page {
        let steps = self.tasks.last().map_or(0, |it| it.step);
        let size = format!(
            "  {} in {}",
            words::count(self.tasks.len(), "task"),
            words::count(steps, "step")
        );
        let mut page = Page::from(styled(BOLD, &self.head.plan).plain(size));
        let mut rows = Vec::new();
        let mut previous_step = 0;
        for item in &self.tasks {
            let number =
                if item.step == previous_step { String::new() } else { item.step.to_string() };
            previous_step = item.step;
            let bounds =
                item.lanes.iter().map(LaneName::to_string).chain(item.allow.first().cloned());
            let mut place = words::join(bounds, ",");
            if item.allow.len() > 1 {
                place += &format!(" and {} more", item.allow.len() - 1);
            }
            if let Some(name) = item.repo.as_deref().and_then(Path::file_name) {
                place = format!("{place} in {}", name.display()).trim_start().to_owned();
            }
            let mut waits = Vec::new();
            if !item.after.is_empty() {
                waits.push(format!("after {}", words::list(&item.after)));
            }
            waits.extend(item.reason.clone());
            rows.push(vec![
                styled(DIM, number),
                styled(BOLD, &item.task),
                plain(place),
                plain(waits.join("; ")),
            ]);
        }
        page.gap();
        page.table("  ", rows);
        page.gap();
        if self.longest_chain.len() > 1 {
            page.wrapped(styled(DIM, "Longest chain: "), &words::join(&self.longest_chain, " → "));
        }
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
        if let Some(detail) = &self.head.detail {
            page.wrapped(plain("  "), detail);
        }
        let row = |item: &Item| {
            let what = match &item.reason {
                Some(why) => plain(why.replace('\n', " ")),
                None => styled(DIM, &item.goal),
            };
            vec![styled(BOLD, &item.task), item.state.line(), what]
        };
        page.gap();
        page.table("  ", self.tasks.iter().map(row).collect());

        // The table cuts long reasons short, so the first few that need a person are repeated.
        let needs_you = self
            .tasks
            .iter()
            .filter(|item| matches!(item.state, State::Failed | State::WaitsOnYou));
        let reasons = needs_you.filter_map(|item| Some((&item.task, item.reason.as_ref()?)));
        for (task, why) in reasons.filter(|(_, why)| why.len() > 50).take(3) {
            page.gap();
            page.wrapped(styled(BOLD, format!("{task}: ")), why);
        }

        let Summary { landed, review, failed, blocked, stopped, running, waiting } = self.summary;
        let mut counts =
            format!("{landed} landed, {review} in review, {failed} failed, {blocked} blocked");
        for (count, what) in [(stopped, "stopped"), (running, "running"), (waiting, "waiting")] {
            if count > 0 {
                counts += &format!(", {count} {what}");
            }
        }
        if self.head.follow_ups > 0 {
            counts += &format!("; {} proposed", words::count(self.head.follow_ups, "follow-up"));
        }
        page.gap();
        page.line(plain(counts));
        if let Some(usage) = &self.usage {
            page.wrapped(styled(DIM, "usage: "), &usage.in_words());
        }
        for budget in &self.head.budgets {
            page.wrapped(styled(DIM, "budget: "), &budget.in_words());
        }
        page
    }

    /// Returns what to type next, or None once every task has landed.
    fn next(&self) -> Option<String> {
        let PlanHead { plan: name, land, .. } = &self.head;
        let again = self.head.run_again("lanelog");
        let run = again.trim_end_matches(" --land");
        let first = |state| self.tasks.iter().find(|it| it.state == state);
        Some(match (self.head.state, first(State::Failed)) {
            (State::Planned, _) => format!("{run} --land"),
            _ if self.tasks.iter().any(|item| item.has_question) => "lanelog inbox".to_owned(),
            (State::Running | State::Paused, _) => {
                format!("lanelog wait {name}\nlanelog plan stop {name}")
            }
            _ if self.head.reason.is_some() => self.head.carry_on("lanelog"),
            (_, Some(failed)) if failed.branch.is_some() => {
                let widenings: String = self.widenings.iter().map(|it| format!("{it}\n")).collect();
                format!("lanelog status {}\n{widenings}{again} --retry", failed.task)
            }
            (_, Some(_)) => format!("{again} --retry"),
            (State::Landed, _) if self.head.follow_ups > 0 => "lanelog inbox".to_owned(),
            _ if self.summary.landed == self.tasks.len() => return None,
            (State::Review, _) if self.head.delivery == " --pr" => format!("{again} --follow"),
            (State::Review | State::WaitsOnYou, _)
                if !land && self.head.delivery.is_empty() && self.summary.review > 0 =>
            {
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
        if let Some(chart) = &self.mermaid {
            let mut page = Page::default();
            page.text("", chart);
            return page;
        }
        let mut page =
            if self.head.state == State::Planned { self.forecast() } else { self.progress() };
        if let Some(estimate) = &self.estimate {
            page.gap();
            page.wrapped(styled(DIM, "estimate: "), &estimate.in_words());
        }
        if let Some(next) = self.next() {
            page.gap();
            page.labelled(BUSY, "next", &next);
        }
        page
    }
}
