//! Defines ids, which never change, and names, which people choose.
//!
//! Each is checked when it is made or read, so it is safe in a path, a branch or a shell.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::random;

/// Defines a type that holds a checked string. It takes either a function that checks the string, or
/// the arguments for [`check`].
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $longest:expr, $also:literal) => {
        name!($(#[$doc])* $name, |text| check(text, $what, $longest, $also));
    };
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $check(&text)?;
                Ok(Self(text))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

/// Accepts lowercase letters, digits and the characters in `also`. `what` names the thing in an error.
fn check(text: &str, what: &str, longest: usize, also: &str) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if text.starts_with(plain)
        && text.len() <= longest
        && text.chars().all(|c| plain(c) || also.contains(c))
    {
        return Ok(());
    }
    Err(format!(
        "{what} is 1 to {longest} lowercase letters, digits or `{also}`, and starts with a letter or digit"
    ))
}

name!(LedgerId, "a ledger id", 32, "-");
name!(ProjectId, "a project id", 32, "-");
name!(TaskId, "a task id", 32, "-");
name!(
    /// A job's id holds its time and its first engine, as in `20261225-101533-claude-7f3a`.
    JobId, "a job id", 80, "-_"
);
name!(
    /// A task's name, unique among the open tasks of its project.
    Slug, "a name", limits::SLUG_CHARS, "-"
);
name!(
    /// The name of a built-in engine, or of a command engine from the config.
    EngineName, "an engine's name", 40, "-_"
);

name!(
    /// The name of a lane or of a shared zone.
    LaneName, check_label
);
name!(SeatName, check_label);
name!(CriterionId, check_label);
name!(
    /// The id of one of an agent CLI's own conversations.
    SessionId, "a session id", 80, "-_"
);
name!(
    /// What a port is for, such as `backend`.
    PortName, check_port_name
);

fn check_port_name(text: &str) -> Result<(), String> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return Err("start its name with a letter".to_owned());
    }
    check(text, "a port's name", 40, "_")
}

/// Checks a name from a repository's policy, which may be spelled more freely than lanelog's own.
fn check_label(text: &str) -> Result<(), String> {
    let fits = text.starts_with(char::is_alphanumeric) && text.len() <= 100;
    if fits && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        return Ok(());
    }
    Err("a name is letters, digits and `-_./`, and starts with a letter or digit".to_owned())
}

impl LaneName {
    /// Returns the name of the zone that a policy's `generated` paths make.
    pub fn generated() -> Self {
        Self("generated".to_owned())
    }

    /// The lane for changes to the policy itself. It is never declared.
    pub const POLICY: &str = "policy";

    pub fn policy() -> Self {
        Self(Self::POLICY.to_owned())
    }

    pub fn is_policy(&self) -> bool {
        self.0 == Self::POLICY
    }
}

impl PortName {
    pub fn backend() -> Self {
        Self("backend".to_owned())
    }

    pub fn frontend() -> Self {
        Self("frontend".to_owned())
    }
}

impl LedgerId {
    pub fn random() -> Self {
        Self(random::hex(16))
    }
}

impl ProjectId {
    pub fn random() -> Self {
        Self(random::hex(16))
    }
}

impl TaskId {
    pub fn random() -> Self {
        Self(random::hex(16))
    }
}

impl JobId {
    pub fn random(at: Timestamp, engine: &EngineName) -> Self {
        Self(format!("{}-{engine}-{}", at.compact(), random::hex(4)))
    }
}

impl EngineName {
    pub const CLAUDE: &str = "claude";
    pub const CODEX: &str = "codex";
    /// On the command line, this name leaves the choice of engine to routing.
    pub const AUTO: &str = "auto";

    /// A job that runs the user's own line from `spawn --command` is stored with this in place of an engine.
    pub const SPAWN: &str = "spawn";

    pub fn spawn() -> Self {
        Self(Self::SPAWN.to_owned())
    }

    /// Returns whether this is [`Self::SPAWN`], for an event that has nothing else to tell the kind of job by.
    pub fn is_user_command(&self) -> bool {
        self.0 == Self::SPAWN
    }

    pub fn claude() -> Self {
        Self(Self::CLAUDE.to_owned())
    }

    pub fn codex() -> Self {
        Self(Self::CODEX.to_owned())
    }
}

impl Slug {
    /// Makes a name from the first few words of a sentence that carry its meaning.
    pub fn from_sentence(sentence: &str) -> Self {
        const FILLERS: &[&str] =
            &["a", "an", "and", "for", "in", "of", "on", "please", "that", "the", "to", "with"];
        const LONGEST: usize = 32;
        let sentence = sentence.to_lowercase().replace(['\'', '’'], "");
        let words = sentence.split(|c: char| !c.is_alphanumeric());
        let mut slug = String::new();
        for word in words
            .filter(|word| !word.is_empty() && word.is_ascii() && !FILLERS.contains(word))
            .take(4)
        {
            if slug.is_empty() {
                slug.extend(word.chars().take(LONGEST));
            } else if slug.len() + word.len() < LONGEST {
                slug = format!("{slug}-{word}");
            }
        }
        Self(if slug.is_empty() { "task".to_owned() } else { slug })
    }

    /// Joins two names, as in `fix-claude`. The first is shortened if the result would be too long.
    pub fn with(&self, ending: &Self) -> Self {
        let stem: String = self
            .0
            .chars()
            .take(limits::SLUG_CHARS.saturating_sub(ending.0.len() + 1).max(1))
            .collect();
        Self(format!("{stem}-{ending}").chars().take(limits::SLUG_CHARS).collect())
    }

    /// Returns `fix`, `fix-2`, `fix-3` and so on, for finding a name that is free.
    pub fn variants(&self) -> impl Iterator<Item = Self> {
        let stem: String = self.0.chars().take(limits::SLUG_CHARS - 11).collect();
        std::iter::once(self.clone()).chain((2..u32::MAX).map(move |n| Self(format!("{stem}-{n}"))))
    }
}

/// A desk's number, written as `agent-001`. Desks are counted for each home, and no number is reused.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct DeskId(pub u32);

impl fmt::Display for DeskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agent-{:03}", self.0)
    }
}

impl From<DeskId> for String {
    fn from(id: DeskId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for DeskId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.strip_prefix("agent-").and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| format!("`{text}` is not a desk id"))
    }
}

/// The number of a gate run within its task, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateId(pub u32);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_becomes_a_short_valid_slug() {
        let long = "x".repeat(200);
        for (sentence, slug) in [
            ("Fix the expired-coupon price", "fix-expired-coupon-price"),
            ("Don't log $(rm -rf) `ids`, ever", "dont-log-rm-rf"),
            ("../../etc", "etc"),
            ("修复价格", "task"),
            ("Größe in cart", "cart"),
            (&long, &long[..32]),
        ] {
            assert_eq!(Slug::from_sentence(sentence), slug.parse().unwrap());
        }
    }

    #[test]
    fn names_that_could_leave_a_folder_or_pass_for_an_option_are_refused() {
        for name in ["", "-x", "a/b", "..", "A", "a b", &"x".repeat(61)] {
            assert!(name.parse::<Slug>().is_err(), "{name}");
        }
    }
}
