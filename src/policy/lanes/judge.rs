//! The verdict on a change. Absence is never permission.

use std::collections::BTreeMap;

use super::owners::normalised;
use super::{
    Findings, Gate, GateUse, Mode, Owner, Ownership, Pattern, Policy, QualityRun, Rating, Reason,
    Seat, Violation,
};
use crate::error::{Code, Result};
use crate::events::{LaneName, Scope, Slug};
use crate::platform::git::Change;
use crate::policy::contents::is_permitted;

/// All that a verdict depends on, besides the policy.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// With no lanes in it, the change may use any lane that is not `held`.
    pub scope: &'a Scope,
    pub changes: &'a [Change],
    pub held: &'a Held,
    /// Files or folders that a person has made an exception for.
    pub permits: &'a [String],
    /// None where quality commands are not run.
    pub quality: Option<&'a [QualityRun]>,
}

/// What other tasks hold, and which task holds it.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub lanes: BTreeMap<LaneName, Slug>,
    pub patterns: Vec<(Pattern, Slug)>,
}

type Fault = (Reason, String, String);

pub fn judge(policy: &Policy, case: &Case) -> Result<Findings> {
    let judge = Judge::new(policy, case)?;
    let quality = case.quality.unwrap_or_default().to_vec();
    let mut findings = Findings {
        files: case.changes.len(),
        seat: case.scope.seat.clone(),
        quality,
        ..Findings::default()
    };
    for change in case.changes {
        let ownership = policy.ownership(&change.path);
        ownership.gates.iter().for_each(|gate| judge.note_gate(gate, &mut findings.gates));
        match judge.fault(change, &ownership) {
            Some(fault) => judge.report(change, &ownership, fault, &mut findings),
            None => findings.lanes.extend(
                lane_used(change, ownership.owner)
                    .filter(|lane| !findings.lanes.contains(lane))
                    .cloned(),
            ),
        }
    }
    findings.problems = judge.seat_problems(findings.lanes.iter());
    Ok(findings)
}

/// The lane that a change needs to hold: the path's own, or the steward's for a guarded zone.
fn lane_used<'a>(change: &Change, owner: Owner<'a>) -> Option<&'a LaneName> {
    owner.lane().filter(|_| !is_free_for_all(change, owner))
}

fn is_free_for_all(change: &Change, owner: Owner) -> bool {
    owner.zone().is_some_and(|zone| {
        zone.mode == Mode::Open || (zone.mode == Mode::AppendOnly && change.added)
    })
}

struct Judge<'a> {
    policy: &'a Policy,
    case: &'a Case<'a>,
    allow: Vec<Pattern>,
    seat: Option<&'a Seat>,
}

impl<'a> Judge<'a> {
    fn new(policy: &'a Policy, case: &'a Case) -> Result<Self> {
        policy.require_lanes(&case.scope.lanes)?;
        let pattern = |text: &String| {
            text.parse().map_err(|fix: String| {
                Code::Usage.because(format!("--allow `{text}` cannot be used")).hint(fix)
            })
        };
        let allow = case.scope.allow.iter().map(pattern).collect::<Result<_>>()?;
        Ok(Self {
            policy,
            case,
            allow,
            seat: case.scope.seat.as_ref().and_then(|seat| policy.seats.get(seat)),
        })
    }

    fn is_mine(&self, lane: &LaneName) -> bool {
        self.case.scope.lanes.contains(lane)
    }

    fn seat_name(&self) -> &str {
        self.case.scope.seat.as_ref().map_or("", |seat| seat.as_str())
    }

    fn fault(&self, change: &Change, ownership: &Ownership) -> Option<Fault> {
        let first_match = |patterns: &'_ [Pattern]| {
            patterns.iter().position(|pattern| pattern.matches(&normalised(&change.path)))
        };
        if let Some(seat) = self.seat
            && let Some(index) = first_match(&seat.forbidden)
        {
            let rule =
                format!("seat {} is forbidden `{}`", self.seat_name(), seat.forbidden[index]);
            return Some((Reason::Forbidden, rule, "give it to another seat".to_owned()));
        }
        let outside = || {
            (
                Reason::NotAllowed,
                "it is outside the task's --allow".to_owned(),
                "take it out, or widen --allow".to_owned(),
            )
        };
        self.lane_fault(change, ownership)
            .or_else(|| {
                (!self.allow.is_empty() && first_match(&self.allow).is_none()).then(outside)
            })
            .or_else(|| self.held_fault(change, ownership.owner))
            .or_else(|| ownership.gates.iter().find_map(|gate| self.gate_fault(gate)))
    }

    fn lane_fault(&self, change: &Change, ownership: &Ownership) -> Option<Fault> {
        let lanes = &self.case.scope.lanes;
        if lanes.iter().any(LaneName::is_policy) {
            return self.policy_lane_fault(change, ownership.owner);
        }
        let denial =
            ownership.denials.iter().find(|(lane, _)| lanes.is_empty() || self.is_mine(&lane.name));
        let fault = |reason, rule: String, fix: String| Some((reason, rule, fix));
        match (ownership.owner, denial) {
            (Owner::Policy, _) => fault(
                Reason::Policy,
                "no lane may change a policy file".into(),
                "change it by itself, under the lane `policy`".into(),
            ),
            (Owner::Zone(zone, pattern), _) => {
                let rule = match zone.mode {
                    _ if zone.steward.as_ref().is_some_and(|steward| self.is_mine(steward)) => {
                        return None;
                    }
                    Mode::Open => return None,
                    Mode::AppendOnly if change.added => return None,
                    Mode::AppendOnly => {
                        format!("`{pattern}` is shared, and files there may only be added")
                    }
                    Mode::Escalate => format!("`{pattern}` is shared"),
                };
                let steward = zone.steward.as_ref().map_or("a person".to_owned(), |steward| {
                    format!("its steward, lane {steward}")
                });
                fault(Reason::Shared, rule, format!("escalate to {steward}"))
            }
            (Owner::Lane(lane, _), _) if lanes.is_empty() || self.is_mine(&lane.name) => None,
            (_, Some((lane, pattern))) => fault(
                Reason::Denied,
                format!("lane {} denies `{pattern}`", lane.name),
                "take it out of this change".into(),
            ),
            (Owner::Lane(lane, pattern), None) => {
                let claim = pattern.map_or("what nothing else claims".to_owned(), |pattern| {
                    format!("`{pattern}`")
                });
                fault(
                    Reason::NotAllowed,
                    format!("lane {} has {claim}", lane.name),
                    format!("make that change under lane {}", lane.name),
                )
            }
            (Owner::Nobody, None) => fault(
                Reason::Unowned,
                "no lane claims it, and `unowned` is error".into(),
                "add it to a lane in the policy first".into(),
            ),
            (Owner::Anyone, None) => None,
        }
    }

    fn held_fault(&self, change: &Change, owner: Owner) -> Option<Fault> {
        let held = self.case.held;
        let lane = lane_used(change, owner)
            .and_then(|lane| held.lanes.get_key_value(lane))
            .map(|(lane, holder)| (format!("lane {lane}"), holder));
        let covers = |(pattern, _): &&(Pattern, Slug)| {
            !is_free_for_all(change, owner) && pattern.matches(&normalised(&change.path))
        };
        let (what, holder) = lane.or_else(|| {
            held.patterns
                .iter()
                .find(covers)
                .map(|(pattern, holder)| (format!("`{pattern}`"), holder))
        })?;
        Some((
            Reason::LaneHeld,
            format!("the task {holder} holds {what}"),
            format!("try again once {holder} has landed, or take it out"),
        ))
    }

    /// The lane `policy` changes the policy, the two files that follow from it, and nothing else.
    fn policy_lane_fault(&self, change: &Change, owner: Owner) -> Option<Fault> {
        let follows = [".gitignore", &self.policy.codeowners.path]
            .iter()
            .any(|name| change.path.as_path().as_os_str() == *name);
        let rule = "the lane `policy` may change only policy files";
        (!matches!(owner, Owner::Policy) && !follows).then(|| {
            (Reason::NotAllowed, rule.to_owned(), "make that change separately".to_owned())
        })
    }

    fn rating(&self, gate: &Gate) -> Option<Rating> {
        self.seat?.ratings.get(&gate.capability).copied()
    }

    fn gate_fault(&self, gate: &Gate) -> Option<Fault> {
        let (seat, capability) = (self.case.scope.seat.as_ref()?, &gate.capability);
        let proves = |satisfies: &Option<String>| satisfies.as_ref() == Some(capability);
        let why = match (self.rating(gate), self.case.quality) {
            (Some(Rating::Native), _) => return None,
            (None, _) => "is not rated for it".to_owned(),
            (Some(Rating::Unavailable), _) => "is rated unavailable".to_owned(),
            _ if !self.policy.quality.iter().any(|quality| proves(&quality.satisfies)) => {
                format!("is author-required, and no quality command has `satisfies: {capability}`")
            }
            (_, None) => "is author-required, which only `validate` can prove".to_owned(),
            (_, Some(runs)) => {
                let failed = runs.iter().find(|run| proves(&run.satisfies) && !run.passed())?;
                format!("is author-required, and `{}` {}", failed.command, failed.outcome())
            }
        };
        Some((
            Reason::Capability,
            format!("it needs {capability}, and seat {seat} {why}"),
            format!("escalate to a seat rated native for {capability}"),
        ))
    }

    fn note_gate(&self, gate: &Gate, uses: &mut Vec<GateUse>) {
        match uses.iter_mut().find(|used| used.capability == gate.capability) {
            Some(used) => used.files += 1,
            None => {
                let passed = self.case.scope.seat.as_ref().map(|_| self.gate_fault(gate).is_none());
                uses.push(GateUse {
                    capability: gate.capability.clone(),
                    files: 1,
                    rating: self.rating(gate),
                    passed,
                });
            }
        }
    }

    fn report(
        &self,
        change: &Change,
        ownership: &Ownership,
        (reason, rule, fix): Fault,
        findings: &mut Findings,
    ) {
        let path = change.path.to_string();
        if is_permitted(&path, self.case.permits) {
            findings.permitted.push(path);
        } else {
            findings.violations.push(Violation {
                path,
                reason,
                rule,
                owner: ownership.owner.describe(),
                fix,
            });
        }
    }

    fn seat_problems<'l>(&'l self, touched: impl Iterator<Item = &'l LaneName>) -> Vec<String> {
        let Some(name) = &self.case.scope.seat else { return Vec::new() };
        let Some(seat) = self.seat else {
            let known: Vec<&str> = self.policy.seats.keys().map(|seat| seat.as_str()).collect();
            let known = if known.is_empty() {
                "there are no cards".to_owned()
            } else {
                format!("there are cards for {}", known.join(", "))
            };
            return vec![format!("the seat {name} has no card; {known}")];
        };
        let lanes: std::collections::BTreeSet<_> =
            self.case.scope.lanes.iter().chain(touched).collect();
        let barred =
            lanes.into_iter().filter(|lane| !seat.lanes.is_empty() && !seat.lanes.contains(lane));
        barred.map(|lane| format!("the seat {name} may not work in lane {lane}; its card's `max_allowed_lane_scope` leaves that out")).collect()
    }
}
