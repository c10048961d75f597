//! What a key does to the work.
//!
//! Each action runs lanelog again, with the words that a person would type. That process has a
//! session of its own, so quitting `top` cuts nothing short.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::overview::Subject;
use super::{Message, Post, detail};
use crate::cli::ui::page::{BUSY, DIM, Line, Page, styled};
use crate::error::{Code, Result};
use crate::platform::{child, files};
use crate::policy::argv::quote;
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

const OUTPUT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Answer { yes: bool },
    Feedback,
    Enqueue,
    Land,
    Stop,
}

/// What an action is done to.
#[derive(Clone)]
pub struct Target {
    pub subject: Subject,
    /// The task's name, the job's id or the inbox item, which is unique within `project`.
    pub name: String,
    project: PathBuf,
    /// The branch and project that the task would land in.
    destination: String,
}

/// How an action's command ended, and what it printed.
pub struct Outcome {
    pub ok: bool,
    pub headline: String,
    pub page: Page,
}

impl Target {
    /// Returns the target, or an error that says why the action does not apply to this row.
    pub fn of(ctx: &Context, subject: &Subject, action: Action) -> Result<Self> {
        let subject = subject.clone();
        let refuse = |why: &str| Code::Usage.because(why);
        if let (TaskOrJob::Job(job), Action::Stop) = (&subject.thing, action) {
            let name = job.to_string();
            let project = ctx.caller.cwd.clone();
            return Ok(Self { subject, name, project, destination: String::new() });
        }
        let task = detail::task_of(ctx, &subject.thing)?.ok_or_else(|| {
            refuse("this job belongs to no task, so it can only be stopped (press s)")
        })?;
        if let Some(why) = action.why_not(ctx, &task) {
            return Err(refuse(&format!("{} {why}", task.slug)));
        }
        let name = match (action, &subject.item) {
            (Action::Answer { .. }, Some((id, _))) => format!("{}:{id}", task.slug),
            (Action::Answer { .. }, None) => {
                return Err(refuse("select an item of the inbox to answer"));
            }
            _ => task.slug.to_string(),
        };
        let project = ctx.project(&task.project)?.root.clone();
        let destination = format!("{} in {}", task.target, project.display());
        Ok(Self { subject, name, project, destination })
    }
}

impl Action {
    /// Says why the action does not apply to the task, if it does not. Without this check, `go`
    /// could do more than the key says: begin a new task under a closed one's name, or start a
    /// worker.
    fn why_not(self, ctx: &Context, task: &Task) -> Option<&'static str> {
        let state = ctx.state();
        let is_busy = state.holder_of(task).is_some() || state.board.jobs_of(task).next().is_some();
        Some(match self {
            _ if !state.board.tasks.contains_key(&task.id) => "is closed",
            Self::Answer { .. } => return None,
            Self::Stop => return (!is_busy).then_some("is not running"),
            _ if task.plan().is_some() => "is a plan; select one of its tasks",
            _ if task.contest().is_some() => {
                "is a best-of run; pick its winner with `lanelog compare`"
            }
            _ if is_busy => "is being worked on; wait, or press s to stop it",
            Self::Land if task.work().job_due => {
                "has work that no job has finished; press f to send a worker again"
            }
            Self::Feedback | Self::Enqueue | Self::Land => return None,
        })
    }

    pub fn prompt(self, Target { name, destination, .. }: &Target) -> String {
        match self {
            Self::Answer { yes: true } => format!("Yes to {name}, in these words: "),
            Self::Answer { yes: false } => format!("No to {name}, because: "),
            Self::Feedback => format!("Feedback for {name}: "),
            Self::Enqueue => format!("Queue {name} to land?"),
            Self::Land => format!("Test {name} and land it on {destination}?"),
            Self::Stop => format!("Stop {name}? Its work so far is kept."),
        }
    }

    fn words(self, name: &str, text: &str) -> Vec<String> {
        let reply;
        let words: &[&str] = match self {
            Self::Answer { yes } => {
                reply = format!("--{}={text}", if yes { "grant" } else { "deny" });
                &["inbox", "answer", name, &reply]
            }
            Self::Feedback => &["go", "--name", name, "--", text],
            Self::Enqueue => &["land", "enqueue", name],
            Self::Land => &["go", "--name", name, "--land", "--fix", "0"],
            Self::Stop => &["stop", name],
        };
        words.iter().map(ToString::to_string).collect()
    }

    /// Starts the action's command, and returns the line to show until it ends.
    pub fn start(self, ctx: &Context, target: &Target, text: &str, post: &Post) -> Result<Line> {
        // The task may have moved on while the question was open.
        let target = Target::of(ctx, &target.subject, self)?;
        Ok(run(ctx, &target.project, &self.words(&target.name, text), post))
    }
}

pub fn read_meters(ctx: &Context, post: &Post) -> Line {
    run(ctx, &ctx.caller.cwd, &["meter", "--fresh"].map(str::to_owned), post)
}

/// Runs lanelog on another thread, which posts the outcome. Returns the command line, for showing.
fn run(ctx: &Context, dir: &Path, words: &[String], post: &Post) -> Line {
    let typed =
        words.iter().fold("lanelog".to_owned(), |line, word| format!("{line} {}", quote(word)));
    let post = post.clone();
    let shown = typed.clone();
    let mut command = child::command(child::this_program());
    // Under `demo`, the caller's environment differs from this process's own.
    command.env_clear().envs(ctx.caller.env.iter());
    command.arg("-C").arg(dir).args(words).env_remove("CLICOLOR_FORCE");
    // What `meter` prints makes no headline, because the rows of usage show it.
    let is_meter = words[0] == "meter";
    std::thread::spawn(move || {
        let (ok, output) = output_of(command).unwrap_or_else(|why| (false, why.to_string()));
        let mut page = Page::from(styled(DIM, format!("$ {shown}")));
        page.text("", &output);
        let is_news = |line: &&str| !line.is_empty() && !line.starts_with("warning:");
        let headline =
            output.lines().find(is_news).filter(|_| !is_meter).unwrap_or(&shown).to_owned();
        post.send(Message::Finished(Outcome { ok, headline, page }))
    });
    styled(BUSY, "$ ").plain(typed)
}

/// Runs a command, and returns whether it succeeded and what it printed. The output goes through a
/// file, since a pipe would break when `top` quits.
fn output_of(mut command: Command) -> io::Result<(bool, String)> {
    let mut output = tempfile::tempfile()?;
    command.stdout(output.try_clone()?).stderr(output.try_clone()?);
    let ok = child::in_new_session(&mut command).status()?.success();
    output.rewind()?;
    Ok((ok, String::from_utf8_lossy(&files::read_capped(output, OUTPUT_BYTES)?).into_owned()))
}
