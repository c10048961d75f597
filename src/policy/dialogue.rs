//! The texts that pass between a user and a worker: messages, questions, answers and the worker's summary.

use serde::{Deserialize, Serialize};

use super::brief::indented;
use super::message::{CLOSES, OPENS};
use crate::error::{Code, Result};
use crate::events::Text;
use crate::limits;

/// The MCP server that gives an agent CLI its `ask` tool.
pub const ASK_SERVER: &str = "lanelog";

/// This starts each message that a running engine is sent. A CLI would take a message that began with `/`
/// for one of its own commands.
pub const FROM_THE_USER: &str = "A message from the user:\n\n";

/// A message or an answer: UTF-8, not blank, and within the limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Said(String);

impl Said {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let refuse =
            |why: &str, hint: &str| Code::Usage.because(format!("the text {why}")).hint(hint);
        if bytes.len() > limits::SAID_BYTES {
            let hint = "put the bulk in a file at the task's desk, and name the file";
            return Err(refuse("is over the limit of 64 KiB", hint));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| refuse("is not UTF-8 text", "save it as UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            return Err(refuse("is empty", "put your words in quotes, after the name"));
        }
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a worker asks, with the choices that it offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<String>,
}

impl Question {
    pub fn check(&self) -> Result<()> {
        let texts = || self.options.iter().chain([&self.question]);
        let why = if texts().any(|text| text.trim().is_empty()) {
            "a question and its options cannot be empty".to_owned()
        } else if texts().any(|text| text.chars().count() > limits::QUESTION_CHARS) {
            format!("a question or an option has at most {} characters", limits::QUESTION_CHARS)
        } else if self.options.len() > limits::QUESTION_OPTIONS {
            format!("a question has at most {} options", limits::QUESTION_OPTIONS)
        } else {
            return Ok(());
        };
        Err(Code::Usage.because(why).hint("ask one short question"))
    }
}

/// Returns the option that an answer picks by its number. An answer that is itself an option stands as it is.
pub fn picked_option<'a>(answer: &str, options: &'a [Text]) -> Option<&'a Text> {
    if options.iter().any(|option| option.as_str() == answer.trim()) {
        return None;
    }
    options.get(answer.trim().parse::<usize>().ok()?.checked_sub(1)?)
}

/// Returns whether an answer is a yes, if it is only that or only a no.
pub fn yes_or_no(answer: &str) -> Option<bool> {
    match answer.trim().trim_end_matches(['.', '!']).to_lowercase().as_str() {
        "yes" | "y" => Some(true),
        "no" | "n" => Some(false),
        _ => None,
    }
}

/// A message, as a worker is told it.
#[derive(Clone, Debug)]
pub struct Told {
    pub text: String,
    /// The worker's question, if the message is an answer.
    pub question: Option<Text>,
}

impl Told {
    pub fn tell(&self) -> String {
        match &self.question {
            Some(question) => {
                format!(
                    "You asked:\n\n{}\nThe answer:\n\n{}",
                    indented(question.as_str()),
                    self.text
                )
            }
            None => self.text.clone(),
        }
    }
}

/// Returns the brief, followed by the messages that an `earlier` worker had, and then by the `new` ones.
pub fn with_messages(brief: &str, earlier: &[Told], new: &[Told]) -> String {
    let mut text = brief.to_owned();
    let titled =
        [("An earlier message from the user", earlier), ("A message from the user to act on", new)];
    for (title, messages) in titled {
        for message in messages {
            text = format!("{}\n\n## {title}\n\n{}\n", text.trim_end(), message.tell());
        }
    }
    text
}

/// Returns a worker's final message without the commit message that it proposes. A long one keeps its
/// start and its end.
pub fn summary(report: &str) -> Option<Text> {
    const END_CHARS: usize = 900;
    let text = without_proposal(report);
    let chars: Vec<char> = Text::whole(text.trim()).as_str().chars().collect();
    let text = if chars.len() > 2 * END_CHARS {
        let start = String::from_iter(&chars[..END_CHARS]);
        format!("{start}…\n…{}", String::from_iter(&chars[chars.len() - END_CHARS..]))
    } else {
        String::from_iter(chars)
    };
    Some(Text::new(&text)).filter(|text| !text.as_str().is_empty())
}

fn without_proposal(report: &str) -> String {
    let mut kept = Vec::new();
    let mut is_inside = false;
    for line in report.lines() {
        is_inside |= line.trim_start().starts_with(OPENS);
        if !is_inside {
            kept.push(line);
        }
        is_inside &= !line.contains(CLOSES);
    }
    // A model often puts the proposal in a code fence, which is now empty.
    kept.join("\n").replace("```\n```", "").replace("\n\n\n", "\n\n")
}

/// Returns the last line of a summary, if that is a question.
pub fn closing_question(summary: &Text) -> Option<Text> {
    let line = summary.as_str().lines().next_back()?.trim();
    let words = line.trim_end_matches(['*', '_', ')']).strip_suffix(['?', '？'])?;
    // A line of a program's output, such as `?? notes.txt` or `x?`, asks nothing.
    let is_sentence = words.ends_with(|c: char| c != '?' && c != ' ') && words.chars().count() > 3;
    is_sentence.then(|| Text::new(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_leaves_out_the_commit_message_and_keeps_a_closing_question() {
        let proposal = "```\n<commit-message>\nIs it tea?\n</commit-message>\n```\n";
        let long = format!("{}\n\n**Keep the alias?**\n\n{proposal}", "word ".repeat(900));
        let summed_up = summary(&long).unwrap();
        assert!(summed_up.as_str().chars().count() < 2_000);
        assert_eq!(closing_question(&summed_up).unwrap().as_str(), "**Keep the alias?**");
        assert_eq!(summary(&format!("Done.\n{proposal}")).unwrap().as_str(), "Done.");
        assert_eq!(summary(proposal), None);
        for text in ["Was it tea? It was.", "found ??", "x?", "exit $ ?"] {
            assert_eq!(closing_question(&Text::new(text)), None, "{text}");
        }
    }

    #[test]
    fn a_number_picks_an_option_unless_it_is_one() {
        let options = ["2", "4", "8"].map(Text::new);
        let picked = |answer| picked_option(answer, &options).map(Text::as_str);
        assert_eq!(["3", "2", "0", "9", "tea"].map(picked), [Some("8"), None, None, None, None]);
    }
}
