//! A proposed lane file, and its text.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::policy::lanes::{LANE_FILE, Layout, Mode, Policy, Sources};

const HEADER: &str = "\
# Who may change what. One task holds a lane at a time, and work that leaves its lane does not land.
# A shared zone wins over any lane, and a more specific pattern over a wider one.
# Edit it freely: `lanelog lanes lint` says how well it fits your history.
version: 1
";
/// The prefix of each line of a suggestion, which tells such a line from a person's own comment.
const SWITCHED_OFF: &str = "#? ";
const CARRIED: &str = "# Comments from the file that this one replaced:";

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub lanes: Vec<DraftLane>,
    pub zones: Vec<DraftZone>,
    /// The folders to which any lane may add a file.
    pub anyone_may_add: Vec<String>,
    /// Lanes that a person has yet to switch on.
    pub suggestions: Vec<DraftLane>,
}

#[derive(Clone, Debug, Default)]
pub struct DraftLane {
    pub name: String,
    pub description: String,
    pub role: Option<&'static str>,
    pub codeowners: Vec<String>,
    pub allow: Vec<String>,
    pub claims_unowned: bool,
}

#[derive(Clone, Debug)]
pub struct DraftZone {
    pub name: String,
    pub note: &'static str,
    pub mode: Mode,
    pub paths: Vec<String>,
}

/// Writes text as a YAML scalar, which is quoted unless YAML would read it back as the same text.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || "._".contains(c))
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " ._-/,%()[]+@$*".contains(c))
        && !text.eq_ignore_ascii_case("null");
    if is_plain {
        text.to_owned()
    } else {
        serde_json::Value::from(text.replace(char::is_control, " ")).to_string()
    }
}

/// Writes a YAML key with its items: nothing for none, a scalar for one, and a list for several.
pub fn list(indent: &str, key: &str, items: &[String]) -> String {
    match items {
        [] => String::new(),
        [one] => format!("{indent}{key}: {}\n", scalar(one)),
        several => {
            let mut yaml = format!("{indent}{key}:\n");
            for item in several {
                yaml += &format!("{indent}  - {}\n", scalar(item));
            }
            yaml
        }
    }
}

impl DraftLane {
    fn yaml(&self) -> String {
        let mut yaml = format!("  {}:\n", scalar(&self.name));
        yaml += &format!("    description: {}\n", scalar(&self.description));
        if let Some(role) = self.role {
            yaml += &format!("    owner: {}\n", scalar(role));
        }
        yaml += &list("    ", "codeowners", &self.codeowners);
        let mut allow = self.allow.clone();
        if self.claims_unowned {
            yaml += "    claims: unowned\n";
            // With `*`, the files at the root count as claimed, and not as left over.
            allow.insert(0, "*".to_owned());
        }
        yaml + &list("    ", "allow", &allow)
    }
}

impl DraftZone {
    fn yaml(&self) -> String {
        let mode = match self.mode {
            Mode::Escalate => "",
            Mode::AppendOnly => "    mode: append_only\n",
            Mode::Open => "    mode: open\n",
        };
        let paths = list("    ", "paths", &self.paths);
        format!("  {}:\n    description: {}\n{mode}{paths}", scalar(&self.name), scalar(self.note))
    }
}

impl Draft {
    /// Returns a lane for each usual layer, for a repository that has nothing to learn from yet.
    pub fn generic() -> Self {
        let lane = |name: &str, description: &str, allow: &str| DraftLane {
            name: name.to_owned(),
            description: description.to_owned(),
            allow: allow.split_whitespace().map(str::to_owned).collect(),
            claims_unowned: allow.is_empty(),
            ..DraftLane::default()
        };
        let lanes = vec![
            lane(
                "backend",
                "The server. Split it by feature once there are some.",
                "api/ backend/ server/ {apps,packages,src}/{api,backend,server}/",
            ),
            lane(
                "frontend",
                "What runs in the browser.",
                "client/ frontend/ web/ {apps,packages,src}/{client,frontend,web}/",
            ),
            lane("data", "The database.", "database/ db/ migrations/"),
            lane("platform", "Everything else.", ""),
        ];
        Self { lanes, ..Self::default() }
    }

    /// Loads the draft as a policy by itself.
    pub fn load(&self) -> Result<Policy> {
        Sources::new(&Layout::new(None)?, Default::default()).with(LANE_FILE, &self.yaml()).load()
    }

    pub fn yaml(&self) -> String {
        let mut lanes: Vec<String> = self.lanes.iter().map(DraftLane::yaml).collect();
        if !self.suggestions.is_empty() {
            lanes.push(format!(
                "{SWITCHED_OFF}# Guesses. To switch one on, take `{SWITCHED_OFF}` off its lines.\n"
            ));
        }
        for suggestion in &self.suggestions {
            lanes.push(
                suggestion.yaml().lines().map(|line| format!("{SWITCHED_OFF}{line}\n")).collect(),
            );
        }
        let mut yaml = format!("{HEADER}\nlanes:\n{}", lanes.join("\n"));
        if !self.zones.is_empty() {
            let zones: Vec<String> = self.zones.iter().map(DraftZone::yaml).collect();
            yaml += &format!("\nshared:\n{}", zones.join("\n"));
        }
        if !self.anyone_may_add.is_empty() {
            yaml += "\n# A task may add a test or a document here, whatever it is called.\n";
            yaml += &list("", "anyone_may_add", &self.anyone_may_add);
        }
        yaml
    }
}

/// Returns `new`, followed by each comment of `old` that it lacks, with the line that the comment was on.
pub fn with_comments_of(old: &str, new: &str) -> String {
    let mut present: BTreeSet<&str> = new.lines().map(str::trim).chain([CARRIED]).collect();
    let mut carried = String::new();
    for line in old.lines().map(str::trim) {
        let has_comment = line.starts_with('#') || line.contains(" #");
        let is_suggestion = line.starts_with(SWITCHED_OFF.trim());
        if has_comment && !is_suggestion && present.insert(line) {
            let prefix = if line.starts_with('#') { "" } else { "# " };
            carried += &format!("{prefix}{line}\n");
        }
    }
    if carried.is_empty() {
        new.to_owned()
    } else {
        format!("{}\n\n{CARRIED}\n{carried}", new.trim_end())
    }
}
