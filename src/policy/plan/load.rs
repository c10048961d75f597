//! Turns a plan file into a [`Plan`], or into all of its mistakes at once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::file::{self, DEFAULT_FIXES, Defaults, Outline, TaskEntry, Written};
use super::{Graph, Plan, Planned, checklist, names};
use crate::error::{Code, Error, Result};
use crate::events::{EngineName, LaneName, Scope, SeatName, Slug, TaskOptions, Text};
use crate::limits;
use crate::policy::brief::Brief;
use crate::policy::lanes::{Pattern, Policy};
use crate::policy::yaml::{Field, List, Mistakes, Spot, Verbatim};
use crate::policy::{argv, spelling};

/// What the names in a plan file refer to.
pub struct Surroundings<'a> {
    pub policy: &'a Policy,
    pub engines: &'a [EngineName],
    /// The engine of each task for which the file names none.
    pub usual_engine: Option<&'a EngineName>,
    /// Returns the engine that a model belongs to, if the model's name tells.
    pub engine_of: &'a dyn Fn(&str) -> Option<EngineName>,
    /// Returns the contents of a `brief_file`.
    pub read_brief: &'a dyn Fn(&str) -> std::io::Result<Vec<u8>>,
    /// Returns the repository that a `repo` names, or None if that is the plan's own.
    pub find_repo: &'a dyn Fn(&str) -> Result<Option<OtherRepo>>,
    /// The plan as it was last run.
    pub earlier: &'a Plan,
    /// Returns whether a new task cannot have this name.
    pub is_taken: &'a dyn Fn(&Slug) -> bool,
}

#[derive(Clone)]
pub struct OtherRepo {
    pub root: PathBuf,
    pub policy: Rc<Policy>,
}

/// Whether a plan of this name is a Markdown checklist. Any other is YAML.
pub fn is_checklist(file: &Path) -> bool {
    file.extension()
        .is_some_and(|it| ["md", "markdown"].iter().any(|md| it.eq_ignore_ascii_case(md)))
}

pub fn load(file_name: &str, bytes: &[u8], surroundings: &Surroundings) -> Result<Plan> {
    let mut mistakes = Mistakes { file: file_name.to_owned(), ..Mistakes::default() };
    let (outline, yaml) = if is_checklist(Path::new(file_name)) {
        (checklist::read(bytes, &mut mistakes), "".into())
    } else {
        (file::read(bytes, &mut mistakes), String::from_utf8_lossy(bytes))
    };
    let plan = check(&outline.unwrap_or_default(), &yaml, surroundings, &mut mistakes);
    if mistakes.found.is_empty() { Ok(plan) } else { Err(refusal(&mistakes)) }
}

pub(super) fn refusal(mistakes: &Mistakes) -> Error {
    let count = match mistakes.found.len() {
        1 => "1 mistake".to_owned(),
        count => format!("{count} mistakes"),
    };
    Code::BadPlan
        .because(format!("the plan has {count}:{}", mistakes.list()))
        .hint("nothing was started; `lanelog plan run --help` shows how to write a plan")
}

/// Returns a plan with a task for each of the outline's, in the same order. `yaml` is the outline's source.
pub(super) fn check(
    outline: &Outline,
    yaml: &str,
    surroundings: &Surroundings,
    mistakes: &mut Mistakes,
) -> Plan {
    if let Some(first_extra) = outline.tasks.get(limits::PLAN_TASKS) {
        mistakes.add(first_extra.spot, "the plan is over the limit of 2,000 tasks", "split it");
        return Plan::default();
    }
    let mut loader = Loader {
        surroundings,
        defaults: &outline.defaults,
        lines: yaml.lines().collect(),
        mistakes,
        brief_bytes: 0,
        repos: BTreeMap::new(),
    };
    loader.plan(outline)
}

struct Loader<'a> {
    surroundings: &'a Surroundings<'a>,
    defaults: &'a Defaults,
    lines: Vec<&'a str>,
    mistakes: &'a mut Mistakes,
    /// The briefs that have been read so far have this many bytes together.
    brief_bytes: usize,
    /// What each `repo` that has been met so far stands for.
    repos: BTreeMap<String, Result<Option<OtherRepo>>>,
}

impl Loader<'_> {
    fn plan(&mut self, Outline { tasks, ticked, .. }: &Outline) -> Plan {
        let briefs: Vec<String> =
            tasks.iter().map(|task| self.whole_brief(task).unwrap_or_default()).collect();
        let given = self.given_names(tasks);
        let Surroundings { earlier, is_taken, .. } = self.surroundings;
        let keys = names::fill_in(given, &briefs, ticked, earlier, is_taken);
        let mut plan = Plan {
            tasks: Vec::new(),
            ticked: ticked.iter().map(|item| names::first_line(&item.brief).to_owned()).collect(),
            default_place: self.default_place(),
        };
        for (index, task) in tasks.iter().enumerate() {
            let (repo, scope) = self.place(&task.entry).unwrap_or_default();
            let mut after = self.dependencies(&task.entry.after, &keys, &briefs, &plan.ticked);
            if !task.entry.after.is_written {
                after.extend(task.follows.iter().map(|before| keys[*before].clone()));
            }
            plan.tasks.push(Planned {
                key: keys[index].clone(),
                brief: briefs[index].clone(),
                after,
                scope,
                order: self.options(&task.entry),
                repo,
                is_follow_up: false,
            });
        }
        for cycle in Graph::of(&plan).cycles() {
            let names: Vec<&str> = cycle.iter().map(|task| keys[*task].as_str()).collect();
            let what = format!("these wait for each other in a cycle: {}", names.join(" -> "));
            let spot = tasks[cycle[0]].entry.after.spot;
            self.mistakes.add(spot, what, "take one out of an `after`");
        }
        plan
    }

    /// Returns the name that each task was given, if it has one that can be used.
    fn given_names(&mut self, tasks: &[Written]) -> Vec<Option<Slug>> {
        let mut first_lines = BTreeMap::new();
        let mut given = Vec::new();
        for Written { entry: TaskEntry { name, .. }, .. } in tasks {
            let Some(text) = name.text(self.mistakes) else {
                given.push(None);
                continue;
            };
            given.push(match (names::parse(text), first_lines.insert(text, name.spot.line)) {
                (Ok(key), None) => Some(key),
                (Ok(_), Some(line)) => {
                    let what = format!("the task on line {line} is named `{text}` too");
                    self.refuse(name.spot, what, "rename one")
                }
                (Err(fix), _) => {
                    self.mistakes.add(name.spot, format!("`{text}` cannot name a task"), fix);
                    Some(Slug::from_sentence(text))
                }
            });
        }
        given
    }

    /// Reads the tasks that one comes after. Each is given by its name, or by the first line of its brief. One that
    /// is `ticked` need not be waited for.
    fn dependencies(
        &mut self,
        list: &List,
        keys: &[Slug],
        briefs: &[String],
        ticked: &[String],
    ) -> Vec<Slug> {
        let mut after = Vec::new();
        for item in list.items(self.mistakes) {
            let Some(typed) = item.text(self.mistakes) else { continue };
            let mut titled = keys
                .iter()
                .zip(briefs)
                .filter(|(_, it)| names::first_line(it).nfc().eq(typed.nfc()));
            let key = match keys.iter().find(|key| key.as_str() == typed) {
                Some(key) => Some(key.clone()),
                None => match (titled.next(), titled.next()) {
                    (Some((only, _)), None) => Some(only.clone()),
                    (None, _) if ticked.iter().any(|title| is_meant(title, typed)) => None,
                    _ => self.unknown(item, "task", keys.iter().map(Slug::as_str).collect()),
                },
            };
            if let Some(key) = key.filter(|key| !after.contains(key)) {
                after.push(key);
            }
        }
        after
    }

    fn refuse<T>(&mut self, spot: Spot, what: impl std::fmt::Display, fix: &str) -> Option<T> {
        self.mistakes.add(spot, what, fix);
        None
    }

    /// Returns the task's brief, followed by what counts as done.
    fn whole_brief(&mut self, task: &Written) -> Option<String> {
        let done = task.entry.done.texts(self.mistakes);
        let brief = self.brief(task)?;
        if done.is_empty() {
            return Some(brief);
        }
        Some(format!("{}\n\n## Done when\n\n- {}\n", brief.trim_end(), done.join("\n- ")))
    }

    fn brief(&mut self, task: &Written) -> Option<String> {
        let TaskEntry { name, brief: inline, brief_file: file, .. } = &task.entry;
        let name = name.peek().map_or("this task".to_owned(), |name| format!("`{name}`"));
        if inline.is_written && file.is_written {
            let what = format!("{name} has two briefs");
            return self.refuse(file.spot, what, "keep `brief` or `brief_file`");
        }
        if inline.is_written {
            return self.inline_brief(inline);
        }
        if file.is_blank() {
            let what = format!("{name} has no brief");
            return self.refuse(task.spot, what, "give it `brief` or `brief_file`");
        }
        let path = file.text(self.mistakes)?;
        if self.brief_bytes > limits::PLAN_BYTES {
            return None;
        }
        match (self.surroundings.read_brief)(path) {
            Ok(bytes) => self.checked_brief(bytes, file.spot),
            Err(why) => self.refuse(file.spot, why, "give its path from the plan's folder"),
        }
    }

    fn inline_brief(&mut self, field: &Field<Verbatim>) -> Option<String> {
        let text = if field.is_blank() { "" } else { &field.get(self.mistakes)?.0 };
        if self.is_cut_short(text, field.spot) {
            let what = "the brief ends at ` #`, which starts a comment";
            return self.refuse(field.spot, what, "put it in quotes");
        }
        self.checked_brief(text.into(), field.spot)
    }

    /// Returns whether a comment that was meant as text follows, as in `brief: Fix issue #12`.
    fn is_cut_short(&self, text: &str, spot: Spot) -> bool {
        let line = self.lines.get(spot.line.saturating_sub(1)).copied().unwrap_or_default();
        let value: String = line.chars().skip(spot.column.saturating_sub(1)).collect();
        let comment = value.strip_prefix(text).and_then(|rest| rest.trim_start().strip_prefix('#'));
        comment.is_some_and(|comment| comment.starts_with(char::is_alphanumeric))
    }

    fn checked_brief(&mut self, bytes: Vec<u8>, spot: Spot) -> Option<String> {
        let brief = match Brief::parse(bytes) {
            Ok(brief) => brief.as_str().to_owned(),
            Err(why) => return self.refuse(spot, why, "say what to do, in at most 4 MiB of UTF-8"),
        };
        self.brief_bytes += brief.len();
        if self.brief_bytes > limits::PLAN_BYTES {
            let what = "the briefs are over the limit of 64 MiB";
            return self.refuse(Spot::START, what, "split the plan");
        }
        Some(brief)
    }

    fn default_place(&mut self) -> Option<(Option<PathBuf>, Scope)> {
        // A mistake in a default does no harm if every task overrides it.
        let found = std::mem::take(&mut self.mistakes.found);
        let place = self.place(&TaskEntry::default());
        self.mistakes.found = found;
        place.filter(|(_, scope)| scope.claims_anything())
    }

    /// Returns the task's repository, unless that is the plan's own, and its boundary there.
    fn place(&mut self, task: &TaskEntry) -> Option<(Option<PathBuf>, Scope)> {
        let own_policy = self.surroundings.policy;
        let field = task.repo.or(&self.defaults.repo);
        let Some(typed) = field.text(self.mistakes) else {
            return Some((None, self.scope(task, own_policy)));
        };
        let find = self.surroundings.find_repo;
        match self.repos.entry(typed.to_owned()).or_insert_with(|| find(typed)).clone() {
            Ok(Some(other)) => Some((Some(other.root), self.scope(task, &other.policy))),
            Ok(None) => Some((None, self.scope(task, own_policy))),
            Err(error) => {
                let fix = error.hint.clone().unwrap_or("mend that first".to_owned());
                self.refuse(field.spot, format!("{typed}: {error}"), &fix)
            }
        }
    }

    fn scope(&mut self, task: &TaskEntry, policy: &Policy) -> Scope {
        let defaults = self.defaults;
        let declared = policy.lanes.iter().map(|lane| lane.name.as_str());
        let lane_names: Vec<&str> = declared.chain([LaneName::POLICY]).collect();
        let lanes: Vec<LaneName> =
            self.known_names(task.lane.or(&defaults.lane), "lane", &lane_names);

        let patterns = task.allow.or(&defaults.allow);
        let allow: Vec<String> =
            Pattern::list(patterns, self.mistakes).iter().map(Pattern::to_string).collect();
        let mut around = policy.lanes_around(&allow);
        if !lanes.is_empty() {
            for other in around.drain(..).filter(|lane| !lanes.contains(lane)) {
                let what = format!("this is in lane {other}, which the task does not have");
                self.mistakes.add(patterns.spot, what, "add that lane; or write `lane: []`");
            }
        }

        let seat_names: Vec<&str> = policy.seats.keys().map(SeatName::as_str).collect();
        let seat = self.known_name(task.seat.or(&defaults.seat), "seat", &seat_names);
        Scope { lanes, allow, around, seat }
    }

    fn options(&mut self, task: &TaskEntry) -> TaskOptions {
        let defaults = self.defaults;
        let engines = self.surroundings.engines.iter().map(EngineName::as_str);
        let engine_names: Vec<&str> = engines.chain([EngineName::AUTO]).collect();
        let named: Option<EngineName> =
            self.known_name(task.engine.or(&defaults.engine), "engine", &engine_names);
        let model = self.one_word(task.model.or(&defaults.model));
        let of_model =
            model.as_ref().and_then(|model| (self.surroundings.engine_of)(model.as_str()));
        let usual = self.surroundings.usual_engine.filter(|_| of_model.is_none());
        let named = named.or(usual.cloned()).filter(|name| name.as_str() != EngineName::AUTO);
        let any_account = named.is_none() && of_model.is_some();
        let chosen = named.or(of_model);
        let timeout = task.timeout.or(&defaults.timeout).get(self.mistakes);
        TaskOptions {
            engine: chosen.or(EngineName::AUTO.parse().ok()),
            any_account,
            model,
            effort: self.one_word(task.effort.or(&defaults.effort)),
            timeout_s: timeout.map(|seconds| seconds.0.into()),
            fix: task
                .fix
                .or(&defaults.fix)
                .get(self.mistakes)
                .map_or(DEFAULT_FIXES, |fixes| fixes.0),
            review: task.review.or(&defaults.review).get(self.mistakes) == Some(&true),
            failover: true,
            wait_for_reset: true,
            ..TaskOptions::default()
        }
    }

    /// Reads a list of names that must all be in `known`, and drops any that is repeated.
    fn known_names<T: FromStr + PartialEq>(
        &mut self,
        list: &List,
        kind: &str,
        known: &[&str],
    ) -> Vec<T> {
        let mut names = Vec::new();
        for item in list.items(self.mistakes) {
            if let Some(name) = self.known_name(item, kind, known)
                && !names.contains(&name)
            {
                names.push(name);
            }
        }
        names
    }

    fn known_name<T: FromStr>(
        &mut self,
        field: &Field<String>,
        kind: &str,
        known: &[&str],
    ) -> Option<T> {
        let typed = field.text(self.mistakes)?;
        if known.contains(&typed) {
            return typed.parse().ok();
        }
        self.unknown(field, kind, known.to_vec())
    }

    /// Reports a name that is not among the `known` ones.
    fn unknown<T>(&mut self, field: &Field<String>, kind: &str, known: Vec<&str>) -> Option<T> {
        const MOST_LISTED: usize = 12;
        let typed = field.peek()?;
        // Comparing a name with all others is slow, and most of a long list of mistakes is not shown.
        let will_be_shown = self.mistakes.found.len() < limits::SHOWN_MISTAKES;
        let candidates = known.iter().copied().take_while(|_| will_be_shown);
        let fix = if let Some(meant) = spelling::likely_meant(typed, candidates) {
            format!("write `{meant}`")
        } else if typed.contains([',', ' ']) {
            "write several as [one, two]".to_owned()
        } else if (1..=MOST_LISTED).contains(&known.len()) {
            format!("there are {}", known.join(", "))
        } else {
            "name one that exists, or leave it out".to_owned()
        };
        self.refuse(field.spot, format!("there is no {kind} `{typed}`"), &fix)
    }

    /// Reads a value that goes on an engine's command line.
    fn one_word(&mut self, field: &Field<String>) -> Option<Text> {
        let text = field.text(self.mistakes)?;
        match argv::word(text) {
            Ok(word) => Some(Text::new(&word)),
            Err(fix) => self.refuse(field.spot, format!("`{text}` cannot be used here"), fix),
        }
    }
}

fn is_meant(title: &str, typed: &str) -> bool {
    title.nfc().eq(typed.nfc()) || Slug::from_sentence(title).as_str() == typed
}
