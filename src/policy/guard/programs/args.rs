//! A program's arguments, read as `getopt` would.

use crate::policy::guard::value::listed;

#[derive(Debug, Default)]
pub struct Args<'a> {
    pub options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// `valued` lists the options that take a value.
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

    /// The options up to the first operand, and the words from there.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let (rest, _) = args.take_options(words, valued);
        (args, rest)
    }

    /// The flag says that `--` ended them.
    fn take_options(&mut self, words: &'a [String], valued: &str) -> (&'a [String], bool) {
        let mut rest = words.iter();
        while let Some(word) =
            rest.as_slice().first().filter(|word| word.len() > 1 && word.starts_with('-'))
        {
            rest.next();
            if word == "--" {
                return (rest.as_slice(), true);
            } else if word.starts_with("--") || listed(valued, word) {
                let (name, value) = word
                    .split_once('=')
                    .map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
                let value = value
                    .or_else(|| listed(valued, name).then(|| rest.next().map(String::as_str))?);
                self.options.push((name.to_owned(), value));
                continue;
            }
            for (at, letter) in word.char_indices().skip(1) {
                let (name, attached) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
                if listed(valued, &name) {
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

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| listed(names, name))
    }

    pub fn values(&self, names: &str) -> Vec<&'a str> {
        self.options
            .iter()
            .filter(|(name, _)| listed(names, name))
            .filter_map(|(_, value)| *value)
            .collect()
    }
}
