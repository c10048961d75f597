//! `audit verify`: one pass over the ledger, in memory that does not grow with it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::evidence;
use crate::commands::invariants::{Auditor, Breach};
use crate::effects::anchors::{self, Anchor};
use crate::error::{Error, Result};
use crate::events::ledger::{Damage, Ledger, Position, Report};
use crate::events::{Digest, Event, Record};
use crate::platform::git::Oid;
use crate::projections::snapshot::Snapshot;
use crate::runtime::Home;

/// Of problems, and of notes.
const LISTED: usize = 20;

/// What there is to check beside a ledger that is at home.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub home: &'a Home,
    pub cwd: &'a Path,
    pub evidence: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub seq: u64,
    pub code: &'static str,
    pub message: String,
    pub file: Option<PathBuf>,
    pub line: Option<u64>,
    pub hint: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Checked {
    pub evidence: u64,
    pub snapshot: bool,
    pub landings: u64,
    pub anchors: usize,
    pub checkpoints: usize,
}

#[derive(Default)]
pub struct Audit {
    /// The last record of the unbroken chain.
    pub last: Option<Position>,
    /// The earliest ones.
    pub problems: Vec<Problem>,
    pub more_problems: u64,
    /// What a crash or a recovery has left. None of it is damage.
    pub notes: Vec<String>,
    pub checked: Checked,
    /// Those that the ledger has neither confirmed nor disowned. If the chain is broken, that is all of them.
    pub(super) adrift: Vec<Anchor>,
}

struct Pass<'a> {
    audit: Audit,
    auditor: Auditor,
    around: Option<Surroundings<'a>>,
    snapshot: Snapshot,
    disowned: HashSet<Digest>,
    /// The `seq` of the landing that ends at each commit. It is kept only where there are anchors to check.
    landed: BTreeMap<Oid, u64>,
}

/// `progress` hears of the `seq` that it has come to, now and then.
pub fn verify(
    ledger: &Ledger,
    around: Option<Surroundings>,
    checkpoints: &[Anchor],
    progress: &dyn Fn(u64),
) -> Result<Audit> {
    let snapshot = around.map(|it| Snapshot::load(&it.home.snapshot(), ledger)).unwrap_or_default();
    let mut pass = Pass {
        audit: Audit::default(),
        auditor: Auditor::default(),
        around,
        snapshot,
        disowned: HashSet::new(),
        landed: BTreeMap::new(),
    };
    let report = ledger.verify(&mut |record| {
        pass.record(record);
        if record.seq.is_multiple_of(4096) {
            progress(record.seq);
        }
    })?;
    let is_whole = report.damage.is_none();
    pass.chain(report);
    pass.anchors(ledger, is_whole)?;
    if is_whole {
        pass.checkpoints(ledger, checkpoints)?;
    }
    Ok(pass.audit)
}

impl Audit {
    fn object(&mut self, problem: Problem) {
        self.problems.insert(self.problems.partition_point(|it| it.seq <= problem.seq), problem);
        if self.problems.len() > LISTED {
            self.problems.pop();
            self.more_problems += 1;
        }
    }

    /// The latest are kept.
    fn note(&mut self, note: String) {
        self.notes.push(note);
        self.notes.drain(..self.notes.len().saturating_sub(LISTED));
    }
}

impl Problem {
    fn new(seq: u64, code: &'static str, what: &str, hint: &str) -> Self {
        Self {
            seq,
            code,
            message: format!("seq {seq}: {what}"),
            file: None,
            line: None,
            hint: hint.to_owned(),
        }
    }
}

impl From<Damage> for Problem {
    fn from(damage: Damage) -> Self {
        Self {
            seq: damage.seq,
            code: damage.flaw.code(),
            message: damage.to_string(),
            file: Some(damage.file.clone()),
            line: Some(damage.line),
            hint: Error::from(damage).hint.unwrap_or_default(),
        }
    }
}

impl Pass<'_> {
    fn record(&mut self, record: &Record) {
        record.known_events().for_each(|event| self.event(record.seq, event));
        if let Some((n, Breach { invariant, why })) = self.auditor.check(record) {
            let what = format!(
                "`{}` breaks invariant {}: {why}",
                record.events[n].type_name(),
                invariant as u8
            );
            let hint = "lanelog refuses to write such a record, so it was forged or is a bug; compare a backup";
            self.audit.object(Problem::new(record.seq, "invariant", &what, hint));
        }
        if let Some(unknown) =
            self.auditor.state().unknown.as_ref().filter(|it| it.seq == record.seq)
        {
            let what = format!(
                "this lanelog does not understand its `{}`, so no invariant is checked from here on",
                unknown.name
            );
            self.audit.object(Problem::new(record.seq, "unknown_event", &what, "upgrade lanelog"));
        }
        if record.seq == self.snapshot.seq() {
            self.audit.checked.snapshot = true;
            if self.snapshot.state != *self.auditor.state() {
                let what =
                    "the snapshot that commands start from is not what the records add up to";
                self.audit.object(Problem::new(
                    record.seq,
                    "snapshot",
                    what,
                    "delete the `cache` folder in lanelog's home",
                ));
            }
        }
    }

    fn event(&mut self, seq: u64, event: &Event) {
        match event {
            Event::LandingCompleted(landing) => {
                self.audit.checked.landings += 1;
                self.landed.extend(self.around.map(|_| (landing.to.clone(), seq)));
            }
            Event::TailCut { .. } => {
                self.audit.note(format!("an invalid last line was set aside at seq {seq}"))
            }
            Event::Recovered(it) => self.audit.note(format!(
                "it was recovered at seq {seq}; records lost: {}; the old files went to ledger/{}",
                it.lost, it.saved_as
            )),
            Event::AnchorsDisowned { hashes } => {
                self.disowned.extend(hashes);
                self.audit.note(format!(
                    "at seq {seq}, a person accepted that records which git notes name were lost or rewritten, {} in all", hashes.len()
                ));
            }
            _ => {}
        }
        let Some(Surroundings { home, evidence: true, .. }) = self.around else { return };
        let is_intact = |(path, digest): &(PathBuf, Digest)| {
            path.is_file() && Digest::of_file(path).is_ok_and(|it| it == *digest)
        };
        let named = || evidence::named_by(home, self.auditor.state(), event);
        let files = named();
        self.audit.checked.evidence += files.len() as u64;
        // A job's folder may have moved to the archive just now, so a fault is looked for again.
        let faulty = if files.iter().all(is_intact) { Vec::new() } else { named() };
        for (path, _) in faulty.into_iter().filter(|it| !is_intact(it)) {
            let (code, how) = if path.exists() {
                ("evidence_changed", "has changed")
            } else {
                ("evidence_missing", "is missing")
            };
            let hint = "restore it from a backup; --no-evidence checks the rest";
            self.audit.object(Problem {
                file: Some(path.clone()),
                ..Problem::new(seq, code, &format!("{} {how}", path.display()), hint)
            });
        }
    }

    fn chain(&mut self, Report { last, damage, torn_tail, head_fault }: Report) {
        let audit = &mut self.audit;
        if last.is_none()
            && damage.is_none()
            && self.around.is_some_and(|it| it.home.has_evidence())
        {
            let hint = "restore the `ledger` folder from a backup; any command that writes starts a new one";
            audit.object(Problem::new(
                1,
                "missing_segment",
                "the home has the files of jobs or tasks, but no ledger",
                hint,
            ));
        }
        audit.last = last;
        // It is never crowded out.
        audit.problems.extend(damage.map(Problem::from));
        torn_tail.into_iter().for_each(|torn| {
            audit.note(format!(
                "half a line follows seq {}; the next writer sets it aside",
                torn.seq - 1
            ))
        });
        head_fault.into_iter().for_each(|fault| {
            audit.note(format!(
                "HEAD is {fault}, so it cannot show a cut tail; the next writer rebuilds it"
            ))
        });
    }

    fn anchors(&mut self, ledger: &Ledger, is_whole: bool) -> Result<()> {
        let (Some(around), audit) = (self.around, &mut self.audit) else { return Ok(()) };
        let all = anchors::in_notes(self.auditor.state(), around.cwd, &mut |note| audit.note(note));
        let (own, foreign): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|(_, it)| audit.last.as_ref().is_some_and(|last| last.ledger == it.ledger));
        for (commit, _) in &own {
            self.landed.remove(commit);
        }
        let own: Vec<Anchor> = own
            .into_iter()
            .map(|(_, anchor)| anchor)
            .filter(|it| !self.disowned.contains(&it.hash))
            .collect();
        // Past a break, every anchor would only say the same again.
        if !is_whole {
            audit.adrift = own;
            return Ok(());
        }
        audit.checked.anchors = own.len();
        let hint = "restore a backup; or, to accept that on record: lanelog audit recover --disown";
        for (anchor, is_replaced) in anchors::adrift(ledger, &own)? {
            audit.adrift.push(anchor.clone());
            audit.object(Problem::new(
                anchor.seq,
                "anchor",
                &lacking("a git note", is_replaced),
                hint,
            ));
        }
        for (commit, anchor) in foreign.iter().filter(|(_, it)| !self.disowned.contains(&it.hash)) {
            if let Some(seq) = self.landed.remove(commit) {
                audit.adrift.push(anchor.clone());
                audit.object(Problem::new(
                    seq,
                    "anchor",
                    &format!(
                        "the git note on this landing names another ledger, {}",
                        anchor.ledger
                    ),
                    hint,
                ));
            }
        }
        if let Some((_, first)) = foreign.first() {
            audit.note(format!(
                "git notes name another ledger, {}: a second home's, or one that this has replaced",
                first.ledger
            ));
        }
        if !self.landed.is_empty() {
            audit.note(format!(
                "landings that have no anchor in a git note: {} of {}",
                self.landed.len(),
                audit.checked.landings
            ));
        }
        Ok(())
    }

    fn checkpoints(&mut self, ledger: &Ledger, checkpoints: &[Anchor]) -> Result<()> {
        self.audit.checked.checkpoints = checkpoints.len();
        for (checkpoint, is_replaced) in anchors::adrift(ledger, checkpoints)? {
            let what =
                match self.audit.last.as_ref().is_some_and(|last| last.ledger == checkpoint.ledger)
                {
                    true => lacking("the checkpoint", is_replaced),
                    false => format!("the checkpoint is of another ledger, {}", checkpoint.ledger),
                };
            self.audit.object(Problem::new(
                checkpoint.seq,
                "checkpoint",
                &what,
                "compare a backup; if a recovery lost that record, start a new file of checkpoints",
            ));
        }
        Ok(())
    }
}

fn lacking(witness: &str, is_replaced: bool) -> String {
    match is_replaced {
        true => format!(
            "{witness} names another record here, so the chain was rewritten at or before it"
        ),
        false => format!("{witness} names this record, and the chain ends before it"),
    }
}
