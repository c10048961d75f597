//! Puts events into sentences. An event that is only bookkeeping gets none.

use super::because;
use super::jobs::of_job;
use crate::cli::ui::words::{self, count, duration, list, spaced};
use crate::error::Result;
use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::policy::lanes::Findings;
use crate::projections::history::{Filter, History, Logged};
use crate::runtime::Context;
use crate::tools::audit::proof::{self, Proven};

/// Tells the events of one task or job in order, and remembers what later sentences refer to.
pub(super) struct Teller<'a> {
    ctx: &'a Context,
    history: &'a History,
    /// When the latest wait, attempt or gate run began.
    since: Option<Timestamp>,
    /// The gate run that started last.
    gate: Option<GateStarted>,
    /// The record in which the task last joined the land queue.
    enqueued: u64,
    /// The record that opened the task. A restored task gets its earlier feedback in that same record.
    opened: u64,
    /// The messages that answered a question.
    answers: Vec<MessageId>,
}

impl<'a> Teller<'a> {
    pub fn new(ctx: &'a Context, history: &'a History) -> Self {
        Self { ctx, history, since: None, gate: None, enqueued: 0, opened: 0, answers: Vec::new() }
    }

    pub fn tell(&mut self, logged: &Logged) -> Result<Option<String>> {
        let Some(event) = logged.event.known() else {
            return Ok(Some(format!("A newer lanelog recorded `{}`.", logged.event.type_name())));
        };
        let took = duration(self.since.map(|since| logged.at.since(since)).unwrap_or_default());
        match event {
            Event::TaskLanded(delivery) => return self.landing(logged.seq, delivery),
            Event::JobQueued(_) | Event::AttemptStarted { .. } | Event::AttemptEnded(_) => {
                self.since = Some(logged.at)
            }
            Event::GateStarted(started) => {
                self.since = Some(logged.at);
                self.gate = Some(started.clone());
            }
            Event::MessageSent(sent) if sent.answers.is_some() => self.answers.push(sent.message),
            Event::Enqueued(_) => self.enqueued = logged.seq,
            Event::TaskOpened(_) => self.opened = logged.seq,
            Event::FeedbackGiven { .. } if logged.seq == self.opened => return Ok(None),
            _ => {}
        }
        Ok(self
            .of_task(event, logged.seq)
            .or_else(|| of_job(event, &took))
            .or_else(|| self.of_checks(event, &took))
            .or_else(|| of_delivery(event)))
    }

    fn of_task(&self, event: &Event, seq: u64) -> Option<String> {
        let headline = |brief| Text::headline(&self.ctx.home().load(brief).unwrap_or_default());
        Some(match event {
            Event::TaskOpened(it) => {
                let brief = it.brief.map(|brief| {
                    format!(" Its brief is saved in {}", self.ctx.home().blob(brief).display())
                });
                format!("Created, to land on {}.{}", it.target, brief.unwrap_or_default())
            }
            Event::FeedbackGiven { brief, .. } => {
                format!("Sent back with feedback: {}", headline(*brief))
            }
            Event::DeskRequested(it) => {
                let got = format!(
                    "Got the desk {}, on the branch {}, starting from {}.",
                    it.desk,
                    it.plan.branch,
                    it.plan.start().short()
                );
                match &it.plan.restores {
                    Some(Restored { desk, .. }) => {
                        format!(
                            "{got} It brings back {desk}; for what came before: lanelog why {desk}"
                        )
                    }
                    None => got,
                }
            }
            Event::DeskSaved { saved, .. } => {
                format!(
                    "Commits or edits at its desk that had not landed were saved as {}.",
                    saved.reference
                )
            }
            Event::DeskAbandoned { .. } => "The desk could not be made.".to_owned(),
            Event::DeskRemoved { .. } => "Its desk was removed.".to_owned(),
            Event::LaneClaimed { lane, .. } => format!("Claimed the lane {lane}."),
            Event::PathsClaimed { patterns, .. } => {
                format!("Claimed the paths {}.", list(patterns))
            }
            Event::PermitGranted { paths, reason, .. } => {
                because(format!("You permitted {} to land", list(paths)), Some(reason))
            }
            Event::HoldRaised { need: Need::Question { text, .. }, .. } => {
                format!("Asked: {}", Text::line(text.as_str(), 300))
            }
            Event::HoldRaised { need: Need::WorkerQuestion { text, .. }, .. } => {
                format!("The worker asked: {}", Text::line(text.as_str(), 300))
            }
            Event::CommentAdded { comment, new, .. } => {
                let text = self.ctx.home().load(new.text).unwrap_or_default();
                let place = new.anchor.as_ref().map(|at| format!(" on {}:{}", at.path, at.first));
                let about = match new.source {
                    CommentSource::Check => format!("is the failure of {}", new.author),
                    _ => format!("was made by {}{}", new.author, place.unwrap_or_default()),
                };
                format!("Comment {comment} {about}: {}", Text::line(&text, 200))
            }
            Event::CommentsSent { comments, message, .. } => {
                format!("Message {message} took the worker these comments: {}.", list(comments))
            }
            Event::CommentDismissed { comment, .. } => format!("Comment {comment} was dismissed."),
            Event::CommentsReplied { comments, .. } => {
                format!("The pull request has the answers to these comments: {}.", list(comments))
            }
            Event::MessageSent(_) if self.sends_comments(seq) => return None,
            Event::MessageSent(it) if it.answers.is_none() => {
                let text = self.ctx.home().load(it.text).unwrap_or_default();
                format!("You said, in message {}: {}", it.message, Text::line(&text, 300))
            }
            Event::MessageDelivered { message, .. } if self.answers.contains(message) => {
                "The worker got your answer.".to_owned()
            }
            Event::MessageDelivered { message, .. } => format!("The worker got message {message}."),
            Event::HoldRaised { need: Need::Approval { action, .. }, .. } => {
                because("Asked for approval".to_owned(), Some(action))
            }
            Event::HoldAnswered { reply, .. } => {
                let how = reply.yes.map(|yes| format!(" {}", words::yes_or_no(yes)));
                because(format!("Answered{}", how.unwrap_or_default()), Some(&reply.words))
            }
            Event::ApprovalDecided { reply, .. } => because(
                if reply.yes == Some(true) { "Approved" } else { "Not approved" }.to_owned(),
                Some(&reply.words),
            ),
            Event::BatonNoted { note: Note { field: Field::Decision, text, .. }, .. } => {
                because("Decided".to_owned(), Some(text))
            }
            Event::CriterionSet { criterion: it, .. } if it.status != Check::NotRun => because(
                format!("Acceptance item {} is marked {}", it.id, it.status),
                Some(&it.criterion),
            ),
            Event::BatonParked { until, .. } => format!("Parked until {}.", until.readable()),
            Event::PlanJoined { .. } => "A plan started it.".to_owned(),
            Event::TaskStacked { stack, .. } => {
                format!(
                    "Stacked at {}, on the unlanded work of {}.",
                    stack.base.short(),
                    count(stack.on.len(), "task")
                )
            }
            Event::PlanFrozen { frozen, .. } => {
                format!(
                    "Read the plan from {}, with {}.",
                    frozen.source(),
                    count(frozen.tasks, "task")
                )
            }
            Event::HoldRaised { need: Need::FollowUp { text, .. }, .. } => {
                format!("A worker proposed: {}", Text::line(text.as_str(), 300))
            }
            Event::PlanExtended { key, .. } => format!("You accepted the follow-up {key}."),
            Event::TaskQueued(queued) => format!("Waited in line for {}.", queued.engine),
            Event::PlanEntered { key, .. } => format!("Started {key}."),
            Event::PlanGaveUp { key, detail, .. } => format!("Gave up on {key}: {detail}"),
            Event::PlanPaused { pause, .. } => format!("Paused {pause}"),
            Event::PlanResumed { .. } => "Carried on.".to_owned(),
            Event::ContestDecided { .. } => "Picked as the winner of its best-of run.".to_owned(),
            Event::DriverFinished { outcome: Outcome::Review, .. } => {
                "Stopped for your review.".to_owned()
            }
            Event::DriverFinished { outcome: Outcome::Asked, .. } => {
                "Stopped to wait for your answer.".to_owned()
            }
            Event::DriverFinished { outcome: Outcome::Following, detail, .. } => {
                because("Left to wait for its pull request".to_owned(), detail.as_ref())
            }
            Event::DriverFinished { outcome: Outcome::Commented, .. } => {
                "Stopped short of landing, since it has open comments.".to_owned()
            }
            Event::DriverFinished { outcome: Outcome::Lost, .. } => {
                "The lanelog process that ran it died.".to_owned()
            }
            Event::DriverFinished { outcome: Outcome::Stopped, detail, .. } => {
                because("It was stopped".to_owned(), detail.as_ref())
            }
            Event::DriverFinished { outcome, detail, .. } if *outcome != Outcome::Landed => {
                because(format!("Stopped as {}", spaced(outcome)), detail.as_ref())
            }
            Event::TaskClosed { .. } => "Closed.".to_owned(),
            _ => return None,
        })
    }

    /// Whether the record `seq` sends comments, whose message is lanelog's own wording.
    fn sends_comments(&self, seq: u64) -> bool {
        let sent = self.history.all(&Filter::of_types(&["comment.sent"]).at(seq));
        sent.is_ok_and(|sent| !sent.is_empty())
    }

    fn of_checks(&self, event: &Event, took: &str) -> Option<String> {
        Some(match event {
            Event::Validated(it) if it.ok => {
                let findings: Option<Findings> = self.ctx.home().load_json(it.findings).ok();
                let extent = findings.as_ref().map(extent).unwrap_or_default();
                format!("{} passed the lane check{extent}.", it.commit.short())
            }
            Event::Validated(it) => {
                because(format!("{} failed the lane check", it.commit.short()), it.detail.as_ref())
            }
            Event::HooksFinished(it) => match it.verdict {
                HookVerdict::Passed => format!("{} passed the commit hooks.", it.commit.short()),
                HookVerdict::Skipped => {
                    format!(
                        "You skipped the commit hooks for {}, with --no-verify.",
                        it.commit.short()
                    )
                }
                _ => because(
                    format!("{} did not pass the commit hooks", it.commit.short()),
                    it.detail.as_ref(),
                ),
            },
            Event::WorkHeld(it) => because(
                format!("{} was held for you to look at", it.commit.short()),
                Some(&it.detail),
            ),
            Event::GateFinished(it) => {
                let run = self.gate.as_ref()?;
                let on = match run.purpose {
                    Purpose::Target => {
                        format!("the target branch without this work ({})", run.commit.short())
                    }
                    Purpose::Recipe => {
                        "this work with the target branch's own test set-up".to_owned()
                    }
                    Purpose::Gate | Purpose::Test => run.commit.short().to_owned(),
                };
                match it.verdict {
                    Verdict::Passed => {
                        format!("The gate `{}` passed on {on} in {took}.", run.shown)
                    }
                    Verdict::Interrupted => {
                        because(format!("The gate on {on} was cut off"), it.detail.as_ref())
                    }
                    _ => {
                        because(format!("The gate failed on {on} after {took}"), it.detail.as_ref())
                    }
                }
            }
            Event::ReviewFinished { verdict: ReviewVerdict::Pass, .. } => {
                "The review passed it.".to_owned()
            }
            Event::ReviewFinished { verdict: ReviewVerdict::Block, detail, .. } => {
                because("The review blocked it".to_owned(), detail.as_ref())
            }
            Event::ReviewFinished { detail, .. } => {
                because("The review gave no verdict".to_owned(), detail.as_ref())
            }
            _ => return None,
        })
    }

    fn landing(&self, seq: u64, delivery: &Delivery) -> Result<Option<String>> {
        let Some(Proven { by, landing, gate, .. }) =
            proof::landing_at(self.ctx.home(), self.history, seq)?
        else {
            return Ok(None);
        };
        let locks = self.history.all(&Filter {
            after: self.enqueued,
            through: Some(seq),
            ..Filter::of_types(&["integrator.acquired"])
        })?;
        let session = locks.iter().rev().find_map(|it| match it.event.known() {
            Some(Event::IntegratorAcquired { tasks, session, process, .. })
                if tasks.contains(&delivery.task) =>
            {
                Some((process.pid, session.clone()))
            }
            _ => None,
        });
        // A landing that another process recorded was recovered after its own process died.
        let (pid, session) = session.unwrap_or((by.pid, None));
        let who = match session {
            _ if pid != by.pid => {
                "a lanelog process that died before it could record that".to_owned()
            }
            Some(session) => format!("the session {session}"),
            None if by.role == Role::Driver => "lanelog, in the background".to_owned(),
            None => "you".to_owned(),
        };
        let others: Vec<&Slug> = landing
            .entries
            .iter()
            .filter(|it| it.task != delivery.task)
            .map(|it| &it.slug)
            .collect();
        let batch = if others.is_empty() {
            String::new()
        } else {
            format!(", together with {}", list(&others))
        };
        let via = match &landing.via {
            Via::FastForward => String::new(),
            Via::Push(remote) => format!(" of {remote}"),
            Via::Command => " through `land.command`".to_owned(),
            Via::Forge => String::new(),
        };
        let proof = match (gate, landing.proof) {
            (Some(gate), _) => format!(
                "The files of {} passed `{}`; its output is in {}",
                landing.to.short(),
                gate.started.shown,
                gate.log.display()
            ),
            (None, Proof::Unverified) => "What landed differs from what was checked.".to_owned(),
            (None, Proof::Gated) => "The forge's checks passed on that commit.".to_owned(),
            (None, _) => "No gate was set, so it was not tested.".to_owned(),
        };
        let how = match landing.via {
            Via::Forge => "Its pull request was merged".to_owned(),
            _ => format!("Landed by {who}"),
        };
        Ok(Some(format!(
            "{how}, on {}{via} as {}{batch}. {proof}",
            landing.target,
            delivery.to.short()
        )))
    }
}

/// Says how much a lane check covered.
fn extent(findings: &Findings) -> String {
    let mut extent = format!(": {}", count(findings.files, "file"));
    if !findings.lanes.is_empty() {
        extent += &format!(" in {}", list(&findings.lanes));
    }
    if !findings.quality.is_empty() {
        extent += &format!(", and {}", count(findings.quality.len(), "quality command"));
    }
    extent
}

fn of_delivery(event: &Event) -> Option<String> {
    Some(match event {
        Event::Enqueued(it) => format!("Joined the land queue at {}.", it.commit.short()),
        Event::Promoted { .. } => "You put it at the front of the land queue.".to_owned(),
        Event::Dequeued { .. } => "Left the land queue.".to_owned(),
        Event::Rebased { onto, commit, .. } => {
            format!("Made ready to land on {}, as {}.", onto.short(), commit.short())
        }
        Event::Squashed { commit, .. } => {
            format!("Squashed for its pull request, as {}.", commit.short())
        }
        Event::LandingPostponed(it) => {
            because("It could not land yet".to_owned(), Some(&it.detail))
        }
        Event::LandingBounced { setback, .. } => {
            because("It could not land, and left the queue".to_owned(), Some(&setback.detail))
        }
        Event::LandingAborted { detail, .. } => {
            because("A landing was given up".to_owned(), Some(detail))
        }
        Event::LandingSkipped { tip, .. } => {
            format!(
                "Nothing was left to land: the target branch had all of its changes at {}.",
                tip.short()
            )
        }
        Event::ConflictOpened(it) => format!(
            "A worker was asked to resolve its conflict with {}, in {}.",
            it.onto.short(),
            list(&it.paths)
        ),
        Event::ConflictResolved { commit, .. } => {
            format!("The conflict was resolved, as {}.", commit.short())
        }
        Event::PrOpened { url, commit, .. } => {
            format!("{} went into the pull request {url}", commit.short())
        }
        Event::PrUnfollowed { .. } => "You stopped following its pull request.".to_owned(),
        Event::PrClosed { .. } => "Its pull request was closed.".to_owned(),
        Event::CiFinished(it) if it.passed => {
            format!("{} passed {} on the forge.", it.commit.short(), list(&it.checks))
        }
        Event::CiFinished(it) => {
            because("The forge's checks did not pass".to_owned(), it.detail.as_ref())
        }
        _ => return None,
    })
}
