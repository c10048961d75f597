//! Expands words as far as that can be done without running anything.

use brush_parser::ast::{Assignment, AssignmentName, AssignmentValue};
use brush_parser::word::{
    self, BraceExpressionMember as Member, BraceExpressionOrText as Brace, Parameter,
    ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};

use super::{Output, Shell, parse};
use crate::limits;
use crate::policy::guard::Verdict;
use crate::policy::guard::value::{self, GAP, NUMBER};

/// Marks where a word falls into fields.
const BREAK: &str = "\u{fdd8}";

/// Doubling a value in a loop must not fill the memory.
pub fn bounded(text: String) -> String {
    if text.len() > limits::GUARD_COMMAND_BYTES { value::blur(&text) } else { text }
}

impl Shell<'_> {
    /// As arguments.
    pub fn fields(&mut self, word: &str) -> Verdict<Vec<String>> {
        let mut fields = Vec::new();
        for word in braces(word) {
            let text = self.expand(&word)?;
            let is_kept =
                |field: &&str| !field.is_empty() || (text.is_empty() && word.contains(['"', '\'']));
            fields.extend(text.split(BREAK).filter(is_kept).map(str::to_owned));
        }
        Ok(fields)
    }

    /// As one string.
    pub fn text(&mut self, word: &str) -> Output {
        Ok(self.expand(word)?.replace(BREAK, " "))
    }

    /// Text that has expansions, but no quoting.
    pub fn embedded(&mut self, text: &str) -> Output {
        if !text.contains(['$', '`']) {
            return Ok(text.to_owned());
        }
        Ok(self.pieces(text, &parse::document(text)?, true)?.replace(BREAK, " "))
    }

    fn expand(&mut self, word: &str) -> Output {
        if !word.contains(['$', '`', '\\', '"', '\'', '~']) {
            return Ok(word.to_owned());
        }
        self.pieces(word, &parse::word(word)?, false)
    }

    fn pieces(&mut self, source: &str, pieces: &[WordPieceWithSource], quoted: bool) -> Output {
        pieces.iter().try_fold(String::new(), |text, piece| {
            Ok(bounded(text + &self.piece(source, piece, quoted)?))
        })
    }

    fn piece(&mut self, source: &str, piece: &WordPieceWithSource, quoted: bool) -> Output {
        let expanded = match &piece.piece {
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
            WordPiece::ArithmeticExpression(sum) => {
                return self.deeper(|it| it.embedded(&sum.value)).map(|_| NUMBER.to_owned());
            }
            WordPiece::CommandSubstitution(command)
            | WordPiece::BackquotedCommandSubstitution(command) => {
                self.clone().script(command, None)?.trim_end_matches('\n').to_owned()
            }
            WordPiece::ParameterExpansion(parameter) => self.expansion(
                parameter,
                source.get(piece.start_index..piece.end_index).unwrap_or_default(),
            )?,
        };
        Ok(if quoted { expanded } else { expanded.replace([' ', '\t', '\n'], BREAK) })
    }

    fn expansion(&mut self, expansion: &ParameterExpr, source: &str) -> Output {
        use ParameterExpr::*;
        match expansion {
            Parameter { parameter, indirect: false } => return Ok(self.parameter(parameter)),
            UseDefaultValues { parameter, indirect: false, default_value, .. }
            | AssignDefaultValues { parameter, indirect: false, default_value, .. } => {
                let default =
                    self.deeper(|it| it.text(default_value.as_deref().unwrap_or_default()))?;
                let own = self.parameter(parameter);
                return Ok(if own.is_empty() || (own == GAP && !default.is_empty()) {
                    default
                } else {
                    own
                });
            }
            _ => {}
        }
        // Its patterns may hold commands.
        self.deeper(|it| it.embedded(source.strip_prefix('$').unwrap_or_default()))?;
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
        let arguments = self.arguments.as_deref();
        match parameter {
            Parameter::Named(name) => Some(self.variable(name)),
            Parameter::NamedWithAllIndices { name, .. } => {
                Some(self.variable(name).replace(' ', BREAK))
            }
            Parameter::Positional(number) => arguments.map(|all| {
                all.get((*number as usize).wrapping_sub(1)).cloned().unwrap_or_default()
            }),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                arguments.map(|all| all.join(BREAK) + BREAK)
            }
            Parameter::Special(SpecialParameter::ShellName) | Parameter::NamedWithIndex { .. } => {
                None
            }
            Parameter::Special(_) => Some(NUMBER.to_owned()),
        }
        .unwrap_or_else(|| GAP.to_owned())
    }

    pub fn variable(&self, name: &str) -> String {
        match name {
            "PWD" => &self.cwd,
            "RANDOM" | "UID" | "PPID" | "SECONDS" => NUMBER,
            _ => self
                .variables
                .get(name)
                .map_or(if name == "IFS" { " " } else { GAP }, String::as_str),
        }
        .to_owned()
    }

    /// `name=value`, expanded.
    pub fn assigned(&mut self, assignment: &Assignment) -> Output {
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.text(&word.value)?,
            AssignmentValue::Array(items) => items
                .iter()
                .map(|(_, word)| self.text(&word.value))
                .collect::<Verdict<Vec<_>>>()?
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
                format!("{name}={}", value::blur(&self.embedded(index)?))
            }
        })
    }

    pub fn assignment(&mut self, assignment: &Assignment) -> Verdict {
        let assigned = self.assigned(assignment)?;
        self.set(&assigned)
    }
}

/// `a{b,c}` as `ab` and `ac`. One that would make too many stays as it is.
fn braces(word: &str) -> Vec<String> {
    const MOST: usize = 64;
    fn spell(parts: &[Brace]) -> Vec<String> {
        let choices = |member: &Member| match member {
            Member::Child(parts) => spell(parts),
            Member::NumberSequence { start, .. } => vec![start.to_string()],
            Member::CharSequence { start, .. } => vec![start.to_string()],
        };
        parts.iter().fold(vec![String::new()], |starts, part| {
            let ends = match part {
                Brace::Text(text) => vec![text.clone()],
                Brace::Expr(members) => members.iter().flat_map(choices).collect(),
            };
            starts
                .iter()
                .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                .take(MOST + 1)
                .collect()
        })
    }
    let is_plain = word.contains(',')
        && word.len() < 1024
        && (1..=6).contains(&word.matches('{').count())
        && !word.contains("$(")
        && !parse::has_huge_number(word);
    let parts =
        is_plain.then(|| word::parse_brace_expansions(word, &parse::options()).ok()?).flatten();
    parts
        .map(|parts| spell(&parts))
        .filter(|words| words.len() <= MOST)
        .unwrap_or_else(|| vec![word.to_owned()])
}
