//! From a plan file to a [`Plan`], or to all of its mistakes at once.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::{Graph, Plan, Planned};
use crate::error::{Code, Result};
use crate::events::{DeskId, EngineName, LaneName, Scope, SeatName, Slug, TaskOptions, Text};
use crate::limits;
use crate::policy::argv;
use crate::policy::brief::Brief;
use crate::policy::lanes::{Pattern, Policy};
use crate::policy::schema::Schema;
use crate::policy::spelling::nearest;
use crate::policy::yaml::{self, Entry, Mistakes, Node, Spot, Value};

/// What the names in a plan file refer to.
pub struct Surroundings<'a> {
    pub policy: &'a Policy,
    pub engines: &'a [EngineName],
    /// The engine that a model belongs to, if its name tells.
    pub engine_of: &'a dyn Fn(&str) -> Option<EngineName>,
    pub read_brief: &'a dyn Fn(&str) -> std::io::Result<Vec<u8>>,
}

pub fn load(name: &str, bytes: &[u8], around: &Surroundings) -> Result<Plan> {
    let mut mistakes = Mistakes { file: name.to_owned(), ..Mistakes::default() };
    let text = String::from_utf8_lossy(bytes);
    let plan = yaml::parse(bytes, &mut mistakes).map(|root| {
        Reader { around, lines: text.lines().collect(), mistakes: &mut mistakes, bytes: 0 }
            .plan(&root)
    });
    match (plan, mistakes.found.len()) {
        (Some(plan), 0) => Ok(plan),
        (_, count) => {
            let all: String = mistakes.found.iter().map(|it| format!("\n{it}")).collect();
            Err(Code::BadPlan
                .because(format!(
                    "the plan has {count} mistake{}:{all}",
                    if count == 1 { "" } else { "s" }
                ))
                .hint("nothing was started; `lanelog config schema plan` describes the file"))
        }
    }
}

struct Reader<'a> {
    around: &'a Surroundings<'a>,
    lines: Vec<&'a str>,
    mistakes: &'a mut Mistakes,
    /// Of the briefs so far.
    bytes: usize,
}

impl Reader<'_> {
    fn plan(&mut self, root: &Node) -> Plan {
        Schema::Plan.check_keys(root, self.mistakes);
        let (defaults, entries) = (root.get("defaults"), root.get("tasks").entries());
        [root, defaults]
            .into_iter()
            .chain(entries.iter().map(|it| &it.node))
            .for_each(|it| self.check_keys(it));
        if let Some(over) = entries.get(limits::PLAN_TASKS) {
            self.mistakes.add(over.spot, "the plan is over the limit of 2,000 tasks", "split it");
            return Plan::default();
        } else if entries.is_empty() && self.mistakes.found.is_empty() {
            let fix = "list them under `tasks:`, each as `NAME: {brief: What to do}`";
            self.mistakes.add(root.get("tasks").spot, "the plan has no tasks", fix);
        }
        let keys: BTreeSet<&str> = entries.iter().map(|it| it.key.as_str()).collect();
        let (spots, tasks): (Vec<Spot>, _) = entries
            .iter()
            .filter_map(|entry| {
                Some((entry.node.get("after").spot, self.task(entry, defaults, &keys)?))
            })
            .unzip();
        let plan = Plan { tasks };
        for cycle in Graph::of(&plan).cycles() {
            let keys: Vec<&str> = cycle.iter().map(|task| plan.tasks[*task].key.as_str()).collect();
            let what = format!("these wait for each other in a cycle: {}", keys.join(" -> "));
            self.mistakes.add(spots[cycle[0]], what, "take one out of an `after`");
        }
        plan
    }

    /// Says more than the schema can. A plan holds no commands since it may come from the repository, and so from a worker.
    fn check_keys(&mut self, node: &Node) {
        for Entry { key, spot, node } in node.entries() {
            let (what, fix) = match key.as_str() {
                "command" | "commands" | "gate" | "run" | "setup" => (
                    format!("unknown key `{key}`: a plan file holds no commands"),
                    "the gate is yours to set: lanelog config set land.gate COMMAND",
                ),
                "depends_on" | "depends" | "needs" | "requires" => {
                    (format!("unknown key `{key}`"), "write `after`")
                }
                "tasks" | "defaults" => continue,
                _ if node.is_null() => (
                    format!("`{key}` has no value"),
                    "give it one; or if it is part of a brief, put that in quotes",
                ),
                _ => continue,
            };
            self.mistakes.found.retain(|it| it.spot != *spot);
            self.mistakes.add(*spot, what, fix);
        }
    }

    /// As in `brief: Fix issue #12`.
    fn is_cut_short(&self, text: &str, spot: Spot) -> bool {
        let line = self.lines.get(spot.line.saturating_sub(1)).copied().unwrap_or_default();
        let value: String = line.chars().skip(spot.column.saturating_sub(1)).collect();
        let comment = value.strip_prefix(text).and_then(|rest| rest.trim_start().strip_prefix('#'));
        comment.is_some_and(|it| it.starts_with(char::is_alphanumeric))
    }

    fn task(&mut self, entry: &Entry, defaults: &Node, keys: &BTreeSet<&str>) -> Option<Planned> {
        let own = &entry.node;
        let get = |key: &str| if own.get(key).is_null() { defaults.get(key) } else { own.get(key) };
        let (brief, scope, order) = (self.brief(entry), self.scope(&get), self.order(&get));
        let after = self.names(own.get("after"), "task", &Vec::from_iter(keys.iter().copied()));
        let key = match DeskId::try_from(entry.key.clone()) {
            Ok(_) => Err("it would pass for a desk's id".to_owned()),
            Err(_) => entry.key.parse::<Slug>(),
        };
        let refuse =
            |fix| self.mistakes.add(entry.spot, format!("`{}` cannot name a task", entry.key), fix);
        Some(Planned { key: key.map_err(refuse).ok()?, brief, after, scope, order })
    }

    fn brief(&mut self, Entry { key, spot, node }: &Entry) -> String {
        let (inline, file) = (node.get("brief"), node.get("brief_file"));
        let is_cut_short =
            matches!(&inline.value, Value::Text(text) if self.is_cut_short(text, inline.spot));
        let mut refuse = |spot, what: String, fix: &str| {
            self.mistakes.add(spot, what, fix);
            String::new()
        };
        let (spot, bytes) = match (&inline.value, &file.value) {
            _ if is_cut_short => {
                return refuse(
                    inline.spot,
                    "the brief ends at ` #`, which starts a comment".to_owned(),
                    "put it in quotes",
                );
            }
            (Value::Text(text), Value::Null) => (inline.spot, Ok(text.clone().into_bytes())),
            (Value::Null, Value::Text(_)) if self.bytes > limits::PLAN_BYTES => {
                return String::new();
            }
            (Value::Null, Value::Text(path)) => (file.spot, (self.around.read_brief)(path)),
            (Value::Null, Value::Null) => {
                return refuse(
                    *spot,
                    format!("`{key}` has no brief"),
                    "give it `brief` or `brief_file`",
                );
            }
            (Value::Text(_), Value::Text(_)) => {
                return refuse(
                    file.spot,
                    format!("`{key}` has two briefs"),
                    "keep `brief` or `brief_file`",
                );
            }
            _ => {
                return refuse(
                    *spot,
                    format!("the brief of `{key}` is not text"),
                    "put it in quotes, or after `|`",
                );
            }
        };
        match bytes.map(Brief::parse) {
            Ok(Ok(brief)) => {
                self.bytes += brief.as_str().len();
                match self.bytes > limits::PLAN_BYTES {
                    true => refuse(
                        Spot::START,
                        "the briefs are over the limit of 64 MiB".to_owned(),
                        "split the plan",
                    ),
                    false => brief.as_str().to_owned(),
                }
            }
            Ok(Err(error)) => {
                refuse(spot, error.to_string(), "say what to do, in at most 4 MiB of UTF-8")
            }
            Err(why) => refuse(spot, why.to_string(), "give its path from the plan's folder"),
        }
    }

    fn scope<'n>(&mut self, get: &dyn Fn(&str) -> &'n Node) -> Scope {
        let policy = self.around.policy;
        let lanes = policy.lanes.iter().map(|it| it.name.as_str()).chain([LaneName::POLICY]);
        let lanes: Vec<LaneName> = self.names(get("lane"), "lane", &Vec::from_iter(lanes));
        let allow: Vec<String> =
            Pattern::list(get("allow"), self.mistakes).iter().map(Pattern::to_string).collect();
        let seats = Vec::from_iter(policy.seats.keys().map(SeatName::as_str));
        let mut around = policy.lanes_around(&allow);
        if !lanes.is_empty() {
            for other in around.drain(..).filter(|it| !lanes.contains(it)) {
                let what = format!("this is in lane {other}, which the task does not have");
                self.mistakes.add(get("allow").spot, what, "add that lane; or write `lane: []`");
            }
        }
        Scope { lanes, allow, around, seat: self.name(get("seat"), "seat", &seats) }
    }

    fn order<'n>(&mut self, get: &dyn Fn(&str) -> &'n Node) -> TaskOptions {
        let engines = self.around.engines.iter().map(EngineName::as_str).chain([EngineName::AUTO]);
        let named = self.name::<EngineName>(get("engine"), "engine", &Vec::from_iter(engines));
        let (model, effort) = (self.word(get("model")), self.word(get("effort")));
        let implied = model.as_ref().and_then(|model| (self.around.engine_of)(model.as_str()));
        let forced = named.filter(|it| it.as_str() != EngineName::AUTO).or(implied);
        TaskOptions {
            engine: forced.or(EngineName::AUTO.parse().ok()),
            model,
            effort,
            timeout_s: self
                .number(get("timeout"), 1..=u32::MAX, "a number of seconds")
                .map(u64::from),
            fix: self.number(get("fix"), 0..=100, "a whole number from 0 to 100").unwrap_or(1),
            review: self.mistakes.flag(get("review")).unwrap_or(false),
            failover: true,
            wait_for_reset: true,
            ..TaskOptions::default()
        }
    }

    fn names<T: FromStr<Err = String> + PartialEq>(
        &mut self,
        node: &Node,
        what: &str,
        known: &[&str],
    ) -> Vec<T> {
        let mut names = Vec::new();
        for item in self.mistakes.items(node) {
            names.extend(self.name(item, what, known).filter(|it| !names.contains(it)));
        }
        names
    }

    fn name<T: FromStr<Err = String>>(
        &mut self,
        node: &Node,
        what: &str,
        known: &[&str],
    ) -> Option<T> {
        const LISTED: usize = 12;
        let typed = self.mistakes.text(node)?;
        if known.contains(&typed) {
            return typed.parse().ok();
        }
        let near = nearest(typed, known.iter().copied());
        let fix =
            match near.filter(|it| strsim::damerau_levenshtein(it, &typed.to_lowercase()) <= 2) {
                Some(near) => format!("write `{near}`"),
                None if typed.contains([',', ' ']) => "write several as [one, two]".to_owned(),
                None if (1..=LISTED).contains(&known.len()) => {
                    format!("there are {}", known.join(", "))
                }
                None => "name one that exists, or leave it out".to_owned(),
            };
        self.mistakes.add(node.spot, format!("there is no {what} `{typed}`"), fix);
        None
    }

    fn word(&mut self, node: &Node) -> Option<Text> {
        let text = self.mistakes.text(node)?;
        let refuse =
            |fix| self.mistakes.add(node.spot, format!("`{text}` cannot be used here"), fix);
        argv::word(text).map_err(refuse).ok().as_deref().map(Text::new)
    }

    fn number<T: FromStr + PartialOrd>(
        &mut self,
        node: &Node,
        range: RangeInclusive<T>,
        what: &str,
    ) -> Option<T> {
        let text = self.mistakes.text(node)?;
        let number = text.parse().ok().filter(|it| range.contains(it));
        if number.is_none() {
            let fix = format!("write {what}");
            self.mistakes.add(node.spot, format!("`{text}` cannot be used here"), fix);
        }
        number
    }
}
