//! Expands words as far as that can be done without running anything.

use brush_parser::ast::{Assignment, AssignmentName, AssignmentValue};
use brush_parser::word::{
    self, BraceExpressionMember as Member, BraceExpressionOrText as Brace, Parameter,
    ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};

use super::{Output, Shell, mask, parse, respell};
use crate::limits;
use crate::policy::guard::GuardResult;
use crate::policy::guard::value::{self, GAP, NUMBER};

/// Marks where an expanded word splits into separate arguments.
const BREAK: &str = "\u{fdd8}";
const MAX_BRACE_WORDS: usize = 64;

/// Replaces text that has grown too long with a gap, so that doubling a value in a loop cannot fill the memory.
pub fn bounded(text: String) -> String {
    if text.len() > limits::GUARD_COMMAND_BYTES { value::blur(&text) } else { text }
}

impl Shell<'_> {
    /// Expands a word into the arguments that it stands for.
    pub fn expand_to_arguments(&mut self, word: &str) -> GuardResult<Vec<String>> {
        let mut fields = Vec::new();
        for word in braces(word) {
            let text = self.expand(&word)?;
            let is_kept =
                |field: &&str| !field.is_empty() || (text.is_empty() && word.contains(['"', '\'']));
            fields.extend(text.split(BREAK).filter(is_kept).map(str::to_owned));
        }
        Ok(fields)
    }

    /// Expands a word into one string, without splitting it.
    pub fn expand_to_text(&mut self, word: &str) -> Output {
        Ok(self.expand(word)?.replace(BREAK, " "))
    }

    /// Expands text in which quotes mean nothing, as in a here-document.
    pub fn expand_embedded(&mut self, text: &str) -> Output {
        let word = parse::respelled(&mask::unmask(text), respell::document)?;
        self.nested(|shell| shell.expand_to_text(&word))
    }

    /// Expands a word that was masked inside a `${...}`.
    fn expand_inner(&mut self, word: &str) -> Output {
        let word = parse::respelled(&mask::unmask(word), respell::word)?;
        self.nested(|shell| shell.expand_to_text(&word))
    }

    fn expand(&mut self, word: &str) -> Output {
        if !word.contains(['$', '`', '\\', '"', '\'', '~']) {
            return Ok(word.to_owned());
        }
        self.pieces(word, &parse::word(word)?, false)
    }

    fn pieces(&mut self, source: &str, pieces: &[WordPieceWithSource], quoted: bool) -> Output {
        let mut text = String::new();
        for piece in pieces {
            text = bounded(text + &self.piece(source, piece, quoted)?);
        }
        Ok(text)
    }

    fn piece(&mut self, source: &str, piece: &WordPieceWithSource, quoted: bool) -> Output {
        let expanded = match &piece.piece {
            // This is a kind of `${...}` that the parser does not know. It may still hold commands.
            WordPiece::Text(text) if mask::is_masked(text) => {
                self.expand_embedded(text)?;
                GAP.to_owned()
            }
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => return Ok(text.clone()),
            WordPiece::AnsiCQuotedText(text) => return Ok(value::unescape(text)),
            WordPiece::EscapeSequence(text) => {
                return Ok(text.replacen('\\', "", 1).replace('\n', ""));
            }
            WordPiece::DoubleQuotedSequence(inner)
            | WordPiece::GettextDoubleQuotedSequence(inner) => {
                return self.pieces(source, inner, true);
            }
            WordPiece::TildeExpansion(TildeExpr::Home) => return Ok(self.variable("HOME")),
            WordPiece::TildeExpansion(TildeExpr::WorkingDir) => return Ok(self.cwd.clone()),
            WordPiece::TildeExpansion(TildeExpr::UserHome(user)) => {
                return Ok(format!("/home/{user}"));
            }
            WordPiece::TildeExpansion(_) => return Ok(GAP.to_owned()),
            WordPiece::ArithmeticExpression(expression) => {
                self.expand_embedded(&expression.value)?;
                return Ok(NUMBER.to_owned());
            }
            WordPiece::CommandSubstitution(command)
            | WordPiece::BackquotedCommandSubstitution(command) => {
                let printed = self.clone().script(&mask::unmask(command), None)?;
                printed.trim_end_matches('\n').to_owned()
            }
            WordPiece::ParameterExpansion(parameter) => self.expansion(
                parameter,
                source.get(piece.start_index..piece.end_index).unwrap_or_default(),
            )?,
        };
        Ok(if quoted { expanded } else { expanded.replace([' ', '\t', '\n'], BREAK) })
    }

    /// Expands one `${...}`, whose whole text is `source`.
    fn expansion(&mut self, expansion: &ParameterExpr, source: &str) -> Output {
        use ParameterExpr::*;
        match expansion {
            Parameter { parameter: word::Parameter::NamedWithIndex { .. }, .. }
            | UseDefaultValues { parameter: word::Parameter::NamedWithIndex { .. }, .. }
            | AssignDefaultValues { parameter: word::Parameter::NamedWithIndex { .. }, .. } => {}
            Parameter { parameter, indirect: false } => return Ok(self.parameter(parameter)),
            UseDefaultValues { parameter, indirect: false, default_value, .. }
            | AssignDefaultValues { parameter, indirect: false, default_value, .. } => {
                let default = self.expand_inner(default_value.as_deref().unwrap_or_default())?;
                let value = self.parameter(parameter);
                let takes_default = value.is_empty() || (value == GAP && !default.is_empty());
                return Ok(if takes_default { default } else { value });
            }
            _ => {}
        }
        // The expansion's patterns and its index may hold commands.
        self.expand_inner(source.strip_prefix('$').unwrap_or_default())?;
        Ok(match expansion {
            IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
                self.parameter(parameter)
            }
            // As in `${file%.c}.o`: an ending comes off, and the folder stays.
            RemoveSmallestSuffixPattern { parameter, indirect: false, pattern: Some(pattern) }
                if !pattern.contains('/') =>
            {
                self.parameter(parameter)
            }
            ParameterLength { .. } => NUMBER.to_owned(),
            _ => GAP.to_owned(),
        })
    }

    fn parameter(&self, parameter: &Parameter) -> String {
        match (parameter, self.arguments.as_deref()) {
            (Parameter::Named(name), _) => self.variable(name),
            (Parameter::NamedWithAllIndices { name, .. }, _) => {
                self.variable(name).replace(' ', BREAK)
            }
            (Parameter::Positional(number), Some(arguments)) => {
                let index = (*number as usize).wrapping_sub(1);
                arguments.get(index).cloned().unwrap_or_default()
            }
            (Parameter::Special(SpecialParameter::AllPositionalParameters { .. }), arguments) => {
                arguments.map_or(GAP.to_owned(), |arguments| arguments.join(BREAK) + BREAK)
            }
            (Parameter::Positional(_), None)
            | (
                Parameter::Special(SpecialParameter::ShellName) | Parameter::NamedWithIndex { .. },
                _,
            ) => GAP.to_owned(),
            (Parameter::Special(_), _) => NUMBER.to_owned(),
        }
    }

    /// Returns a variable's value, or a gap if that is not known.
    pub fn variable(&self, name: &str) -> String {
        let value = match (name, self.variables.get(name)) {
            ("PWD", _) => &self.cwd,
            ("RANDOM" | "UID" | "PPID" | "SECONDS", _) => NUMBER,
            (_, Some(value)) => value,
            ("IFS", None) => " ",
            (_, None) => GAP,
        };
        value.to_owned()
    }

    /// Expands an assignment into the text `name=value`.
    pub fn expand_assignment(&mut self, assignment: &Assignment) -> Output {
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.expand_to_text(&word.value)?,
            AssignmentValue::Array(items) => items
                .iter()
                .map(|(_, word)| self.expand_to_text(&word.value))
                .collect::<GuardResult<Vec<_>>>()?
                .join(" "),
        };
        Ok(match &assignment.name {
            AssignmentName::VariableName(name) if assignment.append => {
                let space =
                    if matches!(assignment.value, AssignmentValue::Array(_)) { " " } else { "" };
                format!("{name}={}{space}{value}", self.variable(name))
            }
            AssignmentName::VariableName(name) => format!("{name}={value}"),
            AssignmentName::ArrayElementName(name, index) => {
                format!("{name}={}", value::blur(&self.expand_embedded(index)?))
            }
        })
    }

    pub fn assignment(&mut self, assignment: &Assignment) -> GuardResult {
        let assigned = self.expand_assignment(assignment)?;
        self.set(&assigned)
    }
}

/// Expands `a{b,c}` into `ab` and `ac`. A word that would give too many results stays as it is.
fn braces(word: &str) -> Vec<String> {
    let is_cheap = word.contains(',')
        && word.len() < 1024
        && (1..=6).contains(&word.matches('{').count())
        && !parse::has_huge_number(word);
    if is_cheap && let Ok(Some(parts)) = word::parse_brace_expansions(word, &parse::options()) {
        let words = combinations(&parts);
        if words.len() <= MAX_BRACE_WORDS {
            return words;
        }
    }
    vec![word.to_owned()]
}

/// Spells out the parts of a word, but stops one past the limit. A range such as `{1..9}` gives only its start.
fn combinations(parts: &[Brace]) -> Vec<String> {
    let choices = |member: &Member| match member {
        Member::Child(parts) => combinations(parts),
        Member::NumberSequence { start, .. } => vec![start.to_string()],
        Member::CharSequence { start, .. } => vec![start.to_string()],
    };
    let mut words = vec![String::new()];
    for part in parts {
        let endings = match part {
            Brace::Text(text) => vec![text.clone()],
            Brace::Expr(members) => members.iter().flat_map(choices).collect(),
        };
        words = words
            .iter()
            .flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}")))
            .take(MAX_BRACE_WORDS + 1)
            .collect();
    }
    words
}
