//! What earlier passes found, so that each finding is told once, and then every hour.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Finding;
use super::survey::{self, Survey};
use crate::error::Result;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::lock::Lock;
use crate::runtime::home::to_json;
use crate::runtime::{Caller, Home};

const REMINDER: Duration = Duration::from_secs(3600);
const HISTORY_LINES: usize = 2_000;

/// A finding, with how long patrol has known of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Noted {
    #[serde(flatten)]
    pub finding: Finding,
    pub first_seen: Timestamp,
    pub told_at: Timestamp,
    pub new: bool,
    pub reminder: bool,
    /// Whether this pass could neither see the finding nor rule it out.
    pub stale: bool,
}

impl Noted {
    fn new(finding: Finding, earlier: Option<&Noted>, now: Timestamp) -> Self {
        let told_at = earlier.map_or(now, |earlier| earlier.told_at);
        let reminder = now.since(told_at) >= REMINDER || told_at > now;
        Self {
            finding,
            first_seen: earlier.map_or(now, |earlier| earlier.first_seen),
            told_at: if reminder { now } else { told_at },
            new: earlier.is_none(),
            reminder,
            stale: false,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub overloaded_passes: u32,
    findings: BTreeMap<String, Noted>,
    /// Keeps two passes apart. Without the lock nothing is saved, as inside a job or with no home.
    #[serde(skip)]
    lock: Option<Lock>,
}

impl Memory {
    pub fn load(caller: &Caller) -> Result<Self> {
        let mut lock = None;
        if !caller.inside_job() && caller.home.path().is_dir() {
            lock = Some(Lock::acquire(&caller.home.lock("patrol")?, Duration::from_secs(60))?);
        }
        let stored = fs::read(caller.home.path().join("patrol.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { lock, ..stored.unwrap_or_default() })
    }

    /// Takes in a survey. Returns the findings that stand now, and those that have cleared.
    pub fn update(mut self, home: &Home, survey: Survey) -> (Vec<Noted>, Vec<Finding>) {
        let now = Timestamp::now();
        let mut before = std::mem::take(&mut self.findings);
        for finding in survey.findings {
            let earlier = before.remove(&finding.id());
            self.findings.insert(finding.id(), Noted::new(finding, earlier.as_ref(), now));
        }
        let mut cleared = Vec::new();
        for (id, earlier) in before {
            if survey.unseen.as_ref().is_none_or(|kinds| kinds.contains(&earlier.finding.kind)) {
                let noted = Noted::new(earlier.finding.clone(), Some(&earlier), now);
                self.findings.insert(id, Noted { stale: true, ..noted });
            } else {
                cleared.push(earlier.finding);
            }
        }
        let saved = if self.lock.is_some() { self.save(home, &cleared) } else { Ok(()) };
        let mut standing: Vec<Noted> = self.findings.into_values().collect();
        if let Err(error) = saved {
            standing.push(Noted::new(survey::failure("state", &error), None, now));
        }
        (standing, cleared)
    }

    /// Writes the memory, and adds what has opened or cleared to `patrol.jsonl`.
    fn save(&self, home: &Home, cleared: &[Finding]) -> Result<()> {
        files::replace(&home.path().join("patrol.json"), to_json(self).as_bytes())?;
        let at = Timestamp::now();
        let line = |change: &str, finding: &Finding| {
            json!({"at": at, "change": change, "id": finding.id(), "detail": finding.detail})
                .to_string()
        };
        let opened = self.findings.values().filter(|noted| noted.new);
        let mut changes: Vec<String> = opened.map(|noted| line("opened", &noted.finding)).collect();
        changes.extend(cleared.iter().map(|finding| line("cleared", finding)));
        if changes.is_empty() {
            return Ok(());
        }
        let path = home.path().join("patrol.jsonl");
        let old = fs::read_to_string(&path).unwrap_or_default();
        let all: Vec<&str> = old.lines().chain(changes.iter().map(String::as_str)).collect();
        let latest = &all[all.len().saturating_sub(HISTORY_LINES)..];
        files::replace(&path, (latest.join("\n") + "\n").as_bytes())
    }
}
