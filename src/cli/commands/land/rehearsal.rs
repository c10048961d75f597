//! What `land run --dry-run` says would happen.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, Page, plain, styled};
use crate::cli::ui::words;
use crate::events::{Bounce, Slug, Text};
use crate::platform::git::{Branch, Oid};
use crate::workflows::landing::rehearse::{Rehearsal, Step};

#[derive(Serialize)]
struct StepView {
    task: Slug,
    commit: Oid,
    commits: usize,
    rebase: bool,
    cause: Option<Bounce>,
    detail: Option<Text>,
}

#[derive(Serialize)]
pub struct RehearsalView {
    dry_run: bool,
    pub ok: bool,
    target: Branch,
    from: Oid,
    entries: Vec<StepView>,
    gate: Vec<String>,
    gate_passed: bool,
    /// How the target branch would be moved.
    via: String,
}

impl From<Rehearsal> for RehearsalView {
    fn from(Rehearsal { target, from, steps, gate, has_passed, project }: Rehearsal) -> Self {
        let step = |Step { task, commit, commits, needs_rebase, bounce }| {
            let (cause, detail) = bounce.map(|it| (it.cause, it.detail)).unzip();
            StepView { task, commit, commits, rebase: needs_rebase, cause, detail }
        };
        let entries: Vec<StepView> = steps.into_iter().map(step).collect();
        let land = project.settings.land;
        let via = match land.command {
            Some(_) => "`land.command`".to_owned(),
            None if land.push => format!("a push to {}, which is fetched first", land.remote),
            None => "a fast-forward".to_owned(),
        };
        let gate = gate.iter().map(ToString::to_string).collect();
        Self {
            dry_run: true,
            ok: entries.iter().all(|it| it.cause.is_none()),
            target,
            from,
            entries,
            gate,
            gate_passed: has_passed,
            via,
        }
    }
}

impl Report for RehearsalView {
    fn page(&self) -> Page {
        let mut page = Page::from(plain(format!(
            "Onto {} at {}, by {}:",
            self.target,
            self.from.short(),
            self.via
        )));
        for StepView { task, commits, rebase, detail, .. } in &self.entries {
            page.line(styled(BOLD, format!("  {task}  ")).then(match detail {
                Some(why) => styled(BAD, "would bounce").plain(format!(": {why}")),
                None if *commits == 0 => {
                    plain("has nothing to land: the target has all of its changes")
                }
                None => plain(
                    words::count(*commits, "commit")
                        + if *rebase { ", after a rebase" } else { "" },
                ),
            }));
        }
        let state = if self.gate_passed { "has passed on this tree" } else { "would run" };
        let gate = if self.gate.is_empty() {
            "none, so it would land untested".to_owned()
        } else {
            format!("{} {state}", self.gate.join(", then "))
        };
        page.labelled(BUSY, "gate", &gate);
        page.line(styled(DIM, "A dry run: nothing was run or moved."));
        page
    }
}
