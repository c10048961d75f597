//! The mistakes in a file, each with its place and its fix.

use std::collections::BTreeSet;
use std::fmt;

use crate::limits;

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub line: usize,
    pub column: usize,
}

impl Spot {
    pub const START: Self = Self { line: 1, column: 1 };
}

impl Default for Spot {
    fn default() -> Self {
        Self::START
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    pub file: String,
    pub spot: Spot,
    /// The message says what is wrong and, after a semicolon, how to mend it.
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.spot.line, self.spot.column, self.message)
    }
}

/// The mistakes found so far, and the file that is being read.
#[derive(Debug, Default)]
pub struct Mistakes {
    pub file: String,
    pub found: BTreeSet<Mistake>,
}

impl Mistakes {
    pub fn add(&mut self, spot: Spot, what: impl fmt::Display, fix: impl fmt::Display) {
        self.add_message(spot, format!("{what}; {fix}"));
    }

    /// Lists the first few mistakes, each on a new line, and counts the rest.
    pub fn list(&self) -> String {
        let shown = self.found.iter().take(limits::SHOWN_MISTAKES);
        let mut list: String = shown.map(|mistake| format!("\n{mistake}")).collect();
        if let more @ 1.. = self.found.len().saturating_sub(limits::SHOWN_MISTAKES) {
            list += &format!("\nand {more} more");
        }
        list
    }

    pub(super) fn add_message(&mut self, spot: Spot, message: String) {
        self.found.insert(Mistake { file: self.file.clone(), spot, message });
    }
}
