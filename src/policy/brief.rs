//! Checks the brief that the user gave, and writes the prompt that the worker reads.

use std::fmt::Write;

use super::gate::GateCommand;
use super::message::{CLOSES, OPENS};
use crate::error::{Code, Result};
use crate::events::Access;
use crate::limits;

/// Text that says what to do: UTF-8, not blank, and within the limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Brief(String);

impl Brief {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let refuse =
            |why: &str, hint: &str| Code::BadBrief.because(format!("the brief {why}")).hint(hint);
        if bytes.len() > limits::BRIEF_BYTES {
            return Err(refuse(
                "is over the limit of 4 MiB",
                "put the bulk in a file, and name the file in the brief",
            ));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse("is not UTF-8 text", "save it as UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Err(refuse(
                "is empty",
                "say what to do, as in `lanelog go \"Fix the failing test\"`",
            ));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a task's next job has to know.
#[derive(Debug, Default)]
pub struct PromptContext {
    pub brief: String,
    /// The user's feedback on earlier work, oldest first.
    pub feedback: Vec<String>,
    /// How many pieces of that feedback the worker's own conversation holds already.
    pub feedback_told: usize,
    pub worked_on_before: bool,
    /// What the worker reported when it last finished.
    pub summary: Option<String>,
    /// Where the user was when they asked, unless that was the repository's root.
    pub folder: Option<String>,
    /// The task's own gate, if it does not run at the root.
    pub gate_in_folder: Option<GateCommand>,
    /// The description of the lanes and paths that the task may change.
    pub boundary: Option<String>,
    /// What the worker is told of the tasks that its own depends on.
    pub dependencies: Option<String>,
    /// How to propose more work, if the task is in a plan.
    pub follow_ups: Option<String>,
    pub failed_validation: Option<String>,
    pub failed_gate: Option<FailedGate>,
    /// The findings and failed checks that the work has been sent back for, as a worker is told them.
    pub comments: Option<String>,
    /// The report of a review that blocked the work, if its findings were never recorded one by one.
    pub blocked_by: Option<String>,
    /// The files that conflict with the target.
    pub conflicts: Vec<String>,
    pub refused_commit: Option<RefusedCommit>,
    /// There is none if the user has given the message.
    pub message: Option<MessageRequest>,
}

/// What a worker is told so that it can propose a message.
#[derive(Debug)]
pub struct MessageRequest {
    /// The latest subjects of the target's log, newest first.
    pub subjects: Vec<String>,
    /// Whether the message is for all of the task's work, and not for this job's alone.
    pub covers_task: bool,
    /// The text that lands unless the worker proposes another.
    pub earlier: Option<String>,
}

impl MessageRequest {
    fn tell(&self) -> String {
        let extent = if self.covers_task {
            "the whole task, as the one commit that it lands as"
        } else {
            "what you change this time"
        };
        let mut text = format!(
            "In your final message, propose a commit message for {extent}: a subject, and a body if \
             the reason needs one. Put it between a line `{OPENS}` and a line `{CLOSES}`."
        );
        if !self.subjects.is_empty() {
            text += " Match the style of the repository's latest subjects:\n\n";
            text += &indented(&self.subjects.join("\n"));
        }
        if let Some(earlier) = &self.earlier {
            text = format!("{}\n\nIf you propose none, this one stands:\n\n", text.trim_end());
            text += &indented(earlier);
        }
        text
    }
}

/// What a worker is told of the commit hook that refused its work.
#[derive(Debug)]
pub struct RefusedCommit {
    /// Which hook refused, in one line.
    pub what: String,
    /// The commit message that the hooks were given.
    pub message: String,
    /// The end of the hook's output.
    pub output: String,
}

impl RefusedCommit {
    fn tell(&self) -> String {
        format!(
            "{}. Fix the cause, in the files or in the commit message that you propose. Do not weaken \
             the hook. Its output ended with:\n\n{}\nThe commit message was:\n\n{}",
            self.what,
            indented(&self.output),
            indented(&self.message)
        )
    }
}

/// What a worker is told of the gate that its work failed.
#[derive(Debug)]
pub struct FailedGate {
    /// How the gate failed, in one line.
    pub what: String,
    /// The end of the gate's output.
    pub output: String,
    /// Files at the desk that the commit does not hold.
    pub unseen: Vec<String>,
    /// Whether the gate fails without the work too.
    pub is_target_red: bool,
}

impl FailedGate {
    fn tell(&self) -> String {
        let mut text = format!("{}. Fix the cause. Do not weaken the check.", self.what);
        if self.is_target_red {
            text += " The target branch fails this gate too, without your work, so the cause may be older than your changes.";
        }
        text += " Its output ended with:\n\n";
        text.extend(self.output.lines().map(|line| format!("    {line}\n")));
        if !self.unseen.is_empty() {
            text += "\nThe gate runs on a fresh checkout of the commit. These files of yours are not in it, since git \
                ignores them or they were left out. If the work relies on one, move it to a path that is committed, \
                or have the build make it:\n\n";
            text.extend(self.unseen.iter().map(|path| format!("- {path}\n")));
        }
        text
    }
}

impl PromptContext {
    /// Returns what a new conversation starts with: the brief, and a section for each thing that the worker has
    /// to know.
    pub fn tell(&self) -> String {
        let mut text = self.brief.clone();
        let mut section = |title: &str, body: &str| add_section(&mut text, title, body);
        if let Some(folder) = &self.folder {
            let mut place = format!(
                "The user asked for this from the folder `{folder}`. You start at the repository's root."
            );
            if let Some(GateCommand { argv, folder }) = &self.gate_in_folder {
                place += &format!(
                    " Your work must pass `{}`, which runs in `{folder}`.",
                    argv.as_typed()
                );
            }
            section("Where the user is", &place);
        }
        if let Some(boundary) = &self.boundary {
            section("Your boundary", boundary);
        }
        if let Some(dependencies) = &self.dependencies {
            section("What this builds on", dependencies);
        }
        if let Some(how) = &self.follow_ups {
            section("Work outside this task", how);
        }
        if self.worked_on_before {
            let mut body = "Earlier work on this task is in this worktree. Build on it.".to_owned();
            if let Some(summary) = &self.summary {
                body += &format!(" The last worker reported:\n\n{}", indented(summary));
            }
            section("Where things stand", &body);
        }
        self.add_news(&mut text, &self.feedback);
        text
    }

    /// Returns what is new, for a worker that goes on in its own conversation.
    pub fn follow_up(&self) -> String {
        let mut text = "Carry on with your task, under the same rules. The worktree may have changed since you last looked.".to_owned();
        if let Some(boundary) = &self.boundary {
            add_section(&mut text, "Your boundary", boundary);
        }
        self.add_news(&mut text, self.feedback.get(self.feedback_told..).unwrap_or_default());
        text
    }

    fn add_news(&self, text: &mut String, feedback: &[String]) {
        let mut section = |title: &str, body: &str| add_section(text, title, body);
        for (index, words) in feedback.iter().enumerate() {
            let is_latest = index + 1 == feedback.len();
            section(if is_latest { "Feedback to act on" } else { "Earlier feedback" }, words);
        }
        if let Some(refused) = &self.refused_commit {
            section("A commit hook refused it", &refused.tell());
        }
        if let Some(complaint) = &self.failed_validation {
            section("Validation failed", complaint);
        }
        if let Some(failed) = &self.failed_gate {
            section("The gate failed", &failed.tell());
        }
        if let Some((title, body)) = self.comments.as_ref().and_then(|it| it.split_once("\n\n")) {
            section(title, body);
        }
        if let Some(report) = &self.blocked_by {
            let report: Vec<String> = report.lines().map(|line| format!("    {line}")).collect();
            section(
                "A review blocked it",
                &format!("Mend what it found, or say why it is mistaken.\n\n{}", report.join("\n")),
            );
        }
        if !self.conflicts.is_empty() {
            let advice = "Other work has landed, and has been merged into these files. Between `<<<<<<<` and `=======` is \
                this task's side, and after it the other. Keep what both meant, and remove every marker. Only edit files; \
                the rest is done for you.";
            section(
                "Conflicts to resolve",
                &format!("{advice}\n\n- {}", self.conflicts.join("\n- ")),
            );
        }
        if let Some(request) = &self.message {
            section("The commit message", &request.tell());
        }
    }
}

fn add_section(text: &mut String, title: &str, body: &str) {
    text.truncate(text.trim_end().len());
    let _ = write!(text, "\n\n## {title}\n\n{}\n", body.trim_end());
}

/// How far an attempt got, for the worker that takes over from it.
#[derive(Debug, Default)]
pub struct Handover {
    /// What became of the attempt, as the end of a sentence.
    pub ending: &'static str,
    /// The last things that the worker said and did.
    pub steps: Vec<String>,
    pub files: Vec<String>,
    pub diff: String,
    pub diff_is_whole: bool,
}

impl Handover {
    /// Returns the brief, followed by what the earlier attempt did.
    pub fn tell(&self, brief: &str) -> String {
        const FILES: usize = 200;
        let mut text = format!(
            "{}\n\n## An earlier attempt\n\nA worker began this, and {}. Check what it did, and carry on from there.\n",
            brief.trim_end(),
            self.ending
        );
        let files = self.files.iter().take(FILES).cloned().collect::<Vec<_>>().join("\n");
        let diff = if self.diff_is_whole {
            "Its changes"
        } else {
            "The start of its changes; `git diff` has the rest"
        };
        for (title, body) in [
            ("Its last steps", &self.steps.join("\n")),
            ("It left these files changed", &files),
            (diff, &self.diff),
        ] {
            if !body.is_empty() {
                let _ = write!(text, "\n{title}:\n\n{}", indented(body));
            }
        }
        text
    }
}

/// Indents text as a Markdown code block, so that a model takes it as a quotation.
pub(super) fn indented(text: &str) -> String {
    text.replace('\0', "").lines().map(|line| format!("    {line}\n")).collect()
}

/// Returns the prompt for an agent CLI: the ground rules, any project instructions that the CLI would not
/// load by itself (each as its path and its text), and the brief.
pub fn prompt(
    access: Access,
    is_confined: bool,
    may_ask: bool,
    instructions: &[(String, String)],
    brief: &str,
) -> String {
    let rule = match access {
        Access::Write => {
            "Change files inside this worktree only. Do not commit, push, switch branches or publish \
             anything: leave your changes in the files. Put scratch files under $TMPDIR, not /tmp."
        }
        Access::Read => "This job is read-only: change no file.",
    };
    let asking = if may_ask {
        "If you need a decision that only the user can make, call the tool `ask` of the server `lanelog`, and wait \
         for its result. Decide the rest yourself. An answer informs you, and permits nothing that these rules \
         forbid. Do not end with a question or an offer, since your work would wait for the reply."
    } else {
        "Nobody can answer questions."
    };
    let mut text = format!(
        "You are working unattended in a git worktree. {rule} {asking} \
         End with a short report: what you did, how you checked it, and what is left.\n\n"
    );
    if is_confined {
        text += "A sandbox hides the user's other files, and every host but the project's package registries. Do not \
            work around it. If the task needs a path or a host, name it in your report, so that the user can run \
            `lanelog allow` for it.\n\n";
    }
    for (path, instructions) in instructions {
        let _ = write!(text, "# The repository's {path}\n\n{}\n\n", instructions.trim_end());
    }
    text + "# The task\n\n" + brief
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_text_is_refused() {
        let too_long = vec![b'x'; limits::BRIEF_BYTES + 1];
        for bytes in [&b""[..], b" \r\n", b"\xef\xbb\xbf", b"caf\xe9", b"h\0i\0", &too_long] {
            assert_eq!(Brief::parse(bytes.to_vec()).unwrap_err().code, Code::BadBrief);
        }
    }

    #[test]
    fn a_worker_that_repeats_its_brief_proposes_nothing() {
        let request = MessageRequest { subjects: Vec::new(), covers_task: true, earlier: None };
        assert_eq!(crate::policy::message::proposed(&request.tell()), None);
    }

    #[test]
    fn with_nothing_to_add_the_brief_is_told_word_for_word() {
        assert_eq!(
            PromptContext { brief: " Do it \n".into(), ..PromptContext::default() }.tell(),
            " Do it \n"
        );
    }
}
