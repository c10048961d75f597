//! One piece of work, and the lane and paths that it names. Anybody may have written a ticket, so its
//! text is only ever data.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::markdown::{self, BOLD_LEVEL, Kind, Line, Section};
use super::paths::PathReader;
use super::{Repository, Settings, blockers, exclusions};
use crate::events::{LaneName, SeatName, Text};
use crate::platform::forge::Author;

/// People and forms write these to mean that a field is empty.
const BLANK: [&str; 9] = ["no response", "n/a", "none", "tbd", "-", "?", "[]", "unsure", "unknown"];

/// A ticket as the tracker has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RawTicket {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    /// The source is the ticket's address, or its file.
    pub source: String,
    /// Only a file has front matter. It is no part of the brief.
    #[serde(skip)]
    pub front_matter: String,
    /// A ticket in a file has no author.
    #[serde(skip)]
    pub author: Option<Author>,
}

#[derive(Clone, Debug, Default)]
pub struct Ticket {
    pub written: RawTicket,
    pub lane: Option<LaneName>,
    pub seat: Option<SeatName>,
    /// The ticket lists these patterns as its paths.
    pub paths: Vec<String>,
    /// These paths exist, and stand anywhere in the ticket.
    pub mentions: Vec<String>,
    /// These paths exist, and the ticket says to leave them alone.
    pub ruled_out: Vec<String>,
    /// These lines stand where the ticket lists its paths, but hold none.
    pub ignored: Vec<String>,
    /// This text stands where the ticket names its lane, but cannot be the name of one.
    pub unread_lane: Option<String>,
    /// The tickets with these numbers must be done first.
    pub blocked_by: BTreeSet<u64>,
}

impl RawTicket {
    /// Reads a ticket from a Markdown file. Returns None if its front matter says that it is closed.
    pub fn from_file(path: &str, number: u64, text: &str) -> Option<Self> {
        let text = markdown::normalised(text);
        let (front_matter, body) = split_front_matter(&text).unwrap_or(("", &text));
        let field = |key| front_matter_field(front_matter, key);
        let mut states = ["state", "status"].into_iter().filter_map(field);
        if states.any(|state| ["closed", "done"].contains(&state.to_lowercase().as_str())) {
            return None;
        }
        let first_heading =
            || Some(markdown::sections(body).into_iter().find(|section| section.level == 1)?.title);
        let file_name = path.rsplit('/').next()?.trim_end_matches(".md");
        let title = field("title").map(str::to_owned).or_else(first_heading);
        let listed = field("labels")
            .unwrap_or_default()
            .split(',')
            .chain(items_under(front_matter, "labels:"));
        let listed = listed.map(|label| label.trim_matches(['[', ']', '"', '\'', ' ']).to_owned());
        let mut labels = Vec::from_iter(field("lane").map(|lane| format!("lane: {lane}")));
        labels.extend(listed.filter(|label| !label.is_empty()));
        Some(Self {
            number,
            title: title.unwrap_or_else(|| file_name.replace(['-', '_'], " ")),
            body: body.to_owned(),
            labels,
            source: path.to_owned(),
            front_matter: front_matter.to_owned(),
            author: None,
        })
    }

    /// Returns the number that a file's name starts with.
    pub fn number_in(name: &str) -> Option<u64> {
        blockers::leading_number(name)
    }
}

/// Returns what stands between the two lines of dashes at the top of a file, and what follows them.
fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.trim_start().split_once('\n')?;
    let (front_matter, after) = rest.split_once("\n---").filter(|_| first.trim_end() == "---")?;
    Some((front_matter, after.split_once('\n').map_or("", |(_, body)| body)))
}

/// Front matter is read line by line, since a title such as `Fix: #12` is seldom valid YAML.
fn front_matter_field<'a>(front_matter: &'a str, key: &str) -> Option<&'a str> {
    let mut fields = front_matter.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(name, _)| name.trim_end().eq_ignore_ascii_case(key))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// Returns the items of a list in front matter that has each on a line of its own.
fn items_under<'a>(front_matter: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = front_matter.lines().skip_while(move |line| !line.trim().eq_ignore_ascii_case(key));
    lines.skip(1).map_while(|line| line.trim_start().strip_prefix('-'))
}

fn is_blank(text: &str) -> bool {
    let text = text.trim().trim_end_matches('.');
    text.is_empty() || BLANK.contains(&text.to_lowercase().as_str())
}

/// Returns the lane that the text names, unless the name is reserved. `Checkout Flow` is `checkout-flow`.
fn lane_named(text: &str) -> Option<LaneName> {
    let name = text.trim().trim_matches(['`', '"', '\'', '.']);
    let words: Vec<&str> = name.split_whitespace().collect();
    let lane: LaneName = words.join("-").to_lowercase().parse().ok()?;
    let is_reserved = lane.is_policy() || ["shared", "error", "allow"].contains(&lane.as_str());
    (!is_blank(text) && !is_reserved).then_some(lane)
}

/// Returns whether a label is one of `names`. `Files to change` is, and `Files are lost on upload` is not.
fn is_label_among(label: &str, names: &[String]) -> bool {
    let Some(rest) = markdown::after_one_of(label, names) else { return false };
    let is_one_word = !rest.contains(' ');
    is_one_word || rest.starts_with("to ") || rest.starts_with('(')
}

/// A heading may say more than a label, as `Files that will change` does, unless it is a sentence.
fn is_heading_among(title: &str, names: &[String]) -> bool {
    let is_sentence = |rest: &str| {
        ["are ", "is ", "were ", "was ", "get "].iter().any(|verb| rest.starts_with(verb))
    };
    markdown::after_one_of(title, names).is_some_and(|rest| !is_sentence(&rest))
}

/// Whether a line such as `File: src/a.py` gives a field. `Path: /api/orders` and `File: report.pdf` do not.
fn is_singular_among(label: &str, value: &str, names: &[String]) -> bool {
    let value = value.trim_start_matches('`');
    names.contains(&format!("{}s", label.trim().to_lowercase()))
        && value.contains('/')
        && !value.starts_with('/')
}

/// Returns what the ticket gives for a field: the lines under a heading, after a label, or in a table's
/// column, that has one of the field's `names`.
fn field(sections: &[Section], names: &[String]) -> Vec<Line> {
    let mut lines = Vec::new();
    // This is the level of the field's heading, while the sections are that one or lie below it.
    let mut open = None;
    for section in sections {
        open = open.filter(|level| (level + 1..BOLD_LEVEL).contains(&section.level));
        // A heading of the first level may be the ticket's title, which can start with any word.
        if section.level > 1 && is_heading_among(&section.title, names)
            || is_label_among(&section.title, names)
        {
            open.get_or_insert(section.level);
        }
        if let Some((label, rest)) = section.title.split_once(':')
            && is_label_among(label, names)
        {
            lines.push(Line { text: rest.trim().to_owned(), ..Line::default() });
            open = open.filter(|level| *level < section.level);
        }
        match open {
            Some(_) => lines.extend(section.lines.iter().cloned()),
            None => lines.extend(labelled(section, names)),
        }
    }
    lines.retain(|line| !is_blank(&line.text));
    lines
}

/// Returns what a section gives for a field after a label, or in a table's column.
fn labelled(section: &Section, names: &[String]) -> Vec<Line> {
    let mut lines = Vec::new();
    for (index, line) in section.lines.iter().enumerate() {
        // A table of `/api/orders` and the like is about a web service.
        if is_in_column(line, names) && !line.shown.trim_start_matches('`').starts_with('/') {
            lines.push(line.clone());
        } else if let Some((label, rest)) = line.labelled()
            && (is_label_among(label, names) || is_singular_among(label, rest, names))
        {
            lines.push(Line { text: rest.to_owned(), ..line.clone() });
            if rest.is_empty() || rest.ends_with(',') {
                lines.extend_from_slice(markdown::introduced(
                    &section.lines[index + 1..],
                    line.depth,
                ));
            }
        }
    }
    lines
}

fn is_in_column(line: &Line, names: &[String]) -> bool {
    let Kind::Cell(column) = &line.kind else { return false };
    is_label_among(column, names) || is_label_among(&format!("{}s", column.trim()), names)
}

impl Ticket {
    pub fn read(written: RawTicket, settings: &Settings, repository: &Repository) -> Self {
        let title = Section { title: written.title.clone(), ..Section::default() };
        let mut sections = markdown::sections(&written.front_matter);
        sections.extend(markdown::sections(&written.body));
        let mut ticket = Self { written, ..Self::default() };
        ticket.read_lane(&field(&sections, &settings.lane_headings));
        let (mut wanted, ruled_out) = exclusions::split(&sections);
        let listed = field(&wanted, &settings.path_headings);
        wanted.push(Section { title: title.title.clone(), ..Section::default() });
        ticket.read_paths(&listed, &wanted, ruled_out, settings, repository);
        sections.push(title);
        ticket.blocked_by = blockers::blockers(&sections, repository);
        ticket.blocked_by.remove(&ticket.written.number);
        ticket
    }

    fn read_lane(&mut self, lines: &[Line]) {
        // Several lanes in a list are read as one text, which is then no lane's name.
        let items = lines.iter().take_while(|line| line.kind == Kind::Item).count();
        let texts = Vec::from_iter(lines.iter().take(items.max(1)).map(|line| line.text.as_str()));
        let in_text = Some(texts.join(", ")).filter(|text| !text.is_empty());
        let labels = self.written.labels.iter().map(|label| label.to_lowercase());
        let in_labels = labels.filter_map(|label| {
            // GitLab's scoped labels have two colons.
            Some(label.strip_prefix("lane:")?.trim_start_matches(':').to_owned())
        });
        let given: Vec<String> = in_text.into_iter().chain(in_labels).collect();
        self.lane = given.iter().find_map(|text| lane_named(text));
        if self.lane.is_none() {
            self.unread_lane = given.into_iter().find(|text| !is_blank(text));
        }
    }

    fn read_paths(
        &mut self,
        listed: &[Line],
        sections: &[Section],
        mut ruled_out: Vec<String>,
        settings: &Settings,
        repository: &Repository,
    ) {
        let reader = PathReader { repository, source: &self.written.source };
        let is_path_cell = |line: &Line| is_in_column(line, &settings.path_headings);
        let has_path_column = listed.iter().any(is_path_cell);
        for line in listed {
            if has_path_column && matches!(line.kind, Kind::Cell(_)) && !is_path_cell(line) {
                continue;
            }
            let is_comment = line.kind == Kind::Code && line.text.starts_with('#');
            let end = exclusions::start_in_list(&line.text).unwrap_or(line.text.len());
            let (wanted, unwanted) = line.text.split_at(end);
            let found = if is_comment { Vec::new() } else { reader.listed(wanted) };
            let is_only_a_ban = !reader.mentioned(unwanted).is_empty();
            ruled_out.push(unwanted.to_owned());
            if found.is_empty() && !is_only_a_ban {
                self.ignored.push(line.text.clone());
            }
            self.paths.extend(found);
        }
        let mut seen = BTreeSet::new();
        self.paths.retain(|path| seen.insert(path.clone()));

        let mut mentions = BTreeSet::new();
        for section in sections {
            mentions.extend(reader.mentioned(&section.title));
            mentions.extend(section.lines.iter().flat_map(|line| reader.mentioned(&line.text)));
        }
        let ruled_out: BTreeSet<String> =
            ruled_out.iter().flat_map(|text| reader.mentioned(text)).collect();
        self.mentions = mentions.difference(&ruled_out).cloned().collect();
        self.ruled_out = ruled_out.into_iter().collect();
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
