//! Commands as lists of words. A line that needs a shell becomes the words that start one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::shell_line::{self, name_until};
use crate::error::{Code, Result};
use crate::platform::env::Env;
use crate::platform::paths;

/// A program and its arguments. The list is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Argv(Vec<String>);

impl TryFrom<Vec<String>> for Argv {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> std::result::Result<Self, Self::Error> {
        if words.first().is_none_or(String::is_empty) {
            return Err("a command needs a program as its first word");
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err("a command cannot hold a NUL character");
        }
        Ok(Self(words))
    }
}

impl Argv {
    /// Splits a line into words at its spaces and quotes. Nothing else in it has a meaning.
    pub fn split(line: &str) -> Result<Self> {
        let refuse = |why: &str| Code::Usage.because(format!("cannot run `{line}`: {why}"));
        let words = shlex::split(&paths::protect_separators(line))
            .ok_or_else(|| refuse("a quote is not closed").hint("close the quote"))?;
        Self::try_from(words)
            .map_err(|why| refuse(why).hint("give a command, such as \"make check\""))
    }

    /// Makes the command that does what the user's shell would do with a line that they typed.
    pub fn from_line(line: &str, env: &Env) -> Result<Self> {
        if line.trim().is_empty() || !shell_line::needs_shell(line) {
            return Self::split(line);
        }
        Ok(Self(vec![shell_line::users_shell(env), "-c".to_owned(), line.to_owned()]))
    }

    /// Splits a command from lanelog's own tables, whose words hold no spaces.
    pub fn of_words(words: &'static str) -> Self {
        Self(words.split(' ').map(str::to_owned).collect())
    }

    /// Returns the line that this command hands to a shell, if it is just `SHELL -c LINE`.
    pub fn shell_line(&self) -> Option<&str> {
        match self.args() {
            [option, line] if option == "-c" && shell_line::is_shell(self.program()) => Some(line),
            _ => None,
        }
    }

    /// Like [`Self::shell_line`], but the shell may have other options too, as in `sh -ec LINE`.
    pub fn shell_line_among_options(&self) -> Option<&str> {
        let takes_line = |word: &&String| {
            word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
        };
        let line = self.args().iter().skip_while(|word| !takes_line(word)).nth(1)?;
        shell_line::is_shell(self.program()).then_some(line)
    }

    /// Returns the command as a person would type it.
    pub fn as_typed(&self) -> String {
        self.shell_line().map_or_else(|| self.to_string(), str::to_owned)
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub fn program(&self) -> &str {
        &self.0[0]
    }

    /// Returns a copy with `from` replaced by `to` in each word.
    pub fn replacing(&self, from: &str, to: &str) -> Self {
        Self(self.0.iter().map(|word| word.replace(from, to)).collect())
    }

    pub fn with_args(&self, args: impl IntoIterator<Item = String>) -> Self {
        Self([self.program().to_owned()].into_iter().chain(args).collect())
    }

    pub fn with_program(&self, program: &str) -> Self {
        Self(vec![program.to_owned()]).with(self.args().to_vec())
    }

    /// Returns a copy with `more` arguments at its end.
    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        Self(self.0.iter().cloned().chain(more).collect())
    }

    pub fn shell(line: &str) -> Self {
        Self(["sh", "-c", line].map(str::to_owned).into())
    }

    pub fn args(&self) -> &[String] {
        &self.0[1..]
    }
}

/// Makes one word safe to paste into a shell.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

impl fmt::Display for Argv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    }
}

/// A command from the config, whose words may hold placeholders such as `{worktree}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "WrittenCommand")]
pub struct Template(Argv);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a line, or a list of words")]
enum WrittenCommand {
    Line(String),
    Words(Vec<String>),
}

impl TryFrom<WrittenCommand> for Template {
    type Error = String;

    fn try_from(written: WrittenCommand) -> std::result::Result<Self, String> {
        match written {
            // With no `$SHELL` a line goes to `sh`, so a file means the same to every process that reads it.
            WrittenCommand::Line(line) => {
                Self::from_line(&line, &Env::default()).map_err(|error| error.to_string())
            }
            WrittenCommand::Words(words) => Ok(Self(words.try_into()?)),
        }
    }
}

impl Template {
    /// Like [`Argv::from_line`]. A shell gets each placeholder's value as an argument, never as code.
    pub fn from_line(line: &str, env: &Env) -> Result<Self> {
        if line.trim().is_empty() || !shell_line::needs_shell(line) {
            return Argv::split(line).map(Self);
        }
        let (script, placeholders) = shell_line::with_arguments(line);
        let mut shell = shell_line::users_shell(env);
        if placeholders.is_empty() {
            return Ok(Self(Argv(vec![shell, "-c".to_owned(), script])));
        }
        if shell.ends_with("fish") {
            // fish has no `$1`.
            shell = "sh".to_owned();
        }
        let start = Argv(vec![shell, "-c".to_owned(), script, "sh".to_owned()]);
        Ok(Self(start.with(placeholders)))
    }

    pub fn program(&self) -> &str {
        self.0.program()
    }

    pub fn words(&self) -> &[String] {
        self.0.words()
    }

    /// Refuses a list such as `["a", "&&", "b"]`, in which `b` would never run.
    pub fn refuse_operators(&self) -> Result<()> {
        let words = self.0.words();
        let Some(operator) = shell_line::stray_operator(words) else { return Ok(()) };
        let line = words.join(" ");
        Err(Code::BadConfig
            .because(format!(
                "`{line}` is a list of words in your config, so no shell would act on its `{operator}`"
            ))
            .hint(format!("write it as {}", serde_json::json!(["sh", "-c", line]))))
    }

    /// Refuses a placeholder that is not in `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        let values: Vec<_> = known.iter().map(|name| (*name, (*name).to_owned())).collect();
        self.substitute(&values)?;
        Ok(())
    }

    /// Replaces each placeholder with its value, and refuses a command that would not run as it reads.
    pub fn fill(&self, env: &Env, values: &[(&str, String)]) -> Result<Argv> {
        self.refuse_operators()?;
        if env.is_batch_file(self.program()) {
            self.check_safe_for_batch_file(values)?;
        }
        self.substitute(values)
    }

    /// Refuses a value with a character such as `&` or `%`, which `cmd.exe` would act on. No quoting
    /// prevents that in every script.
    fn check_safe_for_batch_file(&self, values: &[(&str, String)]) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || r" _-.,:=+@/\".contains(c);
        let is_used = |name| self.words().iter().any(|word| word.contains(&format!("{{{name}}}")));
        match values.iter().find(|(name, value)| is_used(name) && !value.chars().all(is_plain)) {
            Some((name, value)) => Err(Code::BadConfig
                .because(format!("{} is a batch file, and {{{name}}} is `{value}`, which cmd.exe would not take as text", self.program()))
                .hint("call the program that the batch file calls, or rename what the value stands for")),
            None => Ok(()),
        }
    }

    fn substitute(&self, values: &[(&str, String)]) -> Result<Argv> {
        let words: Vec<String> =
            self.words().iter().map(|word| fill_word(word, values)).collect::<Result<_>>()?;
        words.try_into().map_err(|why| Code::BadConfig.because(why))
    }
}

/// Fills the placeholders in one word. `{name}` is a placeholder, and `{{name}}` is the text `{name}`.
/// Other braces, and `${name}`, are text.
fn fill_word(word: &str, values: &[(&str, String)]) -> Result<String> {
    let mut filled = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        if let Some((name, after)) =
            after.strip_prefix('{').and_then(|after| name_until(after, "}}"))
        {
            filled.push_str(&format!("{{{name}}}"));
            rest = after;
        } else if let Some((name, after)) =
            name_until(after, "}").filter(|_| !before.ends_with('$'))
        {
            filled.push_str(value_of(name, values)?);
            rest = after;
        } else {
            filled.push('{');
            rest = after;
        }
    }
    Ok(filled + rest)
}

fn value_of<'a>(name: &str, values: &'a [(&str, String)]) -> Result<&'a str> {
    let Some((_, value)) = values.iter().find(|(known, _)| *known == name) else {
        let known: Vec<String> = values.iter().map(|(known, _)| format!("{{{known}}}")).collect();
        return Err(Code::BadConfig.because(format!("unknown placeholder {{{name}}}")).hint(
            format!("use {}; or write {{{{{name}}}}} for the text itself", known.join(", ")),
        ));
    };
    if value.contains(['\n', '\r']) {
        let message = format!("the value of {{{name}}} holds a line break");
        return Err(Code::BadConfig.because(message).hint("rename what it stands for"));
    }
    Ok(value)
}

/// Accepts one plain word for an engine's command line, where it must not pass for an option.
pub fn word(text: &str) -> std::result::Result<String, &'static str> {
    let fits = text.starts_with(char::is_alphanumeric)
        && text.len() <= 200
        && text.chars().all(|c| c.is_ascii_graphic());
    if fits { Ok(text.to_owned()) } else { Err("expected one word") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(word: &str) -> Result<String> {
        fill_word(word, &[("slug", "{repo} $(x)".to_owned()), ("repo", "a\nb".to_owned())])
    }

    #[test]
    fn placeholders_are_filled_once_and_other_braces_are_text() {
        assert_eq!(fill("-n={slug}!").unwrap(), "-n={repo} $(x)!");
        assert_eq!(fill("{{print}}").unwrap(), "{print}");
        for text in ["${slug}", "{}", "{ x; }", r#"{"a":{"b":1}}"#, "a{1,2}", "{"] {
            assert_eq!(fill(text).unwrap(), text);
        }
    }

    #[test]
    fn an_unknown_placeholder_or_a_line_break_is_refused() {
        assert_eq!(fill("{slgu}").unwrap_err().to_string(), "unknown placeholder {slgu}");
        assert_eq!(
            fill("{repo}").unwrap_err().to_string(),
            "the value of {repo} holds a line break"
        );
    }

    #[test]
    fn a_batch_file_is_given_only_plain_values_on_windows() {
        let template = Template(Argv::split("check.CMD {worktree}").unwrap());
        let fills = |worktree: &str| {
            let values = [("worktree", worktree.to_owned()), ("unused", "%x%".to_owned())];
            template.fill(&Env::default(), &values).is_ok()
        };
        assert!(fills(r"C:\my src\café"));
        assert_eq!(["R&D", "100%", "a\"b", "a^b", "(x86)"].map(fills), [cfg!(not(windows)); 5]);
    }

    #[test]
    fn a_line_goes_to_a_shell_only_if_it_needs_one() {
        let env = Env::from_iter([("SHELL".into(), "/bin/zsh".into())]);
        for line in [
            "true && false",
            "a|b",
            "a > f",
            "A=1 make",
            "echo \"$HOME\"",
            "a\nb",
            "~/x.sh",
            "ls src/*.py",
            "ls a.{c,h}",
            "(make)",
            "make # all",
            "! grep x f",
            ". ./check",
        ] {
            assert_eq!(Argv::from_line(line, &env).unwrap().words(), ["/bin/zsh", "-c", line]);
        }
        let argv = Argv::from_line(r#"sh -c 'a && $b' "x|\"y" \; a#b HEAD~1 {}"#, &env).unwrap();
        assert_eq!(argv.args(), ["-c", "a && $b", "x|\"y", ";", "a#b", "HEAD~1", "{}"]);
        for line in ["'open", " "] {
            assert_eq!(Argv::from_line(line, &env).unwrap_err().code, Code::Usage, "{line}");
        }
    }

    #[test]
    fn a_placeholder_in_a_shell_line_reaches_the_shell_as_an_argument() {
        let line = r#"cd {repo} && echo "a {slug}" 'b {slug}' {{x}} ${y}"#;
        let template = Template::from_line(line, &Env::default()).unwrap();
        let values = [("repo", "/a b".to_owned()), ("slug", "$(x)".to_owned())];
        let script = r#"cd "${1}" && echo "a ${2}" 'b '"${3}"'' {x} ${y}"#;
        assert_eq!(
            template.fill(&Env::default(), &values).unwrap().args(),
            ["-c", script, "sh", "/a b", "$(x)", "$(x)"]
        );
    }

    #[test]
    fn a_list_with_a_shell_operator_is_refused_and_a_find_command_is_not() {
        let fill = |line| Template(Argv::split(line).unwrap()).fill(&Env::default(), &[]);
        for line in ["sh a && sh b", "a || b", "a ; b", "a | b", "a > log", "a 2>&1"] {
            assert_eq!(fill(line).unwrap_err().code, Code::BadConfig, "{line}");
        }
        assert!(fill("find . -exec sh -n {} ;").is_ok());
    }
}
