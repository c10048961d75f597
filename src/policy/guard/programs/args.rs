//! Reads a program's arguments as `getopt` would.
//!
//! Each list of options is a string of names with spaces between them, as [`in_list`] reads it.

use crate::policy::guard::value::in_list;

#[derive(Debug, Default)]
pub struct Args<'a> {
    pub options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Reads options and operands in any order. `valued` lists the options that take a value.
    pub fn parse(mut words: &'a [String], valued: &str) -> Self {
        let mut args = Self::default();
        loop {
            let (rest, ended) = args.take_options(words, valued);
            let count = if ended { rest.len() } else { rest.len().min(1) };
            args.operands.extend(rest[..count].iter().map(String::as_str));
            words = &rest[count..];
            if words.is_empty() {
                return args;
            }
        }
    }

    /// Reads the options up to the first operand, and returns them with the remaining words.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let (rest, _) = args.take_options(words, valued);
        (args, rest)
    }

    /// Returns the words from the first operand on.
    pub fn after_options(words: &'a [String], valued: &str) -> &'a [String] {
        let (_, rest) = Self::leading(words, valued);
        rest
    }

    /// Reads options from the start of `words`. Returns the remaining words, and whether `--` ended
    /// the options.
    fn take_options(&mut self, words: &'a [String], valued: &str) -> (&'a [String], bool) {
        let mut rest = words.iter();
        while let Some(word) =
            rest.as_slice().first().filter(|word| word.len() > 1 && word.starts_with('-'))
        {
            rest.next();
            if word == "--" {
                return (rest.as_slice(), true);
            }
            if word.starts_with("--") || in_list(valued, word) {
                let (name, mut value) = match word.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (word.as_str(), None),
                };
                if value.is_none() && in_list(valued, name) {
                    value = rest.next().map(String::as_str);
                }
                self.options.push((name.to_owned(), value));
                continue;
            }
            // The word is a group of short options. The rest of it is the value of the first that takes one.
            for (at, letter) in word.char_indices().skip(1) {
                let name = format!("-{letter}");
                let attached = &word[at + letter.len_utf8()..];
                if in_list(valued, &name) {
                    let value = if attached.is_empty() {
                        rest.next().map(String::as_str)
                    } else {
                        Some(attached)
                    };
                    self.options.push((name, value));
                    break;
                }
                self.options.push((name, None));
            }
        }
        (rest.as_slice(), false)
    }

    /// Whether any of the options `names` was given.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| in_list(names, name))
    }

    /// Returns the values that were given to any of the options `names`, in order.
    pub fn values(&self, names: &str) -> Vec<&'a str> {
        self.options
            .iter()
            .filter(|(name, _)| in_list(names, name))
            .filter_map(|(_, value)| *value)
            .collect()
    }
}
