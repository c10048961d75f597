//! A commit message: what a worker proposes, what the user gives, and the trailers that lanelog adds.
//!
//! The *text* of a message is all of it but lanelog's own trailers. No text holds such a trailer, so
//! a message can always be taken apart again.

use std::fmt::Write;

use crate::error::{Code, Result};
use crate::events::JobId;
use crate::limits::COMMIT_MESSAGE_BYTES;

/// A worker puts its proposal between these two marks.
pub(super) const OPENS: &str = "<commit-message>";
pub(super) const CLOSES: &str = "</commit-message>";
const TASK: &str = "Lanelog-Task: ";
/// Every commit of a worker has this trailer.
pub const JOB: &str = "Lanelog-Job: ";
const ENGINE: &str = "Lanelog-Engine: ";

/// This starts the subject of a job that did not finish.
pub const UNFINISHED: &str = "WIP: ";

/// The trailers that lead from a commit back to its task and its jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trailers {
    pub tasks: Vec<String>,
    pub jobs: Vec<JobId>,
    pub engines: Vec<String>,
}

impl Trailers {
    pub fn of(message: &str) -> Self {
        let values = |key| message.lines().skip(1).filter_map(move |line| line.strip_prefix(key));
        Self {
            tasks: values(TASK).map(str::to_owned).collect(),
            jobs: values(JOB).filter_map(|id| id.parse().ok()).collect(),
            engines: values(ENGINE).map(str::to_owned).collect(),
        }
    }

    /// Adds those of `other` that are not here yet.
    pub fn add(&mut self, other: &Self) {
        add_missing(&mut self.tasks, &other.tasks);
        add_missing(&mut self.jobs, &other.jobs);
        add_missing(&mut self.engines, &other.engines);
    }

    /// Returns the whole message. Git reads trailers only in the last paragraph, so these join any
    /// that the text ends with, such as `Signed-off-by`.
    pub fn after(&self, text: &str) -> String {
        let last_paragraph = text.rsplit_once("\n\n").map(|(_, last)| last);
        let ends_in_trailers = last_paragraph.is_some_and(|last| last.lines().all(is_trailer));
        let mut message = format!("{text}\n{}", if ends_in_trailers { "" } else { "\n" });
        for task in &self.tasks {
            let _ = writeln!(message, "{TASK}{task}");
        }
        for job in &self.jobs {
            let _ = writeln!(message, "{JOB}{job}");
        }
        for engine in &self.engines {
            let _ = writeln!(message, "{ENGINE}{engine}");
        }
        message
    }
}

fn add_missing<T: Clone + PartialEq>(all: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !all.contains(item) {
            all.push(item.clone());
        }
    }
}

fn is_trailer(line: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    line.split_once(": ").is_some_and(|(key, _)| is_key(key))
}

/// Whether git, or `lanelog blame`, could take the line for one of lanelog's trailers.
fn is_own_trailer(line: &str) -> bool {
    let Some((key, _)) = line.split_once(':') else { return false };
    let key = key.trim().to_lowercase();
    key.starts_with("lanelog-") && !key.contains(' ')
}

/// Returns a message without lanelog's trailers.
pub fn text_of(message: &str) -> String {
    let lines: Vec<&str> = message.lines().filter(|line| !is_own_trailer(line)).collect();
    lines.join("\n").trim().to_owned()
}

/// Returns a text or a message without the mark of an unfinished job. A long subject has the mark twice,
/// since the body repeats it.
pub fn finished(text: &str) -> String {
    match text.strip_prefix(UNFINISHED) {
        Some(rest) => rest.replacen(&format!("…\n\n{UNFINISHED}"), "…\n\n", 1),
        None => text.to_owned(),
    }
}

/// Makes a text of one line. A line that is too long for a subject is repeated whole in the body.
pub fn from_line(line: &str) -> String {
    const SUBJECT_CHARS: usize = 72;
    let line = line.trim();
    if line.chars().count() <= SUBJECT_CHARS {
        return line.to_owned();
    }
    let start: String = line.chars().take(SUBJECT_CHARS - 1).collect();
    let words = start.rsplit_once(' ').map_or(start.as_str(), |(words, _)| words);
    format!("{words}…\n\n{line}")
}

/// Checks the text of `--message`.
pub fn given(text: &str) -> Result<String> {
    let refuse = |why: &str| {
        Code::Usage.because(format!("the message {why}")).hint("--message \"Fix the coupon price\"")
    };
    if text.len() > COMMIT_MESSAGE_BYTES {
        return Err(refuse("is over the limit of 16 KiB"));
    }
    let text = cleaned(text);
    if text.is_empty() { Err(refuse("is empty")) } else { Ok(text) }
}

/// Returns the last text that a worker's report proposes. The opening mark must start a line, so a
/// report that only speaks of the marks proposes nothing.
pub fn proposed(report: &str) -> Option<String> {
    let starts_line = |at: &usize| report[..*at].rsplit('\n').next().is_some_and(is_blank);
    let at = report.rmatch_indices(OPENS).map(|(at, _)| at).find(starts_line)?;
    let (text, _) = report[at + OPENS.len()..].split_once(CLOSES)?;
    let text = cleaned(&text[..text.floor_char_boundary(COMMIT_MESSAGE_BYTES)]);
    let text = finished(&text);
    // Without a blank line after the subject, git takes the whole first paragraph for one.
    let text = match text.split_once('\n') {
        Some((subject, body)) => format!("{subject}\n\n{}", body.trim_start_matches('\n')),
        None => text,
    };
    Some(text_of(&text)).filter(|text| text.contains(char::is_alphanumeric))
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Drops whatever could steer a terminal, reorder a line, or pass for one of lanelog's trailers.
fn cleaned(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    let visible = text.replace(is_hidden, "");
    let lines: Vec<&str> = visible.lines().map(str::trim_end).collect();
    text_of(&lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str) -> Option<String> {
        proposed(&format!("Done.\n{OPENS}\n{text}\n{CLOSES}\nThat is all."))
    }

    #[test]
    fn the_last_marked_text_is_the_proposal() {
        assert_eq!(marked("fix: tea\nIt was cold.").unwrap(), "fix: tea\n\nIt was cold.");
        let twice = format!("{OPENS}one{CLOSES}\n  {OPENS}two{CLOSES}");
        assert_eq!(proposed(&twice).unwrap(), "two");
        assert_eq!(marked("WIP: tea").unwrap(), "tea");
    }

    #[test]
    fn a_proposal_that_is_cut_off_or_has_no_words_is_none() {
        assert_eq!(proposed(&format!("{OPENS}\nAdd te")), None);
        assert_eq!(marked("..."), None);
    }

    #[test]
    fn a_proposal_is_bounded_and_holds_neither_controls_nor_trailers_of_ours() {
        let text =
            "Add\u{1b}[2J tea\0\r\n\nLanelog-Job: j\n lanelog-task : x\nLane\u{7}log-Engine: y";
        assert_eq!(marked(text).unwrap(), "Add[2J tea");
        assert_eq!(marked("WIP: Lanelog-Job: j"), None);
        assert!(marked(&"é".repeat(COMMIT_MESSAGE_BYTES)).unwrap().len() <= COMMIT_MESSAGE_BYTES);
    }

    #[test]
    fn a_message_comes_apart_as_it_was_put_together() {
        let trailers = Trailers::of("Subject\n\nLanelog-Task: tea\nLanelog-Job: j\n");
        for text in ["fix: tea", "Tea\n\nIt was cold.", "Tea\n\nSigned-off-by: A <a@b>"] {
            let message = trailers.after(text);
            assert_eq!(text_of(&message), text);
            assert_eq!(Trailers::of(&message), trailers);
        }
        assert!(trailers.after("Tea\n\nRefs: 7").contains("Refs: 7\nLanelog-Task"));
        assert!(trailers.after("fix: tea").starts_with("fix: tea\n\n"));
    }

    #[test]
    fn a_long_subject_loses_the_mark_of_an_unfinished_job_in_its_body_too() {
        let text = from_line(&format!("{UNFINISHED}{}", "Brew tea ".repeat(9)));
        assert_eq!(text.matches(UNFINISHED).count(), 2);
        assert!(!finished(&text).contains(UNFINISHED));
    }

    #[test]
    fn a_blank_or_endless_message_is_refused() {
        for text in ["", " \n", "Lanelog-Job: j", &"x".repeat(COMMIT_MESSAGE_BYTES + 1)] {
            assert_eq!(given(text).unwrap_err().code, Code::Usage);
        }
    }
}
