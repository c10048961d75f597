//! Reads lines of any length in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line, without its newline.
    Whole(&'a [u8]),
    /// A line that was longer than the limit, and has been skipped.
    TooLong,
}

pub struct Lines<R> {
    source: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    /// Whether `line` has been returned, so that the next read starts a new one.
    complete: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self { source: BufReader::new(source), limit, line: Vec::new(), complete: false }
    }

    /// Returns the next line that ends in a newline. After None, a source that grows can be read again.
    pub fn read(&mut self) -> io::Result<Option<Line<'_>>> {
        if std::mem::take(&mut self.complete) {
            self.line.clear();
        }
        let room = (self.limit + 1).saturating_sub(self.line.len());
        (&mut self.source).take(room as u64).read_until(b'\n', &mut self.line)?;
        if self.line.last() == Some(&b'\n') {
            self.complete = true;
            return Ok(Some(Line::Whole(&self.line[..self.line.len() - 1])));
        }
        self.complete = self.line.len() > self.limit && self.skip_line()?;
        Ok(self.complete.then_some(Line::TooLong))
    }

    /// Returns the whole line that [`Self::read`] has just returned.
    pub fn latest(&self) -> &[u8] {
        self.line.strip_suffix(b"\n").unwrap_or_default()
    }

    /// Returns the text after the last newline, once [`Self::read`] has returned None.
    pub fn unfinished(&self) -> Option<Line<'_>> {
        match self.line.len() {
            0 => None,
            length if length > self.limit => Some(Line::TooLong),
            _ => Some(Line::Whole(&self.line)),
        }
    }

    /// Skips past the next newline. Returns false if the source ends first.
    fn skip_line(&mut self) -> io::Result<bool> {
        loop {
            let buffer = self.source.fill_buf()?;
            let newline = buffer.iter().position(|byte| *byte == b'\n');
            let used = newline.map_or(buffer.len(), |at| at + 1);
            self.source.consume(used);
            if newline.is_some() || used == 0 {
                return Ok(newline.is_some());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_long_line_is_skipped_and_its_neighbours_are_kept() {
        let mut lines = Lines::new(&b"abcd\nabcde\n\nxy"[..], 4);
        assert_eq!(lines.read().unwrap(), Some(Line::Whole(b"abcd")));
        assert_eq!(lines.read().unwrap(), Some(Line::TooLong));
        assert_eq!(lines.read().unwrap(), Some(Line::Whole(b"")));
        assert_eq!(lines.read().unwrap(), None);
        assert_eq!(lines.unfinished(), Some(Line::Whole(b"xy")));
    }

    #[test]
    fn a_line_written_in_parts_is_read_once_it_is_whole() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut lines = Lines::new(file.reopen().unwrap(), 4);
        let mut after = |more: &[u8]| {
            file.write_all(more).unwrap();
            format!("{:?}", lines.read().unwrap())
        };
        assert_eq!(after(b"a"), "None");
        assert_eq!(after(b"b\n"), "Some(Whole([97, 98]))");
        assert_eq!(after(b"far too"), "None");
        assert_eq!(after(b" long\n"), "Some(TooLong)");
    }
}
