//! One piece of work, and the lane and paths that it names. Its text is anybody's, and is only ever data.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::markdown::{self, Line, Section};
use crate::events::{LaneName, SeatName, Text};

const BLANK: [&str; 6] = ["_no response_", "n/a", "none", "tbd", "-", "unsure"];

/// As the tracker has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Written {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    /// Its address, or its file.
    pub source: String,
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub written: Written,
    pub lane: Option<LaneName>,
    pub seat: Option<SeatName>,
    /// Patterns, from under a heading for them.
    pub paths: Vec<String>,
    /// What looks like a path anywhere else in it.
    pub mentions: Vec<String>,
    /// The lines under that heading that are no paths.
    pub ignored: Vec<String>,
}

impl Written {
    /// None if its front matter says that it is closed.
    pub fn from_file(path: &str, number: u64, text: &str) -> Option<Self> {
        let (text, name) = (
            text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            path.rsplit('/').next()?.trim_end_matches(".md"),
        );
        let (front, body) = text
            .strip_prefix("---\n")
            .and_then(|rest| rest.split_once("\n---\n"))
            .unwrap_or(("", &text));
        let field = |key: &str| {
            front.lines().find_map(|line| {
                Some(
                    line.strip_prefix(key)?
                        .strip_prefix(':')?
                        .trim()
                        .trim_matches(['"', '\''])
                        .to_owned(),
                )
            })
        };
        let title = field("title")
            .or_else(|| Some(markdown::sections(body).into_iter().find(|it| it.level == 1)?.title));
        let is_closed = ["state", "status"]
            .into_iter()
            .filter_map(field)
            .any(|it| ["closed", "done"].contains(&it.to_lowercase().as_str()));
        (!is_closed).then(|| Self {
            number,
            title: title.unwrap_or_else(|| name.replace(['-', '_'], " ")),
            body: body.to_owned(),
            labels: Vec::from_iter(field("lane").map(|lane| format!("lane: {lane}"))),
            source: path.to_owned(),
        })
    }

    pub fn number_in(name: &str) -> Option<u64> {
        name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }
}

fn is_blank(text: &str) -> bool {
    BLANK.contains(&text.trim().to_lowercase().as_str())
}

/// A path or pattern inside the repository, in the spelling of a lane file.
fn as_path(word: &str) -> Option<String> {
    let path = word.trim().replace('\\', "/");
    let path =
        path.trim_end_matches([',', ';', ':']).trim_start_matches("./").trim_start_matches('/');
    let is_plain = !path
        .contains(|c: char| c.is_whitespace() || c.is_control() || "`\"'<>|;:,!{}".contains(c));
    (is_plain
        && path.contains(char::is_alphanumeric)
        && path.split('/').all(|part| part != "..")
        && !path.contains("//"))
    .then(|| path.to_owned())
}

fn paths_on(line: &Line) -> Vec<String> {
    let quoted: Vec<String> = line.in_backticks().filter_map(as_path).collect();
    if quoted.is_empty() {
        Vec::from_iter(as_path(line.item().unwrap_or(&line.text)))
    } else {
        quoted
    }
}

/// `Checkout Flow` is the lane `checkout-flow`.
pub fn lane_named(text: &str) -> Option<LaneName> {
    let name = text
        .trim()
        .trim_matches(['`', '*'])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join("-")
        .to_lowercase();
    name.parse().ok().filter(|lane: &LaneName| {
        !is_blank(text)
            && !lane.is_policy()
            && !["shared", "error", "allow"].contains(&lane.as_str())
    })
}

impl Ticket {
    pub fn read(written: Written, settings: &Settings) -> Self {
        let sections = markdown::sections(&written.body);
        let under = |titles| {
            sections
                .iter()
                .filter(move |it: &&Section| it.is_among(titles))
                .flat_map(|it| &it.lines)
                .filter(|it| !is_blank(it.item().unwrap_or(&it.text)))
        };
        let from_form = under(&settings.lane_headings)
            .next()
            .and_then(|line| lane_named(line.item().unwrap_or(&line.text)));
        let words = sections
            .iter()
            .flat_map(|it| &it.lines)
            .flat_map(|line| line.text.split([' ', '`']))
            .chain(written.title.split([' ', '`']));
        let mentions = words
            .filter(|word| word.contains(['/', '.']))
            .filter_map(|word| as_path(word.trim_matches(['(', ')']).trim_end_matches('.')));
        Self {
            lane: from_form.or_else(|| {
                written.labels.iter().find_map(|label| lane_named(label.strip_prefix("lane:")?))
            }),
            seat: None,
            paths: under(&settings.path_headings).flat_map(paths_on).collect(),
            ignored: under(&settings.path_headings)
                .filter(|line| paths_on(line).is_empty())
                .map(|line| line.text.trim().to_owned())
                .collect(),
            mentions: mentions.collect(),
            written,
        }
    }

    /// What its card on the board says outranks the form.
    pub fn follow_card(&mut self, lane: Option<&str>, seat: Option<&str>) {
        self.lane = lane.and_then(lane_named).or(self.lane.take());
        self.seat = seat.and_then(|seat| seat.parse().ok());
    }

    pub fn title(&self) -> Text {
        Text::line(&self.written.title, 100)
    }

    pub fn brief(&self) -> String {
        let Written { number, body, source, .. } = &self.written;
        format!(
            "{}\n\nThis is ticket {number}, {source}.\n\n{}\n",
            Text::line(&self.written.title, 200),
            body.replace('\0', "").trim()
        )
    }
}
