//! What earlier passes found, so that each finding is told once, and then every hour.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Noted {
    #[serde(flatten)]
    pub finding: Finding,
    pub first_seen: Timestamp,
    pub told_at: Timestamp,
    pub new: bool,
    pub reminder: bool,
    /// It was not seen this time, but nor could it be ruled out.
    pub stale: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub overloaded_passes: u32,
    findings: BTreeMap<String, Noted>,
    /// None where nothing is written: inside a job, or with no ledger yet.
    #[serde(skip)]
    turn: Option<Lock>,
}

impl Memory {
    pub fn load(caller: &Caller) -> Result<Self> {
        let may_write = !caller.inside_job() && caller.home.path().is_dir();
        let turn = may_write
            .then(|| Lock::acquire(&caller.home.lock("patrol")?, Duration::from_secs(60)))
            .transpose()?;
        let stored = fs::read(caller.home.path().join("patrol.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { turn, ..stored.unwrap_or_default() })
    }

    /// Returns all that stands now, and what has cleared.
    pub fn update(
        mut self,
        home: &Home,
        Survey { findings, unseen }: Survey,
    ) -> (Vec<Noted>, Vec<Finding>) {
        let (now, mut before) = (Timestamp::now(), std::mem::take(&mut self.findings));
        let note = |finding: Finding, earlier: Option<Noted>, stale| {
            let (first_seen, told_at) =
                earlier.as_ref().map_or((now, now), |it| (it.first_seen, it.told_at));
            let reminder = now.since(told_at) >= REMINDER || told_at > now;
            Noted {
                finding,
                first_seen,
                told_at: if reminder { now } else { told_at },
                new: earlier.is_none(),
                reminder,
                stale,
            }
        };
        for finding in findings {
            self.findings
                .insert(finding.id(), note(finding.clone(), before.remove(&finding.id()), false));
        }
        let is_unseen =
            |noted: &Noted| unseen.as_ref().is_none_or(|kinds| kinds.contains(&noted.finding.kind));
        let (kept, gone): (Vec<_>, Vec<_>) = before.into_values().partition(is_unseen);
        self.findings.extend(
            kept.into_iter().map(|it| (it.finding.id(), note(it.finding.clone(), Some(it), true))),
        );
        let cleared: Vec<Finding> = gone.into_iter().map(|noted| noted.finding).collect();
        let unsaved = self.turn.as_ref().and_then(|_| self.save(home, &cleared).err());
        let unsaved = unsaved.map(|error| note(survey::failure("state", &error), None, false));
        (self.findings.into_values().chain(unsaved).collect(), cleared)
    }

    fn save(&self, home: &Home, cleared: &[Finding]) -> Result<()> {
        let (home, at) = (home.path(), Timestamp::now());
        files::replace(&home.join("patrol.json"), to_json(self).as_bytes())?;
        let opened = self.findings.values().filter(|it| it.new).map(|it| ("opened", &it.finding));
        let line = |(change, it): (&str, &Finding)| {
            serde_json::json!({"at": at, "change": change, "id": it.id(), "detail": it.detail})
                .to_string()
        };
        let new: Vec<String> =
            opened.chain(cleared.iter().map(|it| ("cleared", it))).map(line).collect();
        if new.is_empty() {
            return Ok(());
        }
        let old = fs::read_to_string(home.join("patrol.jsonl")).unwrap_or_default();
        let all: Vec<&str> = old.lines().chain(new.iter().map(String::as_str)).collect();
        files::replace(
            &home.join("patrol.jsonl"),
            (all[all.len().saturating_sub(HISTORY_LINES)..].join("\n") + "\n").as_bytes(),
        )
    }
}
