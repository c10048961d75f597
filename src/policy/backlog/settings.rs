//! The sections of a project's `config.yaml` that are about its backlog.

use crate::events::EngineName;
use crate::policy::yaml::{Mistakes, Node};

#[derive(Clone, Debug)]
pub struct Settings {
    pub tracker: Tracker,
    /// `OWNER/NAME`, if `gh` is not to find it from the remotes.
    pub repo: Option<String>,
    pub state: &'static str,
    pub limit: usize,
    pub spec_sources: Vec<String>,
    pub spec_sections: Vec<String>,
    /// A program and its first prompt, and the steps that follow. None if it is never to be offered.
    pub playbook: Option<(String, Vec<String>)>,
    pub thin_issue_count: usize,
    pub feature_match_score: f64,
    pub duplicate_title_score: f64,
    pub broad_ticket_areas: usize,
    pub tidy_flag_ratio: f64,
    pub advisor: Option<EngineName>,
    /// From the policy folder.
    pub draft_path: String,
    pub path_headings: Vec<String>,
    pub lane_headings: Vec<String>,
    pub board_title: String,
    pub board_owner: Option<String>,
    pub reads_board: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tracker {
    GitHub,
    /// Of Markdown files, from the root.
    Folder(String),
    None,
}

/// A path that stays inside the repository.
struct Inside(String);

impl std::str::FromStr for Inside {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = text.trim_start_matches("./").trim_end_matches('/');
        let stays = path
            .split(['/', '\\'])
            .all(|part| !["", "..", ".git"].contains(&part.to_lowercase().as_str()));
        stays
            .then(|| Self(path.to_owned()))
            .ok_or("give a path inside the repository, with no `..`".to_owned())
    }
}

fn inside(node: &Node, mistakes: &mut Mistakes) -> Option<String> {
    mistakes.parsed::<Inside>(node).map(|it| it.0)
}

fn texts(
    node: &Node,
    usual: &[&str],
    mistakes: &mut Mistakes,
    read: fn(&Node, &mut Mistakes) -> Option<String>,
) -> Vec<String> {
    if node.is_null() {
        return usual.iter().map(ToString::to_string).collect();
    }
    mistakes.items(node).iter().filter_map(|item| read(item, mistakes)).collect()
}

fn text(node: &Node, mistakes: &mut Mistakes) -> Option<String> {
    mistakes.text(node).map(str::to_owned)
}

fn number<T: std::str::FromStr + PartialOrd>(
    node: &Node,
    range: std::ops::RangeInclusive<T>,
    what: &str,
    mistakes: &mut Mistakes,
) -> Option<T> {
    let number = mistakes.text(node)?.parse().ok().filter(|it| range.contains(it));
    number.is_none().then(|| {
        mistakes.add(node.spot, "that is out of range, or no number", format!("write {what}"))
    });
    number
}

/// It goes on `gh`'s command line, and into the path of a request.
fn handle(node: &Node, mistakes: &mut Mistakes) -> Option<String> {
    let name = text(node, mistakes)?;
    let fits = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c));
    (!fits).then(|| {
        mistakes.add(
            node.spot,
            format!("`{name}` is no name on GitHub"),
            "write OWNER, or OWNER/NAME for a repository",
        )
    });
    Some(name)
}

impl Settings {
    pub fn read(root: &Node, mistakes: &mut Mistakes) -> Self {
        let (intake, divide, board) = (root.get("intake"), root.get("divide"), root.get("board"));
        let (github, playbook, limits) =
            (intake.get("github"), intake.get("playbook"), intake.get("thresholds"));
        let count = |node, mistakes: &mut Mistakes| {
            number(node, 1..=100_000, "a whole number from 1 to 100000", mistakes)
        };
        let share = |key, mistakes: &mut Mistakes| {
            number(limits.get(key), 0.0..=1.0, "a number from 0 to 1", mistakes)
        };
        let steps = texts(playbook.get("steps"), &["/vision", "/scope", "/plan"], mistakes, text);
        let planner = text(playbook.get("command"), mistakes).unwrap_or("claude".to_owned());
        Self {
            tracker: tracker(intake, mistakes),
            repo: handle(github.get("repo"), mistakes),
            state: mistakes
                .choice(github.get("state"), &["open", "closed", "all"].map(|it| (it, it)))
                .unwrap_or("open"),
            limit: count(github.get("limit"), mistakes).unwrap_or(2000),
            spec_sources: texts(
                intake.get("spec_sources"),
                &["PRODUCT.md", "docs/PRODUCT.md", "README.md"],
                mistakes,
                inside,
            ),
            spec_sections: texts(
                intake.get("spec_sections"),
                &["Scope", "Plan", "Features"],
                mistakes,
                text,
            ),
            playbook: mistakes
                .flag(playbook.get("auto"))
                .unwrap_or(true)
                .then_some((planner, steps)),
            thin_issue_count: count(limits.get("thin_issue_count"), mistakes).unwrap_or(3),
            feature_match_score: share("feature_match_score", mistakes).unwrap_or(0.5),
            duplicate_title_score: share("duplicate_title_score", mistakes).unwrap_or(0.85),
            broad_ticket_areas: count(limits.get("broad_ticket_areas"), mistakes).unwrap_or(5),
            tidy_flag_ratio: share("tidy_flag_ratio", mistakes).unwrap_or(0.5),
            advisor: match mistakes.text(divide.get("advisor")) {
                None | Some("none") => None,
                Some("claude-code") => Some(EngineName::claude()),
                Some(_) => mistakes.parsed(divide.get("advisor")),
            },
            draft_path: inside(divide.get("draft_path"), mistakes)
                .unwrap_or("start/lanes.draft.yaml".to_owned()),
            path_headings: texts(
                divide.get("path_headings"),
                &["allowed file paths", "target modules", "target files", "paths", "files"],
                mistakes,
                text,
            ),
            lane_headings: texts(divide.get("lane_headings"), &["lane"], mistakes, text),
            board_title: text(board.get("title"), mistakes).unwrap_or("Delivery board".to_owned()),
            board_owner: handle(board.get("owner"), mistakes),
            reads_board: mistakes.flag(board.get("read")).unwrap_or(false),
        }
    }
}

fn tracker(intake: &Node, mistakes: &mut Mistakes) -> Tracker {
    let folder = inside(intake.get("folder"), mistakes);
    match (
        mistakes.choice(intake.get("tracker"), &["github", "folder", "none"].map(|it| (it, it))),
        folder,
    ) {
        (Some("none"), _) => Tracker::None,
        (Some("github"), _) | (None, None) => Tracker::GitHub,
        (_, folder) => Tracker::Folder(folder.unwrap_or("tickets".to_owned())),
    }
}
