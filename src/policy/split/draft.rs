//! A proposed lane file, and its text.

use std::collections::BTreeSet;

use crate::policy::lanes::Mode;

const HEADER: &str = "\
# Who may change what. One task holds a lane at a time, and work that leaves its lane does not land.
# A shared zone wins over any lane, and a more specific pattern over a wider one.
# Edit it freely: `lanelog lanes lint` says how well it fits your history.
version: 1
";
/// It starts each line of a suggestion, which tells those from a person's own comments.
const SWITCHED_OFF: &str = "#? ";
const CARRIED: &str = "# Comments from the file that this one replaced:";

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub lanes: Vec<DraftLane>,
    pub zones: Vec<DraftZone>,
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
    pub steward: Option<String>,
    pub paths: Vec<String>,
}

/// Plain where YAML would read it back as the same text, and else quoted.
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

pub fn list(indent: &str, key: &str, items: &[String]) -> String {
    match items {
        [] => String::new(),
        [one] => format!("{indent}{key}: {}\n", scalar(one)),
        several => {
            format!("{indent}{key}:\n")
                + &several
                    .iter()
                    .map(|it| format!("{indent}  - {}\n", scalar(it)))
                    .collect::<String>()
        }
    }
}

impl DraftLane {
    fn yaml(&self) -> String {
        let (role, claims) = (
            Vec::from_iter(self.role.map(str::to_owned)),
            Vec::from_iter(self.claims_unowned.then(|| "unowned".to_owned())),
        );
        // With `*`, the files at the root count as claimed, and not as left over.
        let allow: Vec<String> = self
            .claims_unowned
            .then(|| "*".to_owned())
            .into_iter()
            .chain(self.allow.clone())
            .collect();
        let fields = [
            ("description", &vec![self.description.clone()]),
            ("owner", &role),
            ("codeowners", &self.codeowners),
            ("claims", &claims),
            ("allow", &allow),
        ];
        format!(
            "  {}:\n{}",
            scalar(&self.name),
            fields.map(|(key, items)| list("    ", key, items)).concat()
        )
    }
}

impl DraftZone {
    fn yaml(&self) -> String {
        let mode = match self.mode {
            Mode::Escalate => "",
            Mode::AppendOnly => "    mode: append_only\n",
            Mode::Open => "    mode: open\n",
        };
        let (steward, paths) =
            (list("    ", "steward", self.steward.as_slice()), list("    ", "paths", &self.paths));
        format!(
            "  {}:\n    description: {}\n{mode}{steward}{paths}",
            scalar(&self.name),
            scalar(self.note)
        )
    }
}

impl Draft {
    /// Lanes by layer, for a repository that has nothing to learn from yet.
    pub fn generic() -> Self {
        let lane = |(name, description, allow): (&str, &str, &str)| DraftLane {
            name: name.to_owned(),
            description: description.to_owned(),
            allow: allow.split_whitespace().map(str::to_owned).collect(),
            claims_unowned: allow.is_empty(),
            ..DraftLane::default()
        };
        let lanes = [
            (
                "backend",
                "The server. Split it by feature once there are some.",
                "api/ backend/ server/",
            ),
            ("frontend", "What runs in the browser.", "client/ frontend/ web/"),
            ("data", "The database.", "database/ db/ migrations/"),
            ("platform", "Everything else.", ""),
        ];
        Self { lanes: lanes.map(lane).into(), ..Self::default() }
    }

    pub fn yaml(&self) -> String {
        let off = |it: &DraftLane| {
            it.yaml().lines().map(|line| format!("{SWITCHED_OFF}{line}\n")).collect::<String>()
        };
        let mut lanes: Vec<String> = self.lanes.iter().map(DraftLane::yaml).collect();
        lanes.extend((!self.suggestions.is_empty()).then(|| {
            format!(
                "{SWITCHED_OFF}# Guesses. To switch one on, take `{SWITCHED_OFF}` off its lines.\n"
            )
        }));
        lanes.extend(self.suggestions.iter().map(off));
        let zones = self.zones.iter().map(DraftZone::yaml).collect::<Vec<_>>().join("\n");
        format!(
            "{HEADER}\nlanes:\n{}{}{zones}",
            lanes.join("\n"),
            if zones.is_empty() { "" } else { "\nshared:\n" }
        )
    }
}

/// `new`, and after it each comment of `old` that it lacks, with the line that the comment was on.
pub fn with_comments_of(old: &str, new: &str) -> String {
    let mut present: BTreeSet<&str> = new.lines().map(str::trim).chain([CARRIED]).collect();
    let is_own = |line: &&str| {
        (line.starts_with('#') || line.contains(" #")) && !line.starts_with(SWITCHED_OFF.trim())
    };
    let carried = old.lines().map(str::trim).filter(is_own).filter(|line| present.insert(line));
    let carried: String = carried
        .map(|line| format!("{}{line}\n", if line.starts_with('#') { "" } else { "# " }))
        .collect();
    if carried.is_empty() {
        new.to_owned()
    } else {
        format!("{}\n\n{CARRIED}\n{carried}", new.trim_end())
    }
}
