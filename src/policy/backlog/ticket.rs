//! One piece of work, and the lane and paths that it names. Anybody may have written a ticket, so its
//! text is only ever data.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::markdown::{self, Line, Section};
use crate::events::{LaneName, SeatName, Text};

/// People and forms write these to mean that a field is empty.
const BLANK: [&str; 6] = ["_no response_", "n/a", "none", "tbd", "-", "unsure"];

/// A ticket as the tracker has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RawTicket {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    /// The source is the ticket's address, or its file.
    pub source: String,
}

#[derive(Clone, Debug, Default)]
pub struct Ticket {
    pub written: RawTicket,
    pub lane: Option<LaneName>,
    pub seat: Option<SeatName>,
    /// These patterns stand under a heading for paths.
    pub paths: Vec<String>,
    /// These words, from anywhere in the ticket, look like paths.
    pub mentions: Vec<String>,
    /// These lines stand under a heading for paths, but are no paths.
    pub ignored: Vec<String>,
}

impl RawTicket {
    /// Reads a ticket from a Markdown file. Returns None if its front matter says that it is closed.
    pub fn from_file(path: &str, number: u64, text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (front_matter, body) = text
            .strip_prefix("---\n")
            .and_then(|rest| rest.split_once("\n---\n"))
            .unwrap_or(("", &text));
        let field = |key| front_matter_field(front_matter, key);
        let mut states = ["state", "status"].into_iter().filter_map(field);
        if states.any(|state| ["closed", "done"].contains(&state.to_lowercase().as_str())) {
            return None;
        }
        let first_heading =
            || Some(markdown::sections(body).into_iter().find(|section| section.level == 1)?.title);
        let file_name = path.rsplit('/').next()?.trim_end_matches(".md");
        let title = field("title").map(str::to_owned).or_else(first_heading);
        Some(Self {
            number,
            title: title.unwrap_or_else(|| file_name.replace(['-', '_'], " ")),
            body: body.to_owned(),
            labels: Vec::from_iter(field("lane").map(|lane| format!("lane: {lane}"))),
            source: path.to_owned(),
        })
    }

    /// Returns the number that a file's name starts with.
    pub fn number_in(name: &str) -> Option<u64> {
        name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }
}

/// Front matter is read line by line, since a title such as `Fix: #12` is seldom valid YAML.
fn front_matter_field<'a>(front_matter: &'a str, key: &str) -> Option<&'a str> {
    let value = front_matter.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

fn is_blank(text: &str) -> bool {
    BLANK.contains(&text.trim().to_lowercase().as_str())
}

/// Returns the word as a lane file would spell it, if it is a path or pattern inside the repository.
fn as_path(word: &str) -> Option<String> {
    let path = word.trim().replace('\\', "/");
    let path =
        path.trim_end_matches([',', ';', ':']).trim_start_matches("./").trim_start_matches('/');
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "`\"'<>|;:,!{}".contains(c);
    let is_path = !path.contains(is_odd)
        && path.contains(char::is_alphanumeric)
        && path.split('/').all(|part| part != "..")
        && !path.contains("//");
    is_path.then(|| path.to_owned())
}

/// Returns the paths that a line has in backticks, or else the whole line if that is a path.
fn paths_on(line: &Line) -> Vec<String> {
    let quoted: Vec<String> = line.in_backticks().filter_map(as_path).collect();
    if quoted.is_empty() { Vec::from_iter(as_path(line.content())) } else { quoted }
}

/// Returns the lane that the text names, unless the name is reserved. `Checkout Flow` is `checkout-flow`.
fn lane_named(text: &str) -> Option<LaneName> {
    let words: Vec<&str> = text.trim().trim_matches(['`', '*']).split_whitespace().collect();
    let lane: LaneName = words.join("-").to_lowercase().parse().ok()?;
    let is_reserved = lane.is_policy() || ["shared", "error", "allow"].contains(&lane.as_str());
    (!is_blank(text) && !is_reserved).then_some(lane)
}

fn lines_under<'a>(sections: &'a [Section], headings: &[String]) -> Vec<&'a Line> {
    let wanted = sections.iter().filter(|section| section.is_among(headings));
    wanted.flat_map(|section| &section.lines).filter(|line| !is_blank(line.content())).collect()
}

fn mentioned_paths(sections: &[Section], title: &str) -> Vec<String> {
    let lines = sections.iter().flat_map(|section| &section.lines).map(|line| line.text.as_str());
    lines
        .chain([title])
        .flat_map(|text| text.split([' ', '`']))
        .filter(|word| word.contains(['/', '.']))
        .filter_map(|word| as_path(word.trim_matches(['(', ')']).trim_end_matches('.')))
        .collect()
}

impl Ticket {
    pub fn read(written: RawTicket, settings: &Settings) -> Self {
        let sections = markdown::sections(&written.body);
        let lane_lines = lines_under(&sections, &settings.lane_headings);
        let from_text = lane_lines.first().and_then(|line| lane_named(line.content()));
        let from_label =
            written.labels.iter().find_map(|label| lane_named(label.strip_prefix("lane:")?));
        let mut paths = Vec::new();
        let mut ignored = Vec::new();
        for line in lines_under(&sections, &settings.path_headings) {
            let found = paths_on(line);
            if found.is_empty() {
                ignored.push(line.text.trim().to_owned());
            }
            paths.extend(found);
        }
        let mentions = mentioned_paths(&sections, &written.title);
        Self { written, lane: from_text.or(from_label), seat: None, paths, mentions, ignored }
    }

    /// Takes the lane and seat from the ticket's card on the board, which outranks the ticket's text.
    pub fn follow_card(&mut self, lane: Option<&str>, seat: Option<&str>) {
        self.lane = lane.and_then(lane_named).or(self.lane.take());
        self.seat = seat.and_then(|seat| seat.parse().ok());
    }

    pub fn title(&self) -> Text {
        Text::line(&self.written.title, 100)
    }

    pub fn brief(&self) -> String {
        let RawTicket { number, body, source, .. } = &self.written;
        format!(
            "{}\n\nThis is ticket {number}, {source}.\n\n{}\n",
            Text::line(&self.written.title, 200),
            body.replace('\0', "").trim()
        )
    }
}
