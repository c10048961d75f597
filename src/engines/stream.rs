//! Reads an engine's events from disk, while the file grows or afterwards, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::observed::{Activity, Observed};
use crate::error::{Code, IoContext, Result};
use crate::limits;
use crate::platform::files;
use crate::platform::lines::{Line, Lines};

/// Decodes one line of an engine's events: notes what it says in `Observed`, and returns what the
/// worker did. Returns None if the line is not an event.
type Decoder = Arc<dyn Fn(&[u8], &mut Observed) -> Option<Vec<Activity>> + Send + Sync>;

/// Receives each thing that the worker did. An error stops the reading.
pub type Visitor<'a> = &'a mut dyn FnMut(Activity) -> Result<()>;

pub struct Stream {
    decoder: Decoder,
    path: PathBuf,
    /// This is None until the file exists.
    lines: Option<Lines<File>>,
    observed: Observed,
}

impl Stream {
    pub(super) fn new(
        decoder: impl Fn(&[u8], &mut Observed) -> Option<Vec<Activity>> + Send + Sync + 'static,
        path: &Path,
    ) -> Self {
        Self {
            decoder: Arc::new(decoder),
            path: path.to_owned(),
            lines: None,
            observed: Observed::default(),
        }
    }

    /// Returns another reader of the same file, at its start.
    fn rewound(&self) -> Self {
        Self {
            decoder: self.decoder.clone(),
            path: self.path.clone(),
            lines: None,
            observed: Observed::default(),
        }
    }

    /// Decodes the whole lines that have arrived since the last call.
    pub fn catch_up(&mut self, visit: Visitor) -> Result<()> {
        if self.lines.is_none() {
            let file = files::if_present(File::open(&self.path)).cannot("read", &self.path)?;
            self.lines = file.map(|file| Lines::new(file, limits::ENGINE_LINE_BYTES));
        }
        let Some(lines) = &mut self.lines else { return Ok(()) };
        while let Some(line) = lines.read().cannot("read", &self.path)? {
            for activity in decode(&self.decoder, line, &mut self.observed) {
                visit(activity)?;
            }
        }
        Ok(())
    }

    /// Returns what the lines so far have shown.
    pub fn observed(&self) -> &Observed {
        &self.observed
    }

    /// Decodes the rest, once the engine has ended. The last line may lack its newline.
    pub fn finish(mut self, visit: Visitor) -> Result<Observed> {
        self.catch_up(visit)?;
        if let Some(line) = self.lines.as_ref().and_then(Lines::unfinished) {
            for activity in decode(&self.decoder, line, &mut self.observed) {
                visit(activity)?;
            }
        }
        Ok(self.observed)
    }

    /// Returns the last `count` things that the worker did, and reads only as much of the file's end as that takes.
    pub fn last(self, count: usize) -> Result<Vec<Activity>> {
        const FIRST_BYTES: u64 = 1024;
        // The id is at the file's start, and it tells the worker's words from those of its subagents.
        let session = self.rewound().conversation_id();
        let mut bytes = FIRST_BYTES;
        loop {
            let Some(mut file) =
                files::if_present(File::open(&self.path)).cannot("read", &self.path)?
            else {
                return Ok(Vec::new());
            };
            let start = file.metadata().cannot("read", &self.path)?.len().saturating_sub(bytes);
            file.seek(SeekFrom::Start(start)).cannot("read", &self.path)?;
            let mut lines = Lines::new(file, limits::ENGINE_LINE_BYTES);
            if start > 0 && lines.read().cannot("read", &self.path)?.is_none() {
                // The part that was read is the middle of one line.
                bytes = bytes.saturating_mul(8);
                continue;
            }
            let mut last = VecDeque::new();
            let observed = Observed { session: session.clone(), ..Observed::default() };
            let end = Self { lines: Some(lines), observed, ..self.rewound() };
            end.finish(&mut |activity| {
                last.push_back(activity);
                last.drain(..last.len().saturating_sub(count));
                Ok(())
            })?;
            if last.len() == count || start == 0 {
                return Ok(last.into());
            }
            bytes = bytes.saturating_mul(8);
        }
    }

    /// Returns the id of the run's conversation, and reads no further than it must.
    pub fn conversation_id(mut self) -> Option<String> {
        // An engine names its conversation before the worker does anything.
        let _ = self.catch_up(&mut |_| Err(Code::Interrupted.because("the id has been read")));
        self.observed.session
    }

    /// Returns what the whole stream shows. A file that cannot be read shows nothing.
    pub(super) fn observe_all(self) -> Observed {
        self.finish(&mut |_| Ok(())).unwrap_or_default()
    }
}

fn decode(decoder: &Decoder, line: Line, observed: &mut Observed) -> Vec<Activity> {
    let decoded = match line {
        Line::TooLong => None,
        Line::Whole(line) if line.trim_ascii().is_empty() => Some(Vec::new()),
        Line::Whole(line) => decoder(line, observed),
    };
    if decoded.is_none() {
        observed.bad_lines += 1;
    }
    decoded.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_entries_are_whole_however_far_back_they_start() {
        let said = |line: &[u8], _: &mut Observed| {
            Some(vec![Activity::Said(String::from_utf8_lossy(line).into())])
        };
        let lines = ["a".repeat(10), "b".repeat(600_000), "c".repeat(70_000), "d".repeat(70_000)];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n")).unwrap();
        for count in 0..6 {
            let expected =
                lines[4_usize.saturating_sub(count)..].iter().cloned().map(Activity::Said);
            assert!(
                Stream::new(said, file.path()).last(count).unwrap() == Vec::from_iter(expected),
                "{count}"
            );
        }
    }
}
