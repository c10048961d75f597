//! Reads an engine's event stream from disk, while it grows or afterwards, in bounded memory.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::observed::{Activity, Observed, parse};
use super::{Dialect, claude, codex, command};
use crate::error::{Code, IoContext, Result};
use crate::limits;
use crate::platform::files;
use crate::platform::lines::{Line, Lines};

pub struct Stream {
    dialect: Dialect,
    path: PathBuf,
    /// None until the file exists.
    lines: Option<Lines<File>>,
    pub observed: Observed,
}

pub type Show<'a> = &'a mut dyn FnMut(Activity) -> Result<()>;

impl Stream {
    pub fn new(dialect: Dialect, path: &Path) -> Self {
        Self { dialect, path: path.to_owned(), lines: None, observed: Observed::default() }
    }

    /// Decodes the whole lines that have arrived since the last call.
    pub fn catch_up(&mut self, show: Show) -> Result<()> {
        if self.lines.is_none() {
            let file = files::if_present(File::open(&self.path)).cannot("read", &self.path)?;
            self.lines = file.map(|file| Lines::new(file, limits::ENGINE_LINE_BYTES));
        }
        let Some(lines) = &mut self.lines else { return Ok(()) };
        while let Some(line) = lines.read().cannot("read", &self.path)? {
            decode(self.dialect, line, &mut self.observed).into_iter().try_for_each(&mut *show)?;
        }
        Ok(())
    }

    /// Reads only as far as it must.
    pub fn session(mut self) -> Option<String> {
        // The first thing that a worker does comes after its session's id.
        let _ = self.catch_up(&mut |_| Err(Code::Interrupted.because("far enough")));
        self.observed.session
    }

    /// Decodes the rest, once the engine has ended. Its last line may lack a newline.
    pub fn finish(mut self, show: Show) -> Result<Observed> {
        self.catch_up(show)?;
        if let Some(line) = self.lines.as_ref().and_then(Lines::unfinished) {
            decode(self.dialect, line, &mut self.observed).into_iter().try_for_each(show)?;
        }
        Ok(self.observed)
    }
}

fn decode(dialect: Dialect, line: Line, observed: &mut Observed) -> Vec<Activity> {
    let decoded = match (line, dialect) {
        (Line::TooLong, _) => None,
        (Line::Whole(line), _) if line.trim_ascii().is_empty() => Some(Vec::new()),
        (Line::Whole(line), Dialect::Claude) => {
            parse(line).map(|event| claude::decode(event, observed))
        }
        (Line::Whole(line), Dialect::Codex) => {
            parse(line).map(|event| codex::decode(event, observed))
        }
        (Line::Whole(line), Dialect::Command) => parse(line).map(command::decode),
    };
    observed.bad_lines += u64::from(decoded.is_none());
    decoded.unwrap_or_default()
}
