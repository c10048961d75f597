//! `audit verify`: one pass over the ledger, in memory that does not grow with it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::evidence;
use super::findings::{Audit, Problem};
use crate::commands::invariants::{Auditor, Breach};
use crate::effects::anchors::{self, Anchor};
use crate::error::Result;
use crate::events::ledger::{Ledger, Report};
use crate::events::{Digest, Event, Record};
use crate::platform::git::Oid;
use crate::projections::history::Comparison;
use crate::projections::snapshot::Snapshot;
use crate::runtime::Home;

const DELETE_CACHE: &str = "delete the `cache` folder in lanelog's home";

/// What can be checked beside a ledger that is in its home. A copied ledger has none of this.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub home: &'a Home,
    pub cwd: &'a Path,
    /// Whether to hash the files that events name.
    pub evidence: bool,
}

struct Verifier<'a> {
    audit: Audit,
    auditor: Auditor,
    surroundings: Option<Surroundings<'a>>,
    snapshot: Snapshot,
    disowned: HashSet<Digest>,
    /// The `seq` of the landing that ends at each commit, until an anchor for it is found.
    unanchored: BTreeMap<Oid, u64>,
}

/// Checks the ledger, and calls `progress` now and then with the `seq` that has been reached.
pub fn verify(
    ledger: &Ledger,
    surroundings: Option<Surroundings>,
    checkpoints: &[Anchor],
    progress: &dyn Fn(u64),
) -> Result<Audit> {
    let home = surroundings.map(|surroundings| surroundings.home);
    let mut index = home.and_then(|home| Comparison::start(&home.history(), ledger));
    let mut verifier = Verifier {
        audit: Audit::default(),
        auditor: Auditor::default(),
        surroundings,
        snapshot: home.map(|home| Snapshot::load(&home.snapshot(), ledger)).unwrap_or_default(),
        disowned: HashSet::new(),
        unanchored: BTreeMap::new(),
    };
    let report = ledger.verify(&mut |record| {
        verifier.check_record(record);
        if let Some(index) = &mut index {
            index.compare(record);
        }
        if record.seq.is_multiple_of(4096) {
            progress(record.seq);
        }
    })?;
    let is_whole = report.damage.is_none();
    verifier.check_chain(report);
    verifier.check_anchors(ledger, is_whole)?;
    if is_whole {
        verifier.check_checkpoints(ledger, checkpoints)?;
        if let Some(seq) = index.and_then(Comparison::finish) {
            let what = "the history index has been edited, or does not match the records";
            verifier.audit.add_problem(Problem::new(seq, "index", what, DELETE_CACHE));
        }
    }
    Ok(verifier.audit)
}

impl Verifier<'_> {
    fn check_record(&mut self, record: &Record) {
        let seq = record.seq;
        for event in record.known_events() {
            self.note_event(seq, event);
            self.check_evidence(seq, event);
        }
        if let Some((n, Breach { invariant, why })) = self.auditor.check(record) {
            let event = record.events[n].type_name();
            let what = format!("`{event}` breaks invariant {}: {why}", invariant as u8);
            let hint = "lanelog refuses to write such a record, so it was forged or is a bug; compare a backup";
            self.audit.add_problem(Problem::new(seq, "invariant", &what, hint));
        }
        if let Some(unknown) = &self.auditor.state().unknown
            && unknown.seq == seq
        {
            let what = format!(
                "this lanelog does not understand its `{}`, so no invariant is checked from here on",
                unknown.name
            );
            self.audit.add_problem(Problem::new(seq, "unknown_event", &what, "upgrade lanelog"));
        }
        if seq == self.snapshot.seq() {
            self.audit.checked.snapshot = true;
            if self.snapshot.state != *self.auditor.state() {
                let what =
                    "the snapshot that commands start from is not what the records add up to";
                self.audit.add_problem(Problem::new(seq, "snapshot", what, DELETE_CACHE));
            }
        }
    }

    fn note_event(&mut self, seq: u64, event: &Event) {
        match event {
            Event::LandingCompleted(landing) => {
                self.audit.checked.landings += 1;
                if self.surroundings.is_some() {
                    self.unanchored.insert(landing.to.clone(), seq);
                }
            }
            Event::TailCut { .. } => {
                self.audit.add_note(format!("an invalid last line was set aside at seq {seq}"));
            }
            Event::Recovered(recovered) => self.audit.add_note(format!(
                "it was recovered at seq {seq}; records lost: {}; the old files went to ledger/{}",
                recovered.lost, recovered.saved_as
            )),
            Event::AnchorsDisowned { hashes } => {
                self.disowned.extend(hashes);
                self.audit.add_note(format!(
                    "at seq {seq}, a person accepted that records which git notes name were lost or rewritten, {} in all",
                    hashes.len()
                ));
            }
            _ => {}
        }
    }

    fn check_evidence(&mut self, seq: u64, event: &Event) {
        let Some(Surroundings { home, evidence: true, .. }) = self.surroundings else { return };
        let is_intact = |(path, digest): &(PathBuf, Digest)| {
            path.is_file() && Digest::of_file(path).is_ok_and(|found| found == *digest)
        };
        let files = evidence::named_by(home, self.auditor.state(), event);
        self.audit.checked.evidence += files.len() as u64;
        if files.iter().all(is_intact) {
            return;
        }
        // A job's folder may have moved to the archive just now, so the files are looked up again.
        let files = evidence::named_by(home, self.auditor.state(), event);
        for (path, _) in files.into_iter().filter(|file| !is_intact(file)) {
            let (code, how) = if path.exists() {
                ("evidence_changed", "has changed")
            } else {
                ("evidence_missing", "is missing")
            };
            let what = format!("{} {how}", path.display());
            let hint = "restore it from a backup; --no-evidence checks the rest";
            let problem = Problem { file: Some(path), ..Problem::new(seq, code, &what, hint) };
            self.audit.add_problem(problem);
        }
    }

    fn check_chain(&mut self, report: Report) {
        let is_empty = report.last.is_none() && report.damage.is_none();
        if is_empty && self.surroundings.is_some_and(|it| it.home.has_evidence()) {
            let what = "the home has the files of jobs or tasks, but no ledger";
            let hint = "restore the `ledger` folder from a backup; any command that writes starts a new one";
            self.audit.add_problem(Problem::new(1, "missing_segment", what, hint));
        }
        self.audit.last = report.last;
        // Damage is listed however many other problems there are.
        self.audit.problems.extend(report.damage.map(Problem::from));
        if let Some(torn) = report.torn_tail {
            let seq = torn.seq - 1;
            self.audit
                .add_note(format!("half a line follows seq {seq}; the next writer sets it aside"));
        }
        if let Some(fault) = report.head_fault {
            self.audit.add_note(format!(
                "HEAD is {fault}, so it cannot show a cut tail; the next writer rebuilds it"
            ));
        }
    }

    fn check_anchors(&mut self, ledger: &Ledger, is_whole: bool) -> Result<()> {
        let Some(Surroundings { cwd, .. }) = self.surroundings else { return Ok(()) };
        let audit = &mut self.audit;
        let mut own = Vec::new();
        let mut foreign = Vec::new();
        let found = anchors::in_notes(self.auditor.state(), cwd, &mut |note| audit.add_note(note));
        for (commit, anchor) in found {
            if !audit.is_of_this_ledger(&anchor) {
                foreign.push((commit, anchor));
                continue;
            }
            self.unanchored.remove(&commit);
            if !self.disowned.contains(&anchor.hash) {
                own.push(anchor);
            }
        }
        // Past a break in the chain, every anchor would only report the same break again.
        if !is_whole {
            audit.unconfirmed = own;
            return Ok(());
        }
        audit.checked.anchors = own.len();
        let hint = "restore a backup; or, to accept that on record: lanelog audit recover --disown";
        for (anchor, is_replaced) in anchors::not_in_ledger(ledger, &own)? {
            audit.unconfirmed.push(anchor.clone());
            let what = describe_lack("a git note", is_replaced);
            audit.add_problem(Problem::new(anchor.seq, "anchor", &what, hint));
        }
        for (commit, anchor) in &foreign {
            if !self.disowned.contains(&anchor.hash)
                && let Some(seq) = self.unanchored.remove(commit)
            {
                audit.unconfirmed.push(anchor.clone());
                let what =
                    format!("the git note on this landing names another ledger, {}", anchor.ledger);
                audit.add_problem(Problem::new(seq, "anchor", &what, hint));
            }
        }
        if let Some((_, first)) = foreign.first() {
            audit.add_note(format!(
                "git notes name another ledger, {}: a second home's, or one that this has replaced",
                first.ledger
            ));
        }
        if !self.unanchored.is_empty() {
            audit.add_note(format!(
                "landings that have no anchor in a git note: {} of {}",
                self.unanchored.len(),
                audit.checked.landings
            ));
        }
        Ok(())
    }

    fn check_checkpoints(&mut self, ledger: &Ledger, checkpoints: &[Anchor]) -> Result<()> {
        self.audit.checked.checkpoints = checkpoints.len();
        for (checkpoint, is_replaced) in anchors::not_in_ledger(ledger, checkpoints)? {
            let what = if self.audit.is_of_this_ledger(checkpoint) {
                describe_lack("the checkpoint", is_replaced)
            } else {
                format!("the checkpoint is of another ledger, {}", checkpoint.ledger)
            };
            let hint =
                "compare a backup; if a recovery lost that record, start a new file of checkpoints";
            self.audit.add_problem(Problem::new(checkpoint.seq, "checkpoint", &what, hint));
        }
        Ok(())
    }
}

/// Says that the ledger lacks the record which `witness` names.
fn describe_lack(witness: &str, is_replaced: bool) -> String {
    if is_replaced {
        format!("{witness} names another record here, so the chain was rewritten at or before it")
    } else {
        format!("{witness} names this record, and the chain ends before it")
    }
}
