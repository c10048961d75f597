//! What a key does to the work. Each runs lanelog again, with the words that a person would type, and
//! apart from this process, so that quitting cuts nothing short.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Message, Post, detail};
use crate::cli::ui::page::{BUSY, DIM, Line, Page, styled};
use crate::cli::ui::views::Subject;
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
    /// Its slug, job id or inbox item, which is unique in `project`.
    pub name: String,
    project: PathBuf,
    /// The branch and project that it would land in.
    destination: String,
}

pub struct Outcome {
    pub ok: bool,
    pub headline: String,
    pub page: Page,
}

impl Target {
    pub fn of(ctx: &Context, subject: &Subject, action: Action) -> Result<Self> {
        let (subject, refuse) = (subject.clone(), |why: &str| Code::Usage.because(why));
        if let (TaskOrJob::Job(job), Action::Stop) = (&subject.thing, action) {
            let (name, project) = (job.to_string(), ctx.caller.cwd.clone());
            return Ok(Self { subject, name, project, destination: String::new() });
        }
        let task = detail::task_of(ctx, &subject.thing)?.ok_or_else(|| {
            refuse("this job belongs to no task, so it can only be stopped (press s)")
        })?;
        if let Some(why) = action.objection(ctx, &task) {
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
    /// Where `go` would do something else than the key says: begin a new task under a slug that is free
    /// again, or start a worker.
    fn objection(self, ctx: &Context, task: &Task) -> Option<&'static str> {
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

    /// Returns what to show until it is over.
    pub fn start(self, ctx: &Context, target: &Target, text: &str, post: &Post) -> Result<Line> {
        // The task may have moved on while the question was open.
        let target = Target::of(ctx, &target.subject, self)?;
        Ok(run(ctx, &target.project, &self.words(&target.name, text), post))
    }
}

pub fn read_meters(ctx: &Context, post: &Post) -> Line {
    run(ctx, &ctx.caller.cwd, &["meter", "--fresh"].map(str::to_owned), post)
}

fn run(ctx: &Context, dir: &Path, words: &[String], post: &Post) -> Line {
    let typed =
        words.iter().fold("lanelog".to_owned(), |line, word| format!("{line} {}", quote(word)));
    let (mut command, post, shown) =
        (child::command(child::this_program()), post.clone(), typed.clone());
    // Under `demo` that is not this process's own environment.
    command.env_clear().envs(ctx.caller.env.iter());
    command.arg("-C").arg(dir).args(words).env_remove("CLICOLOR_FORCE");
    // The usage rows say what it found.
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

/// Through a file, since a pipe would break when `top` quits.
fn output_of(mut command: Command) -> io::Result<(bool, String)> {
    let mut output = tempfile::tempfile()?;
    command.stdout(output.try_clone()?).stderr(output.try_clone()?);
    let ok = child::in_new_session(&mut command).status()?.success();
    output.rewind()?;
    Ok((ok, String::from_utf8_lossy(&files::read_capped(output, OUTPUT_BYTES)?).into_owned()))
}
