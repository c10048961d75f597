//! Decides what an attempt is told, and in which conversation.

use super::conversation;
use super::{Request, handover};
use crate::engines::{Launch, Opening};
use crate::error::Result;
use crate::events::Access;
use crate::platform::{files, secrets};
use crate::policy::dialogue::{self, Told};
use crate::projections::{Job, Message, Task};
use crate::runtime::{Context, JobFolder};

pub(super) struct Briefing {
    pub text: String,
    pub opening: Opening,
    /// The messages in the text that no engine has acknowledged yet.
    pub new_messages: Vec<Message>,
}

/// Returns the task whose user can talk to this job's worker. A job that only reads has none, unless it
/// drafts a plan.
pub(super) fn task_of<'a>(ctx: &'a Context, job: &Job) -> Option<&'a Task> {
    let queued = &job.queued;
    let task = ctx.state().board.tasks.get(queued.task.as_ref()?)?;
    let is_worker = queued.access == Access::Write && !queued.is_user_command();
    (is_worker || task.is_draft()).then_some(task)
}

/// Returns the briefing of the job's latest attempt, and changes `launch` to suit it.
pub(super) fn prepare(
    ctx: &Context,
    job: &Job,
    request: &Request,
    launch: &mut Launch,
    folder: &JobFolder,
) -> Result<Briefing> {
    if request.is_attached {
        return Ok(Briefing {
            text: String::new(),
            opening: Opening::Attached,
            new_messages: Vec::new(),
        });
    }
    let whole = handover::write_brief(ctx, job, request, folder)?;
    let mut briefing = Briefing { text: whole, opening: Opening::Whole, new_messages: Vec::new() };
    let Some(task) = task_of(ctx, job) else { return Ok(briefing) };

    // A second attempt follows a limit or a stall, and is told of that in a new conversation.
    let own = conversation::to_resume(ctx, task, job).filter(|_| job.attempts.len() == 1);
    if let Some((own, follow_up)) = own.as_ref().zip(request.follow_up.as_ref()) {
        launch.resumes = Some(own.id.clone());
        briefing.text = follow_up.clone();
        briefing.opening = Opening::FollowUp;
    }
    let (mut earlier, new): (Vec<Message>, _) =
        task.work().dialogue.messages.iter().cloned().partition(|message| message.is_delivered);
    earlier.retain(|message| !task.work().comments.are_done_with(message.id));
    if own.is_some_and(|own| launch.resumes == Some(own.id)) {
        earlier.clear();
    }
    if earlier.is_empty() && new.is_empty() {
        return Ok(briefing);
    }

    let all_told = |messages: &[Message]| -> Result<Vec<Told>> {
        messages.iter().map(|message| told(ctx, message)).collect()
    };
    briefing.text = dialogue::with_messages(&briefing.text, &all_told(&earlier)?, &all_told(&new)?);
    briefing.new_messages = new;
    // A command engine may read its brief from a file, and the ledger fixes the bytes of the job's own.
    let file = folder.brief_with_messages();
    files::replace(&file, briefing.text.as_bytes())?;
    launch.argv = launch.argv.replacing(&folder.brief().to_string_lossy(), &file.to_string_lossy());
    Ok(briefing)
}

/// Returns a message as a worker is told it.
pub(super) fn told(ctx: &Context, message: &Message) -> Result<Told> {
    Ok(Told {
        text: secrets::mask(&ctx.home().load(message.text)?),
        question: message.answers.as_ref().map(|answered| answered.question.clone()),
    })
}
