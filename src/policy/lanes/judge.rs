//! Judges a change by the policy. What the policy does not allow is refused: absence is never permission.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::normalised;
use super::{
    Findings, Gate, GateUse, Lane, Mode, Owner, Ownership, Pattern, Policy, QualityRun, Rating,
    Reason, Seat, Violation, Zone, codeowners,
};
use crate::error::{Code, Result};
use crate::events::{LaneName, Scope, SeatName, Slug};
use crate::platform::git::Change;
use crate::policy::contents::is_permitted;

/// All that a verdict depends on, besides the policy.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// If the scope has no lanes, the change may use any lane that is not `held`.
    pub scope: &'a Scope,
    pub changes: &'a [Change],
    pub held: &'a Held,
    /// A person has made an exception for these files or folders.
    pub permits: &'a [String],
    /// These are the results of the quality commands, or None if the caller does not run them.
    pub quality: Option<&'a [QualityRun]>,
}

/// What other tasks hold, and which task holds it.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub lanes: BTreeMap<LaneName, Slug>,
    pub patterns: Vec<(Pattern, Slug)>,
}

/// Why one path may not be changed.
struct Fault {
    reason: Reason,
    rule: String,
    fix: String,
    holder: Option<Slug>,
}

impl Fault {
    fn new(reason: Reason, rule: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { reason, rule: rule.into(), fix: fix.into(), holder: None }
    }
}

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
        let mut ownership = policy.ownership(&change.path);
        if anyone_may_add(policy, change, &ownership) {
            ownership.owner = Owner::Anyone;
        }
        for gate in &ownership.gates {
            judge.note_gate(gate, &mut findings.gates);
        }
        if let Some(fault) = judge.fault(change, &ownership) {
            judge.report(change, &ownership, fault, &mut findings);
        } else if let Some(lane) = lane_used(change, ownership.owner)
            && !findings.lanes.contains(lane)
        {
            findings.lanes.insert(lane.clone());
        }
    }
    findings.problems = judge.seat_problems(&findings.lanes);
    Ok(findings)
}

/// Whether the change adds a file that needs no lane. A zone, a policy file, a `deny` and a lane that asks
/// for a role still count.
fn anyone_may_add(policy: &Policy, change: &Change, ownership: &Ownership) -> bool {
    change.added
        && matches!(ownership.owner, Owner::Lane(Lane { owner: None, .. }, _) | Owner::Nobody)
        && ownership.denials.is_empty()
        && policy.anyone_may_add.iter().any(|pattern| matches(pattern, change))
}

/// Returns the lane that a change needs to hold: the path's own, or the steward's for a guarded zone.
fn lane_used<'a>(change: &Change, owner: Owner<'a>) -> Option<&'a LaneName> {
    owner.lane().filter(|_| !is_free_for_all(change, owner))
}

fn is_free_for_all(change: &Change, owner: Owner) -> bool {
    owner.zone().is_some_and(|zone| {
        zone.mode == Mode::Open || (zone.mode == Mode::AppendOnly && change.added)
    })
}

fn matches(pattern: &Pattern, change: &Change) -> bool {
    pattern.matches(&normalised(&change.path))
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

    fn has_lane(&self, lane: &LaneName) -> bool {
        self.case.scope.lanes.contains(lane)
    }

    fn seat_name(&self) -> &str {
        self.case.scope.seat.as_ref().map_or("", SeatName::as_str)
    }

    /// Returns the first reason why the path may not be changed.
    fn fault(&self, change: &Change, ownership: &Ownership) -> Option<Fault> {
        self.seat_fault(change)
            .or_else(|| self.lane_fault(change, ownership))
            .or_else(|| self.allow_fault(change))
            .or_else(|| self.held_fault(change, ownership.owner))
            .or_else(|| ownership.gates.iter().find_map(|gate| self.gate_fault(gate)))
    }

    fn seat_fault(&self, change: &Change) -> Option<Fault> {
        let path = normalised(&change.path);
        let pattern = self.seat?.forbidden.iter().find(|it| it.matches_in_any_folder(&path))?;
        let rule = format!("seat {} is forbidden `{pattern}`", self.seat_name());
        Some(Fault::new(Reason::Forbidden, rule, "give it to another seat"))
    }

    fn allow_fault(&self, change: &Change) -> Option<Fault> {
        if self.allow.is_empty() || self.allow.iter().any(|pattern| matches(pattern, change)) {
            return None;
        }
        let rule = "it is outside the task's --allow";
        Some(Fault::new(Reason::NotAllowed, rule, "take it out, or widen --allow"))
    }

    fn lane_fault(&self, change: &Change, ownership: &Ownership) -> Option<Fault> {
        let lanes = &self.case.scope.lanes;
        if lanes.iter().any(LaneName::is_policy) {
            return self.policy_lane_fault(change, ownership.owner);
        }
        let may_use = |lane: &LaneName| lanes.is_empty() || self.has_lane(lane);
        let denial = ownership.denials.iter().find(|(lane, _)| may_use(&lane.name)).copied();
        let denial = denial.or_else(|| self.denial_by_name(change, ownership));
        let fault = match (ownership.owner, denial) {
            (Owner::Policy, _) => Fault::new(
                Reason::Policy,
                "no lane may change a policy file",
                "change it by itself, under the lane `policy`",
            ),
            (Owner::Zone(zone, pattern), _) => return self.zone_fault(change, zone, pattern),
            (Owner::Lane(lane, _), _) if may_use(&lane.name) => return None,
            (_, Some((lane, pattern))) => Fault::new(
                Reason::Denied,
                format!("lane {} denies `{pattern}`", lane.name),
                "take it out of this change",
            ),
            (Owner::Lane(lane, pattern), None) => {
                let claim = match pattern {
                    Some(pattern) => format!("has `{pattern}`"),
                    None => "takes whatever no other lane has".to_owned(),
                };
                Fault::new(
                    Reason::NotAllowed,
                    format!("it belongs to the lane {}, which {claim}", lane.name),
                    format!("to let a task change it, give that task --lane {}", lane.name),
                )
            }
            (Owner::Nobody, None) => {
                let rule = match ownership.denials.first() {
                    Some((lane, pattern)) => {
                        format!("lane {} denies `{pattern}`, and no other lane has it", lane.name)
                    }
                    None => "no lane claims it, and `unowned` is error".to_owned(),
                };
                Fault::new(Reason::Unowned, rule, "add it to a lane in the policy first")
            }
            (Owner::Anyone, None) => return None,
        };
        Some(fault)
    }

    /// Finds a `deny` that holds in every folder, for a path that no lane has: one of the task's own lanes, or
    /// the one that has kept the path from the lane whose folder it is in.
    fn denial_by_name<'o>(
        &'o self,
        change: &Change,
        ownership: &Ownership<'o>,
    ) -> Option<(&'o Lane, &'o Pattern)> {
        let path = normalised(&change.path);
        if let Owner::Nobody = ownership.owner {
            return ownership.denials.iter().find(|(_, deny)| !deny.matches(&path)).copied();
        }
        let own = self.case.scope.lanes.iter().filter_map(|name| self.policy.lane(name));
        let mut denies = own.flat_map(|lane| lane.deny.iter().map(move |deny| (lane, deny)));
        denies.find(|(_, deny)| {
            matches!(ownership.owner, Owner::Anyone) && deny.matches_in_any_folder(&path)
        })
    }

    fn zone_fault(&self, change: &Change, zone: &Zone, pattern: &Pattern) -> Option<Fault> {
        if zone.steward.as_ref().is_some_and(|steward| self.has_lane(steward)) {
            return None;
        }
        let rule = match zone.mode {
            Mode::Open => return None,
            Mode::AppendOnly if change.added => return None,
            Mode::AppendOnly => format!("`{pattern}` is shared, and files there may only be added"),
            Mode::Escalate => format!("`{pattern}` is shared"),
        };
        let fix = match &zone.steward {
            Some(steward) => format!("escalate to its steward, lane {steward}"),
            None => "escalate to a person".to_owned(),
        };
        Some(Fault::new(Reason::Shared, rule, fix))
    }

    fn held_fault(&self, change: &Change, owner: Owner) -> Option<Fault> {
        if is_free_for_all(change, owner) {
            return None;
        }
        let held_by = |holder: &Slug, what: String| Fault {
            reason: Reason::LaneHeld,
            rule: format!("the task {holder} holds {what}"),
            fix: format!("try again once {holder} has landed, or take the file out of this change"),
            holder: Some(holder.clone()),
        };
        let held = self.case.held;
        if let Some((lane, holder)) = owner.lane().and_then(|lane| held.lanes.get_key_value(lane)) {
            return Some(held_by(holder, format!("lane {lane}")));
        }
        let (pattern, holder) =
            held.patterns.iter().find(|(pattern, _)| matches(pattern, change))?;
        Some(held_by(holder, format!("`{pattern}`")))
    }

    /// The lane `policy` changes the policy, the two files that follow from it, and nothing else.
    fn policy_lane_fault(&self, change: &Change, owner: Owner) -> Option<Fault> {
        let path = change.path.as_path().as_os_str();
        let follows_from_policy =
            path == ".gitignore" || codeowners::PLACES.iter().any(|place| path == *place);
        if matches!(owner, Owner::Policy) || follows_from_policy {
            return None;
        }
        let rule = "the lane `policy` may change only policy files";
        Some(Fault::new(Reason::NotAllowed, rule, "make that change separately"))
    }

    fn rating(&self, gate: &Gate) -> Option<Rating> {
        self.seat?.ratings.get(&gate.capability).copied()
    }

    fn gate_fault(&self, gate: &Gate) -> Option<Fault> {
        let seat = self.case.scope.seat.as_ref()?;
        let capability = &gate.capability;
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
        Some(Fault::new(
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
        fault: Fault,
        findings: &mut Findings,
    ) {
        let path = change.path.to_string();
        if is_permitted(&path, self.case.permits) {
            findings.permitted.push(path);
        } else {
            findings.violations.push(Violation {
                path,
                reason: fault.reason,
                rule: fault.rule,
                owner: ownership.owner.describe(),
                fix: fault.fix,
                holder: fault.holder,
            });
        }
    }

    fn seat_problems(&self, touched: &BTreeSet<LaneName>) -> Vec<String> {
        let Some(name) = &self.case.scope.seat else { return Vec::new() };
        let Some(seat) = self.seat else {
            let known: Vec<&str> = self.policy.seats.keys().map(SeatName::as_str).collect();
            let known = if known.is_empty() {
                "there are no cards".to_owned()
            } else {
                format!("there are cards for {}", known.join(", "))
            };
            return vec![format!("the seat {name} has no card; {known}")];
        };
        let lanes: BTreeSet<_> = self.case.scope.lanes.iter().chain(touched).collect();
        let barred =
            lanes.into_iter().filter(|lane| !seat.lanes.is_empty() && !seat.lanes.contains(lane));
        let why = "its card's `max_allowed_lane_scope` leaves that out";
        barred.map(|lane| format!("the seat {name} may not work in lane {lane}; {why}")).collect()
    }
}
