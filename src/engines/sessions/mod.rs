//! The agent CLIs' own conversations, from the two ends of their transcripts.

mod claude;
mod codex;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::de::IgnoredAny;

pub use claude::{Agent, agents};

use super::observed::parse;
use crate::events::{EngineName, SessionId};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::env::Env;

#[derive(Clone, Debug)]
pub struct Transcript {
    pub engine: EngineName,
    pub id: SessionId,
    pub path: PathBuf,
    pub written_at: Timestamp,
}

/// What a transcript says of its session. None of it is masked or bounded yet.
#[derive(Clone, Debug, Default)]
pub struct Gist {
    pub folder: Option<PathBuf>,
    /// The CLI's own word for what started it.
    pub started_by: Option<String>,
    /// Whether a program started it, and no person is there.
    pub is_headless: bool,
    pub title: Option<String>,
    pub model: Option<String>,
    pub last_said: Option<String>,
    /// What its newest request held.
    pub tokens: Option<u64>,
    pub window: Option<NonZeroU64>,
    pub is_mid_turn: Option<bool>,
    pub bad_lines: usize,
}

/// Of both CLIs, in no order. Nothing is opened.
pub fn all(env: &Env) -> impl Iterator<Item = Transcript> {
    let claude = claude::files(env).map(|found| (EngineName::claude(), found));
    let codex = codex::files(env).map(|found| (EngineName::codex(), found));
    claude.chain(codex).filter_map(|(engine, (id, path))| {
        let meta = path.metadata().ok().filter(|meta| meta.is_file())?;
        Some(Transcript {
            engine,
            id,
            written_at: Timestamp::of_file(meta.modified().ok()?)?,
            path,
        })
    })
}

impl Transcript {
    pub fn gist(&self) -> io::Result<Gist> {
        let [usual, most] = limits::TRANSCRIPT_END_BYTES;
        let mut file = File::open(&self.path)?;
        let length = file.metadata()?.len();
        let mut gist = Gist::default();
        // One large tool result can fill the usual end.
        for span in [usual, most] {
            gist = Gist::default();
            let is_whole = length <= usual + span;
            self.read(&mut file, (0, if is_whole { length } else { usual }), &mut gist)?;
            if !is_whole {
                // What the start says of these is long out of date.
                (gist.last_said, gist.tokens, gist.is_mid_turn) = (None, None, None);
                self.read(&mut file, (length - span, span), &mut gist)?;
            }
            if is_whole || gist.tokens.is_some() {
                break;
            }
        }
        Ok(gist)
    }

    fn read(&self, file: &mut File, (start, span): (u64, u64), gist: &mut Gist) -> io::Result<()> {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(span).read_to_end(&mut bytes)?;
        let take = if self.engine == EngineName::claude() { claude::take } else { codex::take };
        for line in bytes.split_inclusive(|byte| *byte == b'\n').skip(usize::from(start > 0)) {
            // A record of an unknown shape is no fault, and nor is one that is still being written.
            let is_bad = take(line, gist).is_none()
                && line.ends_with(b"\n")
                && parse::<IgnoredAny>(line).is_none();
            gist.bad_lines += usize::from(is_bad && !line.trim_ascii().is_empty());
        }
        Ok(())
    }
}

/// The CLIs put context of their own, in tags, before what the person typed.
fn is_typed(text: &str) -> bool {
    !text.trim().is_empty() && !text.trim_start().starts_with('<')
}
