//! A project's settings for its backlog, once they have been checked.

use super::file::{Board, DRAFT_PATH, Divide, InsidePath, Intake, IssueState, TrackerKind};
use crate::error::{Code, Result};
use crate::events::EngineName;
use crate::policy::yaml::{Field, MapOr, Mistakes};

/// The keys in [`file`](super::file) say what each of these means.
#[derive(Clone, Debug)]
pub struct Settings {
    pub tracker: Tracker,
    pub repo: Option<String>,
    /// The state is spelled as `gh issue list --state` takes it.
    pub state: &'static str,
    pub limit: usize,
    pub spec_sources: Vec<String>,
    pub spec_sections: Vec<String>,
    /// The playbook is a program and its steps. It is None if the session is never to be offered.
    pub playbook: Option<(String, Vec<String>)>,
    pub thin_issue_count: usize,
    pub feature_match_score: f64,
    pub duplicate_title_score: f64,
    pub broad_ticket_areas: usize,
    pub tidy_flag_ratio: f64,
    pub advisor: Option<EngineName>,
    pub draft_path: String,
    pub path_headings: Vec<String>,
    pub lane_headings: Vec<String>,
    pub board_title: String,
    pub board_owner: Option<String>,
    pub reads_board: bool,
    /// These mistakes stop only the commands that divide the backlog, since no other reads their keys.
    pub mistakes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tracker {
    Forge,
    /// The tickets are Markdown files in this folder, which is relative to the repository's root.
    Folder(String),
    None,
}

impl Settings {
    pub fn new(intake: &Intake, divide: &Divide, board: &Board, mistakes: &mut Mistakes) -> Self {
        let Intake { github, playbook, thresholds, .. } = intake;
        let spec_sources: Vec<InsidePath> = intake.spec_sources.parse(mistakes);
        let steps = playbook.steps.texts(mistakes);
        Self {
            tracker: tracker(intake, mistakes),
            repo: github.repo.clone().map(|name| name.0),
            state: match github.state {
                IssueState::Open => "open",
                IssueState::Closed => "closed",
                IssueState::All => "all",
            },
            limit: github.limit.0 as usize,
            spec_sources: spec_sources.into_iter().map(|path| path.0).collect(),
            spec_sections: intake.spec_sections.texts(mistakes),
            playbook: playbook.auto.then(|| (playbook.command.clone(), steps)),
            thin_issue_count: thresholds.thin_issue_count.0 as usize,
            feature_match_score: thresholds.feature_match_score.0,
            duplicate_title_score: thresholds.duplicate_title_score.0,
            broad_ticket_areas: thresholds.broad_ticket_areas.0 as usize,
            tidy_flag_ratio: thresholds.tidy_flag_ratio.0,
            advisor: match divide.advisor.text(mistakes) {
                None | Some("none") => None,
                // Lanekeeper has this name for Claude.
                Some("claude-code") => Some(EngineName::claude()),
                Some(_) => divide.advisor.parse(mistakes),
            },
            draft_path: inside_path(&divide.draft_path, mistakes).unwrap_or(DRAFT_PATH.to_owned()),
            path_headings: divide.path_headings.texts(mistakes),
            lane_headings: divide.lane_headings.texts(mistakes),
            board_title: board.title.clone(),
            board_owner: board.owner.clone().map(|name| name.0),
            reads_board: board.read,
            mistakes: mistakes_in_thresholds(divide, &mistakes.file),
        }
    }

    /// Refuses settings by which the backlog cannot be divided. Only the user's config knows the `engines`.
    pub fn check(&self, engines: &[EngineName]) -> Result<()> {
        if !self.mistakes.is_empty() {
            let why = format!("`divide.thresholds` cannot be used\n{}", self.mistakes.join("\n"));
            return Err(Code::BadPolicy.because(why).hint("mend it, or remove it"));
        }
        if let Some(advisor) = &self.advisor
            && advisor.as_str() != EngineName::AUTO
            && !engines.contains(advisor)
        {
            let names: Vec<&str> = engines.iter().map(EngineName::as_str).collect();
            return Err(Code::BadPolicy
                .because(format!("`divide.advisor` is {advisor}, and there is no such engine"))
                .hint(format!(
                    "in the project's config.yaml, write none, auto or one of {}",
                    names.join(", ")
                )));
        }
        Ok(())
    }
}

fn mistakes_in_thresholds(divide: &Divide, file: &str) -> Vec<String> {
    let mut mistakes = Mistakes::default();
    file.clone_into(&mut mistakes.file);
    match &divide.thresholds {
        MapOr::Map(thresholds) => {
            for threshold in &thresholds.entries {
                threshold.value.get(&mut mistakes);
            }
        }
        MapOr::Other(value) if value.is_blank() => {}
        MapOr::Other(value) => {
            mistakes.add(value.spot, "`thresholds` is one value", "write `key: number` lines");
        }
    }
    mistakes.found.iter().map(ToString::to_string).collect()
}

fn inside_path(field: &Field<String>, mistakes: &mut Mistakes) -> Option<String> {
    field.parse(mistakes).map(|InsidePath(path)| path)
}

fn tracker(intake: &Intake, mistakes: &mut Mistakes) -> Tracker {
    let folder = inside_path(&intake.folder, mistakes);
    match intake.tracker {
        Some(TrackerKind::None) => Tracker::None,
        Some(TrackerKind::GitHub) => Tracker::Forge,
        Some(TrackerKind::Folder) => Tracker::Folder(folder.unwrap_or("tickets".to_owned())),
        None => folder.map_or(Tracker::Forge, Tracker::Folder),
    }
}
