//! The sections of a project's `config.yaml` that are about desks.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::names::{self, is_name};
use crate::events::PortName;
use crate::platform::git::Branch;
use crate::policy::yaml::{Mistakes, Node};

#[derive(Clone, Debug)]
pub struct Settings {
    pub max_agents: Option<NonZeroU32>,
    pub worktree_dir: Option<PathBuf>,
    pub branch_prefix: String,
    pub protected_branches: Vec<String>,
    pub ports: BTreeMap<PortName, RangeInclusive<u16>>,
    pub host: String,
    pub url_templates: BTreeMap<String, String>,
    pub database: Database,
    /// A program and its arguments.
    pub editor: (String, Vec<String>),
}

/// With the template of its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Database {
    PerDesk(String),
    /// Named, but never created or dropped.
    Shared(String),
    None,
}

impl Settings {
    pub fn read(root: &Node, mistakes: &mut Mistakes) -> Self {
        let (defaults, git) = (root.get("defaults"), root.get("git"));
        let (environment, editor) = (root.get("environment"), root.get("editor"));
        Self {
            max_agents: number(defaults.get("max_agents"), "a whole number, from 1", mistakes),
            worktree_dir: mistakes.text(defaults.get("worktree_dir")).map(PathBuf::from),
            branch_prefix: branch_prefix(git.get("branch_prefix"), mistakes),
            protected_branches: words(git.get("protected_branches"), mistakes),
            ports: ports(root.get("ports"), mistakes),
            host: mistakes.text(environment.get("host")).unwrap_or("127.0.0.1").to_owned(),
            url_templates: url_templates(environment.get("url_templates"), mistakes),
            database: database(root.get("database"), mistakes),
            editor: (
                mistakes.text(editor.get("command")).unwrap_or("code").to_owned(),
                words(editor.get("args"), mistakes),
            ),
        }
    }
}

fn words(node: &Node, mistakes: &mut Mistakes) -> Vec<String> {
    mistakes.items(node).iter().filter_map(|item| mistakes.text(item)).map(str::to_owned).collect()
}

fn number<T: std::str::FromStr>(node: &Node, wanted: &str, mistakes: &mut Mistakes) -> Option<T> {
    let text = mistakes.text(node)?;
    let wrong = |_| {
        mistakes.add(node.spot, format!("`{text}` cannot be used here"), format!("write {wanted}"))
    };
    text.parse().map_err(wrong).ok()
}

fn branch_prefix(node: &Node, mistakes: &mut Mistakes) -> String {
    let prefix = if node.is_null() { "lanelog/" } else { mistakes.text(node).unwrap_or_default() };
    let name = format!("{prefix}x");
    let is_odd =
        |part: &str| part.is_empty() || part.starts_with(['.', '-']) || part.ends_with(".lock");
    if name.split('/').any(is_odd) || Branch::try_from(name).is_err() {
        mistakes.add(
            node.spot,
            format!("no branch can start with `{prefix}`"),
            "write one such as agents/",
        );
    }
    prefix.to_owned()
}

/// An empty map means no ports at all.
fn ports(node: &Node, mistakes: &mut Mistakes) -> BTreeMap<PortName, RangeInclusive<u16>> {
    if node.is_null() {
        return [(PortName::backend(), 8001..=8099), (PortName::frontend(), 3001..=3099)].into();
    }
    let mut ranges = BTreeMap::new();
    for entry in node.entries() {
        let mut bound = |key, default| {
            let port = number::<std::num::NonZeroU16>(
                entry.node.get(key),
                "a port, from 1 to 65535",
                mistakes,
            );
            port.map_or(default, u16::from)
        };
        let start = bound("start", 8000);
        let range = start..=bound("end", start.saturating_add(999));
        let mut refuse = |what: &str, fix: String| {
            mistakes.add(entry.spot, format!("`{}` {what}", entry.key), fix)
        };
        match entry.key.to_lowercase().replace('-', "_").parse() {
            _ if range.is_empty() => {
                refuse("ends before it starts", "make `end` the higher port".into())
            }
            Ok(name) if ranges.contains_key(&name) => {
                refuse("is declared twice", "merge the two".into())
            }
            Ok(name) => drop(ranges.insert(name, range)),
            Err(fix) => refuse("cannot name a port", fix),
        }
    }
    ranges
}

fn url_templates(node: &Node, mistakes: &mut Mistakes) -> BTreeMap<String, String> {
    let mut templates = BTreeMap::new();
    for entry in node.entries() {
        if !is_name(&entry.key) {
            let what = format!("`{}` cannot name a variable", entry.key);
            mistakes.add(entry.spot, what, "use letters, digits and _, and start with a letter");
        }
        match mistakes.text(&entry.node) {
            Some(text) if text.contains('\0') => {
                mistakes.add(entry.node.spot, "no variable can hold a NUL", "remove it")
            }
            text => templates.extend(text.map(|text| (entry.key.clone(), text.to_owned()))),
        }
    }
    templates
}

fn database(node: &Node, mistakes: &mut Mistakes) -> Database {
    const LONGEST: usize = 63;
    type Strategy = fn(String) -> Database;
    let strategies: [(&str, Strategy); 3] = [
        ("per-agent", Database::PerDesk),
        ("shared", Database::Shared),
        ("none", |_| Database::None),
    ];
    let strategy = mistakes.choice(node.get("strategy"), &strategies).unwrap_or(Database::PerDesk);
    let (node, shared) =
        (node.get("name_template"), matches!(strategy(String::new()), Database::Shared(_)));
    let template = mistakes.text(node).unwrap_or(if shared { "app" } else { "app_${AGENT_ID}" });
    let name = |id: &str| {
        names::database_name(
            template,
            &[("AGENT_ID", id), ("AGENT_NAME", id), ("AGENT_LANE", ""), ("AGENT_SEAT", "")],
        )
    };
    let fault = match (name("agent-00001"), strategy(String::new())) {
        (None, _) => Some((
            "has a placeholder with no value",
            "use ${AGENT_ID}, ${AGENT_NAME}, ${AGENT_LANE} or ${AGENT_SEAT}",
        )),
        (Some(name), _) if name.len() > LONGEST => {
            Some(("makes names of over 63 characters", "shorten it"))
        }
        // Otherwise one desk's cleanup would drop everybody's.
        (one, Database::PerDesk(_)) if one == name("agent-00002") => {
            Some(("is the same for every desk", "put ${AGENT_ID} in it, or set `strategy: shared`"))
        }
        _ => None,
    };
    fault
        .into_iter()
        .for_each(|(what, fix)| mistakes.add(node.spot, format!("`{template}` {what}"), fix));
    strategy(template.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::yaml;

    fn read(text: &str) -> (Settings, Vec<String>) {
        let mut mistakes = Mistakes::default();
        let settings =
            Settings::read(&yaml::parse(text.as_bytes(), &mut mistakes).unwrap(), &mut mistakes);
        (settings, mistakes.found.into_iter().map(|mistake| mistake.what).collect())
    }

    #[test]
    fn ports_have_defaults_until_the_project_names_its_own() {
        assert_eq!(read("").0.ports[&PortName::backend()], 8001..=8099);
        assert!(read("ports: {}").0.ports.is_empty());
        let own = read("ports: {Story-Book: {start: 6006, end: 6010}}").0.ports;
        assert_eq!(Vec::from_iter(own), [("story_book".parse().unwrap(), 6006..=6010)]);
    }

    #[test]
    fn values_that_could_not_work_are_mistakes() {
        for (text, mistake) in [
            ("ports: {api: {start: 9, end: 8}}", "`api` ends before it starts"),
            ("ports: {api: {start: 70000}}", "`70000` cannot be used here"),
            ("ports: {'a b': {start: 1}}", "`a b` cannot name a port"),
            ("defaults: {max_agents: 0}", "`0` cannot be used here"),
            ("git: {branch_prefix: -x/}", "no branch can start with `-x/`"),
            ("environment: {url_templates: {'A;b': x}}", "`A;b` cannot name a variable"),
            ("database: {name_template: prod}", "`prod` is the same for every desk"),
            ("database: {name_template: 'a_${ID}'}", "`a_${ID}` has a placeholder with no value"),
        ] {
            assert_eq!(read(text).1, [mistake]);
        }
    }
}
