//! One event of the ledger.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, DIM, Page, styled};
use crate::cli::ui::words;
use crate::events::{Actor, Event, JobId, Need, Slug, TaskId, Text, Wait};
use crate::platform::clock::Timestamp;
use crate::projections::history::Logged;

#[derive(Serialize)]
pub struct EventView {
    seq: u64,
    n: u32,
    at: Timestamp,
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Slug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<JobId>,
    by: Actor,
    /// The event's own fields, as they are stored.
    #[serde(flatten)]
    details: Map<String, Value>,
    #[serde(skip)]
    gist: String,
}

impl From<Logged> for EventView {
    fn from(Logged { seq, n, at, by, event, task, slug, job }: Logged) -> Self {
        let mut details: Map<String, Value> =
            serde_json::from_str(&event.json()).unwrap_or_default();
        // These fields have a place of their own in the view.
        details.retain(|name, _| {
            !["seq", "n", "at", "type", "task", "task_id", "job", "by"].contains(&name.as_str())
        });
        let gist = event.known().map_or_else(|| Value::from(details.clone()).to_string(), gist);
        Self {
            seq,
            n,
            at,
            r#type: event.type_name(),
            task: slug,
            task_id: task,
            job,
            by,
            details,
            gist,
        }
    }
}

impl Report for EventView {
    fn page(&self) -> Page {
        let place = styled(DIM, format!("{:>4} {} ", self.seq, self.at.readable()));
        let task = self.task.as_ref().map(|task| format!("{task}  ")).unwrap_or_default();
        place
            .plain(format!("{:<20} ", self.r#type))
            .styled(BOLD, task)
            .plain(self.gist.replace('\n', " "))
            .into()
    }
}

/// Returns the few words that follow an event's type in a listing.
fn gist(event: &Event) -> String {
    use Event::*;
    let because = |what: String, detail: &Option<Text>| {
        detail.as_ref().map_or(what.clone(), |detail| format!("{what}: {detail}"))
    };
    match event {
        LedgerCreated { ledger } => ledger.to_string(),
        TailCut { saved_as, bytes, .. } => format!("{bytes} bytes, saved as {saved_as}"),
        HeadRebuilt { was } => format!("it was {was}"),
        Recovered(it) => {
            format!("{} lost; {}; see {}", words::count(it.lost, "record"), it.cause, it.saved_as)
        }
        AnchorsDisowned { hashes } => words::count(hashes.len(), "anchor"),
        ProjectRegistered { root, .. } | ProjectMoved { root, .. } => root.display().to_string(),
        TaskOpened(opened) => opened.goal.to_string(),
        BatonStateSet { state, .. } => state.to_string(),
        BatonPlaced { place, .. } => place.path.display().to_string(),
        BatonParked { until, .. } => format!("until {}", until.readable()),
        BatonNoted { note, .. } => format!("{}: {}", words::spaced(note.field), note.text),
        CriterionSet { criterion, .. } => {
            format!("{} {}: {}", criterion.id, criterion.status, criterion.criterion)
        }
        WaitSet { on, .. } => match on {
            None => "waits on nobody".to_owned(),
            Some(Wait::Lead) => "waits on the lead".to_owned(),
            Some(Wait::User) => "waits on the user".to_owned(),
            Some(Wait::Job(job)) => format!("waits on job {job}"),
            Some(Wait::Task(task)) => format!("waits on task {task}"),
        },
        BatonRetracted { start, .. } => start.to_string(),
        OwnerSet { owner, .. } => owner.to_string(),
        SessionBound { session, .. } | SessionUnbound { session, .. } => session.to_string(),
        JobAttached { job_id, .. } => job_id.to_string(),
        JobReturned { job_id, state, .. } => format!("{job_id} {}", words::spaced(state)),
        BatonSnapped { snap, .. } => snap.reason.to_string(),
        HoldRaised { hold, need, .. } => match need {
            Need::Question { text, .. }
            | Need::WorkerQuestion { text, .. }
            | Need::FollowUp { text, .. } => {
                format!("{hold} {text}")
            }
            Need::Approval { action, .. } => format!("{hold} approve {action}"),
            Need::Collect { job_id } => format!("{hold} collect {job_id}"),
        },
        HoldAnswered { hold, reply, .. } | ApprovalDecided { hold, reply, .. } => match reply.yes {
            Some(yes) => format!("{hold} {}: {}", words::yes_or_no(yes), reply.words),
            None => format!("{hold}: {}", reply.words),
        },
        MessageSent(sent) => format!("message {}", sent.message),
        MessageDelivered { message, job_id, .. } => format!("message {message}, in job {job_id}"),
        WorkHeld(held) => held.detail.to_string(),
        HoldCleared { hold, .. } => hold.to_string(),
        DriverStarted { process, .. }
        | DriverHandedOver { process, .. }
        | HolderConfirmedDead { process, .. } => {
            format!("process {}", process.pid)
        }
        TaskQueued(queued) => format!("for {}", queued.engine),
        DriverFinished { outcome, detail, .. } => because(words::spaced(outcome), detail),
        DeskRequested(desk) => {
            format!("{} on {}, from {}", desk.desk, desk.plan.branch, desk.plan.start().short())
        }
        DeskOpened { desk, .. }
        | DeskAbandoned { desk, .. }
        | DeskRemovalStarted { desk, .. }
        | DeskRemoved { desk, .. } => desk.to_string(),
        DeskMoved { desk, worktree, .. } => format!("{desk} to {}", worktree.path.display()),
        DeskSaved { desk, saved, .. } => format!("{desk} as {}", saved.reference),
        DatabaseRequested { desk, name, .. } => format!("{name} for {desk}"),
        DatabaseReleased { desk, dropped, .. } => {
            format!("{desk}, {}", if *dropped { "dropped" } else { "not dropped" })
        }
        WorktreePruned { worktree, paths, .. } => {
            format!("{} {}", worktree.display(), paths.join(", "))
        }
        AsideRemoved { worktree, paths, bytes, .. } => {
            format!("{paths} of {}, {}", worktree.display(), words::bytes(*bytes))
        }
        DeskAdvanced { base, .. } => format!("to {}", base.short()),
        BudgetSet { cap, .. } => cap.to_string(),
        ScopeSet { scope, .. } => {
            words::list(scope.lanes.iter().map(ToString::to_string).chain(scope.allow.clone()))
        }
        LaneClaimed { lane, .. } => lane.to_string(),
        PathsClaimed { patterns, .. } => patterns.join(", "),
        Validated(verdict) => because(
            format!("{} {}", verdict.commit.short(), if verdict.ok { "passed" } else { "failed" }),
            &verdict.detail,
        ),
        PermitGranted { paths, reason, .. } => format!("{}: {reason}", paths.join(", ")),
        JobQueued(queued) => format!("{} ({}, {})", queued.job, queued.kind, queued.access),
        JobAdmitted { job, .. } | StopRequested { job } | JobCollected { job } => job.to_string(),
        AttemptStarted { job, attempt, engine, basis, .. } => {
            let binding = basis.reading.as_ref().and_then(|reading| reading.binding());
            let at = binding
                .map(|window| format!(" at {} in {}", window.pct, window.name))
                .unwrap_or_default();
            format!("{job} #{attempt} on {engine}{at}, {}", words::spaced(basis.money))
        }
        AttemptReserved { job, reserved } => {
            format!("{job} has spent {}, and may go up to {}", reserved.spent, reserved.up_to)
        }
        GuardDenied(denied) => format!("{} {}: {}", denied.job, denied.rule, denied.what),
        AttemptEnded(ended) => because(
            format!("{} #{} {}", ended.job, ended.attempt, words::spaced(ended.state)),
            &ended.detail,
        ),
        JobRouted { job, route, .. } => format!("{job}: {route}"),
        JobDeferred { job, deferral } => format!("{job}: {}", deferral.reason),
        EngineSpent(spent) => format!("{} until {}", spent.engine, spent.until.readable()),
        EngineCleared { engine } | LoginRefused { engine, .. } => engine.to_string(),
        JobEnded(ended) => {
            let changed = words::count(ended.files_changed, "file");
            because(
                format!("{} {}, {changed} changed", ended.job, words::spaced(ended.state)),
                &ended.detail,
            )
        }
        GateStarted(gate) => format!("{} on {}", gate.shown, gate.commit.short()),
        GateFinished(gate) => because(words::spaced(gate.verdict), &gate.detail),
        Enqueued(entry) => format!("{} at {}", entry.branch, entry.commit.short()),
        Rebased { onto, commit, .. } => format!("onto {}, now {}", onto.short(), commit.short()),
        IntegratorAcquired { process, tasks, .. } => {
            format!("process {}, for {}", process.pid, words::count(tasks.len(), "task"))
        }
        IntegratorReleased { broken, .. } => {
            broken.as_ref().map(|reason| format!("broken: {reason}")).unwrap_or_default()
        }
        LandingStarted(it) | LandingCompleted(it) => {
            let others: String =
                it.entries.iter().skip(1).map(|part| format!(", with {}", part.slug)).collect();
            format!("{} {}..{}, {}{others}", it.target, it.from.short(), it.to.short(), it.proof)
        }
        TaskLanded(it) => {
            format!("{} {}..{}, {}", it.target, it.from.short(), it.to.short(), it.proof)
        }
        LandingSkipped { tip, .. } => format!("{} has every change already", tip.short()),
        LandingPostponed(it) | LandingBounced { setback: it, .. } => {
            let onto =
                it.onto.as_ref().map(|onto| format!(" onto {}", onto.short())).unwrap_or_default();
            format!("{}{onto}: {}", it.commit.short(), it.detail)
        }
        DeskKept { detail, .. } | LandingAborted { detail, .. } => detail.to_string(),
        ReviewRequested { job_id, commit, .. } => format!("of {}, as {job_id}", commit.short()),
        ReviewFinished { verdict, detail, .. } => because(verdict.to_string(), detail),
        ConflictOpened(conflict) => conflict.paths.join(", "),
        ConflictResolved { commit, .. } => format!("as {}", commit.short()),
        PrRequested { remote, commit, .. } => format!("{} to {remote}", commit.short()),
        PrOpened { url, .. } => url.to_string(),
        PrObserved { standing, .. } => standing.detail.to_string(),
        PrCaughtUp(it) => format!("with {}, at {}", it.pushed.short(), it.commit.short()),
        PrMerged { commit, .. } => format!("as {}", commit.short()),
        CiFinished(it) => {
            let verdict = if it.passed { "passed" } else { "did not pass" };
            because(format!("{} {verdict}", it.commit.short()), &it.detail)
        }
        CommentAdded { comment, new, .. } => {
            let place = new.anchor.as_ref().map(|at| format!(", on {}:{}", at.path, at.first));
            format!("{comment}, by {}{}", new.author, place.unwrap_or_default())
        }
        CommentsSent { comments, message, .. } => {
            format!("{}, in message {message}", words::list(comments))
        }
        CommentDismissed { comment, .. } => comment.to_string(),
        CommentsReplied { comments, .. } => words::list(comments),
        ReviewSeen { commit, .. } => commit.short().to_owned(),
        ShipPlanned(it) => format!("{} {}..{}", it.label, it.base.short(), it.source.short()),
        ShipStarted(it) => format!("{}, as {}", words::spaced(it.mode), it.run),
        ShipRehearsed(it) | ShipExecuted(it) => because(it.outcome.to_string(), &it.detail),
        JobStalled { job, attempt } => format!("{job} #{attempt}"),
        JobOrphaned { job }
        | TreeUnresolved { job }
        | TreeConfirmedDead { job }
        | JobArchived { job } => job.to_string(),
        JobRevived { job, supervisor } => format!("{job}, with process {}", supervisor.pid),
        JobContinued { job, sequel } => format!("{job}, as {sequel}"),
        RequestQueued(requested) => requested.shown.to_string(),
        RequestClaimed { process, .. } => format!("process {}", process.pid),
        RequestReturned { failure, .. } => {
            failure.as_ref().map(Text::to_string).unwrap_or_default()
        }
        ContestEntered { entrant, .. } => format!("{}, as {}", entrant.label, entrant.job),
        ContestDecided { slug, .. } => format!("picked, and now named {slug}"),
        PlanFrozen { frozen, .. } => {
            format!("{}, {}", frozen.source(), words::count(frozen.tasks, "task"))
        }
        CheckFinished(check) => match check.failure {
            Some(failure) => because(words::spaced(failure), &check.detail),
            None => format!("{} passed {}", check.commit.short(), words::spaced(check.check)),
        },
        HooksFinished(it) => {
            because(format!("{} {}", it.commit.short(), words::spaced(it.verdict)), &it.detail)
        }
        Squashed { from, commit, .. } => format!("{}, as {}", from.short(), commit.short()),
        FixStarted { cause, detail, .. } => because(words::spaced(cause), detail),
        PlanEntered { key, .. } | PlanRestarted { key, .. } | PlanExtended { key, .. } => {
            key.to_string()
        }
        PlanGaveUp { key, detail, .. } => format!("on {key}: {detail}"),
        PlanPaused { pause, .. } => pause.to_string(),
        TaskStacked { stack, .. } => {
            format!("on {}, at {}", words::count(stack.on.len(), "task"), stack.base.short())
        }
        RequestClosed { .. }
        | PlanJoined { .. }
        | PlanDrafting { .. }
        | PlanResumed { .. }
        | BatonKept { .. }
        | BatonReopened { .. }
        | BatonSeated { .. }
        | ContestOpened { .. }
        | ContestJoined { .. }
        | FeedbackGiven { .. }
        | GateSet { .. }
        | CommandSet { .. }
        | ClaimsReleased { .. }
        | SlotReleased { .. }
        | WorkerCodeFound { .. }
        | TaskClosed { .. }
        | PrUnfollowed { .. }
        | PrClosed { .. }
        | Promoted { .. }
        | Dequeued { .. } => String::new(),
    }
}
