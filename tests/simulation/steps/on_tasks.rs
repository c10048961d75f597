//! Commands about one task: its driver, desk, baton, gates and landing.

use super::*;

impl Step {
    pub(super) fn on_task(&self, state: &State, task: &Task, by: &Process) -> Decision {
        let (id, [a, b, c]) = (&task.id, self.dice);
        let worktree = task.checkout().unwrap_or_else(|| self.any_worktree());
        let obstacle = self.one_of(0, &[None, None, Some(Text::default())]);
        match self.verb {
            Verb::DriveOpen => {
                tasks::drive(state, self.drive(TaskRef::Open(id.clone()), by.clone()))
            }
            Verb::HandOver => tasks::hand_over(state, id, by, &process(a)),
            Verb::ReleaseSlot => tasks::release_slot(state, id, by),
            Verb::QueueTask => {
                let engine = EngineName::claude();
                let queued =
                    TaskQueued { task: id.clone(), engine, slots: 2, max_desks: None, base: None };
                tasks::queue(state, queued, by)
            }
            Verb::FinishDriving => {
                let outcomes = [
                    Outcome::Review,
                    Outcome::Landed,
                    Outcome::Queued,
                    Outcome::GateFailed,
                    Outcome::Lost,
                ];
                tasks::finish_driving(state, id, by, self.one_of(0, &outcomes), None)
            }
            Verb::EditBaton => batons::edit(
                state,
                id,
                vec![self.edit(state, task, a), self.edit(state, task, b)],
                &self.facts(),
            ),
            Verb::Talk => {
                let job = state.board.jobs_of(task).next().map(|job| job.id());
                let reply = Reply { yes: None, words: Text::default() };
                let due: Vec<_> = task.work().dialogue.undelivered().map(|it| it.id).collect();
                match (a % 5, job) {
                    (0, Some(job)) => messages::ask(state, job, Text::default(), Vec::new()),
                    (1, Some(job)) => messages::deliver(state, job, &due),
                    (2, _) => messages::answer(
                        state,
                        id,
                        HoldId(task.baton.holds_made),
                        reply,
                        digest(b),
                        by,
                    ),
                    (3, _) => tasks::take_from_driver(state, id, by),
                    _ => messages::send(state, id, digest(b), by),
                }
            }
            Verb::Snap => {
                let (branch, head, uncommitted, dirty, meters) = Default::default();
                batons::snap(
                    state,
                    id,
                    Snap { reason: SnapReason::User, branch, head, uncommitted, dirty, meters },
                )
            }
            Verb::Close => tasks::close(state, id, by),
            Verb::Enter => {
                let contestant = Some(id.clone()).filter(|id| id != task.claims_as());
                let entrant =
                    Entrant { label: task.slug.clone(), job: "j".parse().unwrap(), contestant };
                contests::enter(state, task.claims_as(), entrant)
            }
            Verb::Vouch => repairs::confirm_holder_dead(state, id, by),
            Verb::Pick => contests::decide(state, id, by),
            Verb::RequestDesk => desks::request(state, id, self.desk(worktree.path), by),
            Verb::FinishOpening => desks::finish_opening(
                state,
                id,
                by,
                task.worktree().filter(|_| a > 10).map(|path| (path.join(".git"), digest(0))),
            ),
            Verb::Move => desks::moved(state, id, self.any_worktree(), by),
            Verb::SetCommand => desks::set_command(state, id, digest(a), by),
            Verb::NoteWorkerCode => tasks::note_worker_code(state, id),
            Verb::RequestDatabase => desks::request_database(state, id, "app".into()),
            Verb::Save => {
                let (reference, on, staged, ignored, pending, left_behind) = Default::default();
                desks::saved(
                    state,
                    id,
                    by,
                    Saved {
                        reference,
                        commit: oid(a),
                        head: oid(b),
                        on,
                        staged,
                        ignored,
                        pending,
                        left_behind,
                    },
                )
            }
            Verb::StartRemoval => desks::start_removal(state, id, None, by),
            Verb::FinishRemoval => desks::finish_removal(state, id, by, obstacle),
            Verb::StartGate => {
                let (gate, commands, shown, process) =
                    (gates::next_id(task), digest(b), Text::default(), by.clone());
                let started = GateStarted {
                    purpose: self
                        .one_of(2, &[Purpose::Gate, Purpose::Gate, Purpose::Gate, Purpose::Target]),
                    confinement: Confinement::none(""),
                    task: id.clone(),
                    gate,
                    commit: oid(a),
                    tree: oid(a),
                    worktree: worktree.path,
                    commands,
                    inputs: Some(digest(0)),
                    shown,
                    process,
                };
                gates::start(state, started)
            }
            Verb::FinishGate => {
                let gate = task.running_gate().map_or(GateId(1), |run| run.started.gate);
                let verdict = self.one_of(
                    0,
                    &[Verdict::Passed, Verdict::Passed, Verdict::Failed, Verdict::Interrupted],
                );
                gates::finish(
                    state,
                    GateFinished {
                        blocked: Vec::new(),
                        task: id.clone(),
                        gate,
                        verdict,
                        passed: 0,
                        obstacle: None,
                        detail: None,
                        log: None,
                    },
                    by,
                    self.tree,
                )
            }
            Verb::Enqueue => landings::enqueue(
                state,
                TaskRef::Open(id.clone()),
                self.entry(id, &task.project, worktree),
                by,
            ),
            Verb::Validate => {
                let (policy, detail) = Default::default();
                let verdict = Validation {
                    task: id.clone(),
                    base: oid(c),
                    commit: oid(a),
                    dirty: b < 10,
                    policy,
                    ok: b < 50,
                    detail,
                    findings: digest(0),
                };
                lanes::record_verdict(state, verdict, &self.lanes().into_iter().collect(), by)
            }
            Verb::Permit if a > 40 => {
                let paths = vec!["x".into()];
                let held =
                    HeldWork { task: id.clone(), commit: oid(b), paths, detail: Text::default() };
                lanes::hold(state, held, by)
            }
            Verb::Permit => lanes::permit(state, id, vec!["x".into()], Text::default(), by),
            Verb::Dequeue if a > 40 => landings::promote(state, id),
            Verb::Dequeue => landings::dequeue(state, id, by),
            Verb::Acquire => {
                let retry =
                    if b % 2 == 0 { state.queues.passed_over(&task.project) } else { Vec::new() };
                integrators::acquire(state, &task.project, 1 + a % 3, &retry, None, by)
            }
            Verb::Rebased => landings::rebased(state, id, oid(a), oid(b), by),
            Verb::StartLanding => landings::start(state, self.candidate(state, task), by),
            Verb::FinishLanding => {
                let arrivals = [
                    Arrival::AsIntended,
                    Arrival::AsIntended,
                    Arrival::Other { to: oid(a), tree: oid(b) },
                    Arrival::None(Text::default()),
                ];
                landings::finish(state, &task.project, by, self.one_of(2, &arrivals))
            }
            Verb::Skip => landings::skip(state, id, oid(a), by),
            Verb::Postpone => landings::postpone(state, id, None, Text::default(), by),
            Verb::Bounce => landings::bounce(
                state,
                id,
                BounceReason {
                    cause: Bounce::Gate,
                    onto: None,
                    detail: Text::default(),
                    evidence: obstacle,
                },
                by,
            ),
            Verb::Release => integrators::release(state, &task.project, by, None),
            Verb::Deliver => self.deliver(state, task, by),
            Verb::Comment => self.comment(state, task, by),
            Verb::Follow => self.follow(state, task, by),
            Verb::FinishCi => {
                let finished = CiFinished {
                    task: id.clone(),
                    commit: oid(a),
                    checks: Vec::new(),
                    passed: b > 10,
                    detail: None,
                };
                landings::finish_ci(state, finished, Vec::new(), by)
            }
            other => panic!("{other:?} is not about a task"),
        }
    }

    /// Mostly the head of the queue and the entries after it, each on top of the one before.
    pub(super) fn candidate(&self, state: &State, task: &Task) -> Candidate {
        let [a, _, c] = self.dice;
        let entries = state
            .queues
            .in_line(&task.project)
            .skip(usize::from(self.subject < 4))
            .take(1 + self.subject % 2);
        let part = |(place, entry): (usize, &Entry)| {
            let from = if place == 0 || self.subject == 5 { oid(c) } else { oid(a) };
            (
                Part { task: entry.task.clone(), slug: task.slug.clone(), from, to: oid(a) },
                self.requires_validation(),
            )
        };
        let via = self.one_of(1, &[Via::FastForward, Via::Command]);
        Candidate {
            parts: entries.enumerate().map(part).collect(),
            tree: oid(a),
            gate: self
                .required_gate()
                .map(|commands| GateKey { commands, inputs: Some(digest(0)) }),
            needs_ci: self.requires_ci(),
            via,
        }
    }

    pub(super) fn deliver(&self, state: &State, task: &Task, by: &Process) -> Decision {
        let (id, job) = (
            &task.id,
            task.work()
                .review
                .as_ref()
                .and_then(|it| state.board.job(&it.job))
                .or(state.board.ended_jobs.front()),
        );
        let failure = self.one_of(1, &[None, Some(Outcome::GateFailed)]);
        let check = CheckFinished {
            task: id.clone(),
            check: CheckKind::Gate,
            commit: oid(0),
            failure,
            detail: None,
        };
        let hooks = HooksFinished {
            task: id.clone(),
            commit: oid(0),
            job_id: None,
            message: digest(0),
            verdict: self.one_of(1, &[HookVerdict::Passed, HookVerdict::Refused]),
            amended: None,
            detail: None,
            log: None,
        };
        match (self.dice[0] % 8, job) {
            (6, _) if self.dice[2] < 20 => tasks::finish_hooks(state, hooks, by),
            (5, _) if self.dice[2] < 30 => tasks::squashed(state, id, oid(0), oid(1), by),
            (6, _) => tasks::finish_check(state, check, by),
            (7, _) => tasks::start_fix(state, id, Outcome::GateFailed.into(), by),
            (0, Some(job)) => reviews::request(state, id, job.id().clone(), oid(0), by),
            (1, Some(job)) => {
                let verdict = ReviewVerdict::Pass;
                let report = reviews::Report { verdict, detail: None, findings: Vec::new() };
                reviews::finish(state, id, job, report, by)
            }
            (2, _) => reviews::open_conflict(
                state,
                Conflict { task: id.clone(), onto: oid(0), merge: oid(1), paths: Vec::new() },
                by,
            ),
            (3, _) => {
                reviews::request_pr(state, id, "origin".to_owned().try_into().unwrap(), oid(0), by)
            }
            (4, _) => reviews::opened_pr(state, id, Text::default(), oid(0), by),
            _ => reviews::resolve_conflict(state, id, oid(0), by),
        }
    }

    pub(super) fn edit(&self, state: &State, task: &Task, die: usize) -> Edit {
        use BatonState::*;
        let (text, session) = (Text::default, "s".parse().unwrap());
        let (hold, reply) =
            (HoldId(task.baton.holds_made), Reply { yes: Some(true), words: text() });
        let other = state.board.tasks.keys().cycle().nth(self.dice[2]).cloned();
        match die % 15 {
            0 => Edit::Note(Note::new(Field::Done, text())),
            1 if self.subject > 50 => {
                Edit::Judge { id: "A1".parse().unwrap(), status: Check::Fail, evidence: None }
            }
            1 => Edit::Accept("A1".parse().ok(), text()),
            2 => Edit::Owner(EngineName::codex()),
            3 => Edit::Bind(session),
            4 => Edit::Unbind(session),
            5 => Edit::Raise(Need::Question { text: text(), record: None, count: None }),
            6 => Edit::Raise(Need::Approval { action: text(), text: text() }),
            7 => Edit::Answer(hold, reply),
            8 => Edit::Resolve { which: hold.to_string(), reply },
            9 => Edit::Wait(state.board.jobs.keys().next().cloned().map(Wait::Job)),
            10 => Edit::Retract(text()),
            11..13 => Edit::Wait(other.map(Wait::Task)),
            _ => Edit::State(self.one_of(2, &[Active, Active, Review, Parked, Landed, Closed])),
        }
    }

    pub(super) fn facts(&self) -> batons::Facts {
        batons::Facts {
            now: second(self.now),
            usual_park_end: second(NOW),
            capacity: self.capacity(),
        }
    }
}
