//! The sections of a project's `config.yaml` that are about desks, as they are written.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{names, settings};
use crate::events::PortName;
use crate::platform::git::Branch;
use crate::policy::yaml::{Entry, Field, List, Mistakes, Named, Whole};

/// This section says how many desks there may be, and where.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    /// At most this many desks are open at once.
    max_agents: Option<Whole<1>>,
    /// Desks are made in this folder.
    pub worktree_dir: Option<PathBuf>,
}

impl Defaults {
    pub fn max_agents(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.max_agents?.0)
    }
}

/// This section is about the branches of desks.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Git {
    /// The name of each desk's branch starts with this text, which may be empty.
    branch_prefix: Field<String>,
    /// These branches are never deleted.
    pub protected_branches: List,
}

impl Default for Git {
    fn default() -> Self {
        Self { branch_prefix: Field::of("lanelog/"), protected_branches: List::default() }
    }
}

impl Git {
    pub fn branch_prefix(&self, mistakes: &mut Mistakes) -> String {
        let prefix = self.branch_prefix.text(mistakes).unwrap_or_default();
        let sample = format!("{prefix}x");
        let is_bad_part =
            |part: &str| part.is_empty() || part.starts_with(['.', '-']) || part.ends_with(".lock");
        if sample.split('/').any(is_bad_part) || Branch::try_from(sample).is_err() {
            let what = format!("no branch can start with `{prefix}`");
            mistakes.add(self.branch_prefix.spot, what, "write one such as agents/");
        }
        prefix.to_owned()
    }
}

const FIRST_PORT: u16 = 8000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PortRange {
    /// The range starts at this port.
    #[schemars(extend("default" = FIRST_PORT))]
    start: Field<Whole<1, 65_535>>,
    /// The range ends at this port. Without one, it holds 1,000 ports.
    end: Field<Whole<1, 65_535>>,
}

impl PortRange {
    fn range(&self, mistakes: &mut Mistakes) -> RangeInclusive<u16> {
        let as_port = |number: &Whole<1, 65_535>| u16::try_from(number.0).ok();
        let start = self.start.get(mistakes).and_then(as_port).unwrap_or(FIRST_PORT);
        let end = self.end.get(mistakes).and_then(as_port).unwrap_or(start.saturating_add(999));
        start..=end
    }
}

pub fn ports(
    written: &Named<PortRange>,
    mistakes: &mut Mistakes,
) -> BTreeMap<PortName, RangeInclusive<u16>> {
    if !written.is_written {
        return [(PortName::backend(), 8001..=8099), (PortName::frontend(), 3001..=3099)].into();
    }
    let mut ranges = BTreeMap::new();
    for Entry { name, spot, value } in &written.entries {
        let range = value.range(mistakes);
        if range.is_empty() {
            let fix = "make `end` the higher port";
            mistakes.add(*spot, format!("`{name}` ends before it starts"), fix);
            continue;
        }
        match name.to_lowercase().replace('-', "_").parse::<PortName>() {
            Ok(port) => {
                if ranges.insert(port, range).is_some() {
                    mistakes.add(*spot, format!("`{name}` is declared twice"), "merge the two");
                }
            }
            Err(fix) => mistakes.add(*spot, format!("`{name}` cannot name a port"), fix),
        }
    }
    ranges
}

/// This section is about the environment variables that each desk gets.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// A desk's URLs name this host.
    pub host: String,
    /// Each entry names a variable, and gives the template of its value.
    #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
    url_templates: Named<Field<String>>,
}

impl Default for Environment {
    fn default() -> Self {
        Self { host: "127.0.0.1".to_owned(), url_templates: Named::default() }
    }
}

impl Environment {
    pub fn url_templates(&self, mistakes: &mut Mistakes) -> BTreeMap<String, String> {
        let mut templates = BTreeMap::new();
        for Entry { name, spot, value } in &self.url_templates.entries {
            if !names::is_name(name) {
                let fix = "use letters, digits and _, and start with a letter";
                mistakes.add(*spot, format!("`{name}` cannot name a variable"), fix);
            }
            let Some(template) = value.text(mistakes) else { continue };
            if template.contains('\0') {
                mistakes.add(value.spot, "no variable can hold a NUL", "remove it");
            }
            templates.insert(name.clone(), template.to_owned());
        }
        templates
    }
}

/// This section says which database each desk gets.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    /// Each desk gets a database of its own (`per-agent`), all get one that is `shared`, or they get `none`.
    strategy: Strategy,
    /// The database is named by this template. The default is `app_${AGENT_ID}`, or `app` if it is shared.
    name_template: Field<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Strategy {
    #[default]
    PerAgent,
    Shared,
    None,
}

impl Database {
    pub fn settings(&self, mistakes: &mut Mistakes) -> settings::Database {
        let default = if self.strategy == Strategy::Shared { "app" } else { "app_${AGENT_ID}" };
        let template = self.name_template.text(mistakes).unwrap_or(default).to_owned();
        self.check_template(&template, mistakes);
        match self.strategy {
            Strategy::PerAgent => settings::Database::PerDesk(template),
            Strategy::Shared => settings::Database::Shared(template),
            Strategy::None => settings::Database::None,
        }
    }

    fn check_template(&self, template: &str, mistakes: &mut Mistakes) {
        const LONGEST_NAME: usize = 63;
        let name_for = |desk: &str| {
            let values =
                [("AGENT_ID", desk), ("AGENT_NAME", desk), ("AGENT_LANE", ""), ("AGENT_SEAT", "")];
            names::database_name(template, &values)
        };
        let mut refuse = |what: &str, fix: &str| {
            mistakes.add(self.name_template.spot, format!("`{template}` {what}"), fix);
        };
        let Some(name) = name_for("agent-00001") else {
            let fix = "use ${AGENT_ID}, ${AGENT_NAME}, ${AGENT_LANE} or ${AGENT_SEAT}";
            refuse("has a placeholder with no value", fix);
            return;
        };
        if name.len() > LONGEST_NAME {
            refuse("makes names of over 63 characters", "shorten it");
        } else if self.strategy == Strategy::PerAgent && Some(name) == name_for("agent-00002") {
            // One desk's cleanup would drop every desk's database.
            refuse(
                "is the same for every desk",
                "put ${AGENT_ID} in it, or set `strategy: shared`",
            );
        }
    }
}

/// This section says how a desk is opened in an editor.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Editor {
    /// This program opens a desk.
    pub command: String,
    /// These arguments come before the desk's path.
    pub args: List,
}

impl Default for Editor {
    fn default() -> Self {
        Self { command: "code".to_owned(), args: List::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::lanes::ProjectFile;
    use crate::policy::yaml;

    fn read(text: &str) -> (settings::Settings, Vec<String>) {
        let mut mistakes = Mistakes::default();
        let file: ProjectFile = yaml::read(text.as_bytes(), &mut mistakes).unwrap();
        let settings = file.desks(&mut mistakes);
        (settings, mistakes.found.into_iter().map(|mistake| mistake.message).collect())
    }

    #[test]
    fn ports_have_defaults_until_the_project_names_its_own() {
        assert_eq!(read("").0.ports[&PortName::backend()], 8001..=8099);
        assert!(read("ports: {}").0.ports.is_empty());
        let own = read("ports: {Story-Book: {start: 6006, end: 6010}}").0.ports;
        assert_eq!(Vec::from_iter(own), [("story_book".parse().unwrap(), 6006..=6010)]);
    }

    #[test]
    fn a_blank_value_takes_the_default_except_for_the_branch_prefix() {
        let settings = read("git: {branch_prefix: ''}\nenvironment: {host: ' '}").0;
        assert_eq!(settings.branch_prefix, "");
        assert_eq!(settings.host, "127.0.0.1");
        assert_eq!(read("git: {branch_prefix: }").0.branch_prefix, "lanelog/");
    }

    #[test]
    fn values_that_could_not_work_are_mistakes() {
        for (text, expected) in [
            ("ports: {api: {start: 9, end: 8}}", "`api` ends before it starts"),
            ("ports: {api: {start: 70000}}", "`70000` cannot be used here"),
            ("ports: {'a b': {start: 1}}", "`a b` cannot name a port"),
            ("defaults: {max_agents: 0}", "`0` cannot be used here"),
            ("git: {branch_prefix: -x/}", "no branch can start with `-x/`"),
            ("environment: {url_templates: {'A;b': x}}", "`A;b` cannot name a variable"),
            ("database: {name_template: prod}", "`prod` is the same for every desk"),
            ("database: {name_template: 'a_${ID}'}", "`a_${ID}` has a placeholder with no value"),
        ] {
            let mistakes = read(text).1;
            assert!(matches!(&mistakes[..], [only] if only.starts_with(expected)), "{mistakes:?}");
        }
    }
}
