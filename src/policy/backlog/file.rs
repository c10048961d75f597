//! The sections of a project's `config.yaml` that are about its backlog, as they are written.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::policy::yaml::{Field, List, MapOr, Named, Whole};

/// This section is about the project's board on GitHub.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Board {
    /// The board has this title.
    pub(super) title: String,
    /// This user or organisation owns the board. Without one, it is the repository's owner.
    pub(super) owner: Option<GitHubName>,
    /// If true, the Lane and Seat on a ticket's card outrank what the ticket says.
    pub(super) read: bool,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    command: IgnoredAny,
}

impl Default for Board {
    fn default() -> Self {
        Self { title: "Delivery board".to_owned(), owner: None, read: false, command: IgnoredAny }
    }
}

/// This section says where the tickets are, and how they are compared with the product's description.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Intake {
    /// Tickets are read from `github`, which stands for whichever forge the project is on, or from a `folder`,
    /// or there are `none`. The default is `folder` if a folder is named, and otherwise `github`.
    pub(super) tracker: Option<TrackerKind>,
    /// This folder holds a Markdown file for each ticket. With `tracker: folder`, the default is `tickets`.
    pub(super) folder: Field<String>,
    /// This section says which of GitHub's issues are the tickets.
    pub(super) github: GitHub,
    /// The first of these files that lists features is the product's description.
    pub(super) spec_sources: List,
    /// The description lists its features under these headings.
    pub(super) spec_sections: List,
    /// This section describes the planning session that is offered when the backlog is thin.
    pub(super) playbook: Playbook,
    /// This section says when a backlog or a ticket is flagged.
    pub(super) thresholds: Thresholds,
}

impl Default for Intake {
    fn default() -> Self {
        Self {
            tracker: None,
            folder: Field::default(),
            github: GitHub::default(),
            spec_sources: List::of(&["PRODUCT.md", "docs/PRODUCT.md", "README.md"]),
            spec_sections: List::of(&["Scope", "Plan", "Features"]),
            playbook: Playbook::default(),
            thresholds: Thresholds::default(),
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum TrackerKind {
    GitHub,
    Folder,
    None,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct GitHub {
    /// The issues are those of this repository, written as OWNER/NAME. Without one, `gh` finds it from the remotes.
    pub repo: Option<GitHubName>,
    /// Only the issues in this state are read.
    pub state: IssueState,
    /// At most this many issues are read.
    pub limit: Count,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    command: IgnoredAny,
}

impl Default for GitHub {
    fn default() -> Self {
        Self { repo: None, state: IssueState::Open, limit: Whole(2000), command: IgnoredAny }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum IssueState {
    Open,
    Closed,
    All,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Playbook {
    /// This program runs the session.
    pub command: String,
    /// The session goes through these steps. The first is the program's prompt.
    pub steps: List,
    /// If false, the session is never offered.
    pub auto: bool,
}

impl Default for Playbook {
    fn default() -> Self {
        Self {
            command: "claude".to_owned(),
            steps: List::of(&["/vision", "/scope", "/plan"]),
            auto: true,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Thresholds {
    /// A backlog with fewer tickets than this is thin.
    pub thin_issue_count: Count,
    /// A ticket covers a feature if it has at least this share of the feature's words.
    pub feature_match_score: Share,
    /// Two tickets look like duplicates if their titles are at least this alike.
    pub duplicate_title_score: Share,
    /// A ticket is too broad if it names paths in more than this many top-level folders.
    pub broad_ticket_areas: Count,
    /// The backlog needs tidying if at least this share of its tickets are flagged.
    pub tidy_flag_ratio: Share,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    duplicate_report_limit: IgnoredAny,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            thin_issue_count: Whole(3),
            feature_match_score: Share(0.5),
            duplicate_title_score: Share(0.85),
            broad_ticket_areas: Whole(5),
            tidy_flag_ratio: Share(0.5),
            duplicate_report_limit: IgnoredAny,
        }
    }
}

pub(super) const DRAFT_PATH: &str = "start/lanes.draft.yaml";

/// This section says how tickets are divided into lanes.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Divide {
    /// This engine is asked about tickets that name no paths. Write `none`, `auto` or an engine's name.
    pub(super) advisor: Field<String>,
    /// The draft of the lanes is written here, relative to the policy folder.
    pub(super) draft_path: Field<String>,
    /// A ticket lists its paths under one of these headings.
    pub(super) path_headings: List,
    /// A ticket names its lane under one of these headings.
    pub(super) lane_headings: List,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    advisor_command: IgnoredAny,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    lane_file: IgnoredAny,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    feature_containers: IgnoredAny,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    containers: IgnoredAny,
    /// This key of Lanekeeper's has no effect.
    #[schemars(with = "serde_json::Value")]
    generic_dirs: IgnoredAny,
    /// These whole numbers of Lanekeeper's have no effect.
    #[schemars(with = "serde_json::Value")]
    pub(super) thresholds: MapOr<Named<Field<Whole<0>>>, Field<IgnoredAny>>,
}

impl Default for Divide {
    fn default() -> Self {
        Self {
            advisor: Field::of("none"),
            draft_path: Field::of(DRAFT_PATH),
            path_headings: List::of(&[
                "allowed file paths",
                "target modules",
                "target files",
                "paths",
                "files",
            ]),
            lane_headings: List::of(&["lane"]),
            advisor_command: IgnoredAny,
            lane_file: IgnoredAny,
            feature_containers: IgnoredAny,
            containers: IgnoredAny,
            generic_dirs: IgnoredAny,
            thresholds: MapOr::default(),
        }
    }
}

pub(super) type Count = Whole<1, 100_000>;

/// A number from 0 to 1.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "f64", extend("minimum" = 0, "maximum" = 1))]
pub(super) struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let share = text.parse().ok().filter(|number| (0.0..=1.0).contains(number));
        share.map(Self).ok_or("write a number from 0 to 1")
    }
}

/// A name that is safe on `gh`'s command line, and in the path of a request.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct GitHubName(pub String);

impl TryFrom<String> for GitHubName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@');
        if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c)) {
            return Err("write a name on GitHub: OWNER, or OWNER/NAME for a repository");
        }
        Ok(Self(name))
    }
}

/// A path that stays inside the repository.
pub(super) struct InsidePath(pub String);

impl FromStr for InsidePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = text.trim_start_matches("./").trim_end_matches('/');
        let leads_out = |part: &str| ["", "..", ".git"].contains(&part.to_lowercase().as_str());
        if path.split(['/', '\\']).any(leads_out) {
            return Err("give a path inside the repository, with no `..`".to_owned());
        }
        Ok(Self(path.to_owned()))
    }
}
