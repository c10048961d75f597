//! Markdown as headings and raw lines. A full parser would take the `_` and `*` in a path for emphasis.

pub(super) struct Section {
    /// Of its heading: 0 before the first, and 7 for a line in bold.
    pub level: usize,
    pub title: String,
    pub lines: Vec<Line>,
}

pub(super) struct Line {
    pub text: String,
    pub is_code: bool,
}

fn without_comments(text: &str) -> String {
    let mut parts = text.split("<!--");
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| part.split_once("-->").map_or("", |(_, after)| after)))
        .collect()
}

/// Its level, its title, and what follows a title in bold on the same line.
fn heading(line: &str) -> Option<(usize, &str, &str)> {
    let level = line.len() - line.trim_start_matches('#').len();
    if (1..=6).contains(&level) && line[level..].starts_with(' ') {
        return Some((level, line[level..].trim_end_matches('#'), ""));
    }
    line.strip_prefix("**")?
        .split_once("**")
        .filter(|(title, _)| !title.starts_with('/'))
        .map(|(title, rest)| (7, title, rest.trim_start_matches(':')))
}

pub(super) fn sections(text: &str) -> Vec<Section> {
    let (mut sections, mut is_code) =
        (vec![Section { level: 0, title: String::new(), lines: Vec::new() }], false);
    for mut line in without_comments(text).lines() {
        if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
            is_code = !is_code;
            continue;
        } else if let Some((level, title, rest)) = heading(line.trim_end()).filter(|_| !is_code) {
            sections.push(Section {
                level,
                title: title.trim().trim_end_matches(':').to_owned(),
                lines: Vec::new(),
            });
            line = rest;
        }
        let line = Some(Line { text: line.trim_end().to_owned(), is_code })
            .filter(|it| !it.text.trim().is_empty());
        sections
            .last_mut()
            .into_iter()
            .zip(line)
            .for_each(|(section, line)| section.lines.push(line));
    }
    sections
}

impl Section {
    /// Whether its title starts with one of these, whatever marks or numbers come first.
    pub fn is_among(&self, titles: &[String]) -> bool {
        let title = self.title.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        titles.iter().any(|it| {
            title
                .strip_prefix(&it.to_lowercase())
                .is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        })
    }
}

impl Line {
    /// What follows its bullet, number or checkbox, if it has one.
    pub fn item(&self) -> Option<&str> {
        let (mark, rest) = self.text.trim_start().split_once(' ')?;
        let is_numbered = mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
        let rest =
            Some(rest.trim_start()).filter(|_| is_numbered || ["-", "*", "+"].contains(&mark))?;
        Some(["[ ] ", "[x] ", "[X] "].iter().find_map(|it| rest.strip_prefix(it)).unwrap_or(rest))
    }

    pub fn in_backticks(&self) -> impl Iterator<Item = &str> {
        self.text.split('`').skip(1).step_by(2)
    }
}
