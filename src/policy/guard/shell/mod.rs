//! Walks a command as a shell would run it, keeping its folder and variables as far as they are known.
//!
//! `respell` and `parse` read the input within bounds, `words` expands it, and `builtins` are the
//! commands that change this state. Every branch counts as taken, and nothing is ever run.

mod builtins;
mod mask;
pub mod parse;
pub mod paths;
mod respell;
mod words;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};

use super::value::{self, GAP};
use super::{GuardPolicy, GuardResult, ReadLink, Touch, rules};
use crate::limits;

/// How many commands one call may come to, with its loops and functions written out.
const MAX_STEPS: usize = 100_000;
/// A loop over more values than this is walked once, with its variable unknown.
const MAX_LOOP_TURNS: usize = 32;
/// The name that `<(...)` is given.
pub const PIPE: &str = "/dev/fd/63";

/// The text that a command reads, if that is a pipe or a here-document.
pub type Stdin<'a> = Option<&'a str>;
/// What a command prints, or why it is denied.
pub type Output = GuardResult<String>;

/// What is known of a shell's state at one point of a command. A clone is a subshell.
#[derive(Clone)]
pub struct Shell<'a> {
    pub policy: &'a GuardPolicy,
    pub cwd: String,
    pub variables: Rc<BTreeMap<String, String>>,
    /// The values of `$1`, `$2` and so on, or None where they are not known.
    pub arguments: Option<Rc<[String]>>,
    /// What the last `<(...)` printed.
    pub piped: Rc<str>,
    functions: Rc<BTreeMap<String, Rc<ast::FunctionBody>>>,
    /// Whether a function is only being defined. Its arguments are not known yet, so gaps prove nothing.
    pub defining: bool,
    depth: usize,
    read_link: ReadLink<'a>,
    /// The symbolic links that the command itself has made so far, with their targets.
    pub links: Rc<RefCell<BTreeMap<PathBuf, PathBuf>>>,
    /// The files in the worktree that an edit tool would change.
    pub edited: Rc<RefCell<Vec<PathBuf>>>,
    steps: Rc<Cell<usize>>,
}

impl<'a> Shell<'a> {
    pub fn new(policy: &'a GuardPolicy, cwd: &str, read_link: ReadLink<'a>) -> Self {
        Self {
            policy,
            cwd: cwd.to_owned(),
            variables: Rc::new(policy.variables.clone()),
            arguments: None,
            piped: GAP.into(),
            functions: Rc::default(),
            defining: false,
            depth: 0,
            read_link,
            links: Rc::default(),
            edited: Rc::default(),
            steps: Rc::default(),
        }
    }

    /// Whether the guard must refuse what it cannot see, because no kernel sandbox stands behind it.
    pub fn is_strict(&self) -> bool {
        !self.policy.confinement.holds() && !self.defining
    }

    /// Returns the target of `path`, if it is a link on disk or one that the command has made.
    pub fn link_target(&self, path: &Path) -> Option<PathBuf> {
        self.links.borrow().get(path).cloned().or_else(|| (self.read_link)(path))
    }

    /// Parses and walks a shell script.
    pub fn script(&mut self, text: &str, stdin: Stdin) -> Output {
        let program = parse::program(text)?;
        self.nested(|shell| {
            program.complete_commands.iter().map(|list| shell.list(list, stdin)).collect()
        })
    }

    /// Calls `walk` one level of nesting further in, and refuses a command that is too deep or too long.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> GuardResult<T>) -> GuardResult<T> {
        self.steps.set(self.steps.get() + 1);
        // Two levels are added, since the call itself and the innermost program do not count as nesting.
        if self.depth >= limits::GUARD_DEPTH + 2 || self.steps.get() > MAX_STEPS {
            return rules::TOO_BIG.deny("the command");
        }
        self.depth += 1;
        let walked = walk(self);
        self.depth -= 1;
        walked
    }

    fn list(&mut self, list: &ast::CompoundList, stdin: Stdin) -> Output {
        let mut printed = String::new();
        for (_, pipeline) in list.0.iter().flat_map(|item| item.0.iter()) {
            printed += &self.pipeline(&pipeline.seq, stdin)?;
        }
        Ok(words::bounded(printed))
    }

    fn pipeline(&mut self, commands: &[ast::Command], stdin: Stdin) -> Output {
        if let [only] = commands {
            return self.command(only, stdin);
        }
        // Each command of a real pipeline runs in a subshell, and reads what the one before printed.
        let mut piped = stdin.map(str::to_owned);
        for command in commands {
            piped = Some(self.clone().command(command, piped.as_deref())?);
        }
        Ok(piped.unwrap_or_default())
    }

    fn command(&mut self, command: &ast::Command, stdin: Stdin) -> Output {
        match command {
            ast::Command::Simple(simple) => self.simple(simple, stdin),
            ast::Command::Compound(compound, redirects) => {
                self.redirected(compound, redirects, stdin)
            }
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                let mut rehearsal = Self { arguments: None, defining: true, ..self.clone() };
                rehearsal.redirected(&body.0, &body.1, None)?;
                Rc::make_mut(&mut self.functions)
                    .insert(fname.value.clone(), Rc::new(body.clone()));
                Ok(String::new())
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirect_all(redirects)?;
                self.test(&test.expr)?;
                Ok(String::new())
            }
        }
    }

    /// Expands the words of a `[[ ... ]]` test, since they may hold commands.
    fn test(&mut self, test: &ast::ExtendedTestExpr) -> GuardResult {
        use ast::ExtendedTestExpr::*;
        match test {
            And(one, other) | Or(one, other) => {
                self.test(one)?;
                self.test(other)?;
            }
            Not(inner) | Parenthesized(inner) => self.test(inner)?,
            UnaryTest(_, word) => {
                self.expand_to_text(&word.value)?;
            }
            BinaryTest(_, one, other) => {
                self.expand_to_text(&one.value)?;
                self.expand_to_text(&other.value)?;
            }
        }
        Ok(())
    }

    fn redirected(
        &mut self,
        compound: &Compound,
        redirects: &Option<ast::RedirectList>,
        stdin: Stdin,
    ) -> Output {
        let input = self.redirect_all(redirects)?;
        self.nested(|shell| shell.compound(compound, input.as_deref().or(stdin)))
    }

    fn compound(&mut self, compound: &Compound, stdin: Stdin) -> Output {
        match compound {
            Compound::Arithmetic(arithmetic) => {
                self.expand_embedded(&arithmetic.expr.value)?;
                Ok(String::new())
            }
            Compound::BraceGroup(group) => self.list(&group.list, stdin),
            Compound::Subshell(subshell) => self.clone().list(&subshell.list, stdin),
            Compound::Coprocess(coprocess) => self.clone().command(&coprocess.body, None),
            Compound::ForClause(each) => self.for_loop(each, stdin),
            Compound::ArithmeticForClause(each) => {
                for expression in
                    [&each.initializer, &each.condition, &each.updater].into_iter().flatten()
                {
                    self.expand_embedded(&expression.value)?;
                    if let Some((name, _)) = expression.value.split_once('=') {
                        self.remember(name.trim(), value::NUMBER);
                    }
                }
                self.branches([&each.body.list], stdin)
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                let ast::WhileOrUntilClauseCommand(condition, body, ..) = clause;
                self.list(condition, stdin)?;
                self.branches([&body.list], stdin)
            }
            Compound::IfClause(choice) => {
                let elses = || choice.elses.iter().flatten();
                self.list(&choice.condition, stdin)?;
                for condition in elses().flat_map(|clause| &clause.condition) {
                    self.list(condition, stdin)?;
                }
                self.branches(
                    [&choice.then].into_iter().chain(elses().map(|clause| &clause.body)),
                    stdin,
                )
            }
            Compound::CaseClause(case) => {
                for word in case.cases.iter().flat_map(|arm| &arm.patterns).chain([&case.value]) {
                    self.expand_to_text(&word.value)?;
                }
                self.branches(case.cases.iter().flat_map(|arm| &arm.cmd), stdin)
            }
        }
    }

    /// Walks branches of which any may run. Whatever one of them changes is unknown afterwards.
    fn branches<'l>(
        &mut self,
        lists: impl IntoIterator<Item = &'l ast::CompoundList>,
        stdin: Stdin,
    ) -> Output {
        let before = self.clone();
        let mut printed = String::new();
        for list in lists {
            let mut branch = before.clone();
            printed += &branch.list(list, stdin)?;
            if branch.cwd != before.cwd {
                self.cwd = GAP.to_owned();
            }
            if !Rc::ptr_eq(&branch.variables, &before.variables) {
                for (name, new) in branch.variables.iter() {
                    if before.variables.get(name) != Some(new) {
                        self.remember(name, &value::blur(new));
                    }
                }
            }
            if !Rc::ptr_eq(&branch.functions, &before.functions) {
                self.functions = branch.functions;
            }
        }
        Ok(printed)
    }

    fn for_loop(&mut self, each: &ast::ForClauseCommand, stdin: Stdin) -> Output {
        let mut values = Vec::new();
        for word in each.values.iter().flatten() {
            values.extend(self.expand_to_arguments(&word.value)?);
        }
        if values.is_empty() || values.len() > MAX_LOOP_TURNS || self.steps.get() > MAX_STEPS / 50 {
            values = vec![value::blur(&values.concat())];
        }
        let mut printed = String::new();
        for value in values {
            self.remember(&each.variable_name, &value);
            printed += &self.list(&each.body.list, stdin)?;
        }
        Ok(printed)
    }

    fn simple(&mut self, simple: &ast::SimpleCommand, stdin: Stdin) -> Output {
        let mut words = Vec::new();
        let mut input = None;
        // Leading assignments go to a copy, since they do not affect how the command's own words expand.
        let mut assigned = self.clone();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, _) => assigned.assignment(assignment)?,
                other => self.item(other, &mut words, &mut input)?,
            }
        }
        if let Some(name) = &simple.word_or_name {
            words.extend(self.expand_to_arguments(&name.value)?);
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words, &mut input)?;
        }
        let before = self.variables.clone();
        let is_for_one_command = !words.is_empty() && !Rc::ptr_eq(&before, &assigned.variables);
        self.variables = assigned.variables;
        let printed = self.call(&words, input.as_deref().or(stdin));
        // After `IFS= read line`, the variables that `read` has set must stay.
        if is_for_one_command && !words[0].ends_with("read") {
            self.variables = before;
        }
        printed
    }

    /// Adds one item of a simple command to its `words`, or applies the item if it is a redirection.
    fn item(
        &mut self,
        item: &Item,
        words: &mut Vec<String>,
        input: &mut Option<String>,
    ) -> GuardResult {
        match item {
            Item::Word(word) => words.extend(self.expand_to_arguments(&word.value)?),
            Item::AssignmentWord(assignment, _) => words.push(self.expand_assignment(assignment)?),
            Item::IoRedirect(redirect) => {
                if let Some(text) = self.redirect(redirect)? {
                    *input = Some(text);
                }
            }
            Item::ProcessSubstitution(_, subshell) => {
                self.piped = self.substitute(subshell)?.into();
                words.push(PIPE.to_owned());
            }
        }
        Ok(())
    }

    fn substitute(&self, subshell: &ast::SubshellCommand) -> Output {
        self.clone().nested(|shell| shell.list(&subshell.list, None))
    }

    /// Checks every redirection, and returns the text that the last one for input gives the command.
    fn redirect_all(&mut self, list: &Option<ast::RedirectList>) -> GuardResult<Option<String>> {
        let mut input = None;
        for redirect in list.iter().flat_map(|list| &list.0) {
            input = self.redirect(redirect)?.or(input);
        }
        Ok(input)
    }

    /// Checks one redirection. If it is for input, returns the text that it gives the command.
    fn redirect(&mut self, redirect: &ast::IoRedirect) -> GuardResult<Option<String>> {
        use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect::*};
        let (word, reads) = match redirect {
            // Each here-document has become a here-string, so the parser has misread something.
            HereDocument(_, here) => return rules::SYNTAX.deny(&here.here_end.value),
            HereString(_, word) => return self.expand_to_text(&word.value).map(Some),
            File(_, kind, Target::ProcessSubstitution(_, subshell)) => {
                let printed = self.substitute(subshell)?;
                return Ok(matches!(kind, Kind::Read).then_some(printed));
            }
            File(_, _, Target::Fd(_)) => return Ok(None),
            File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                (word, matches!(kind, Kind::Read | Kind::DuplicateInput))
            }
            OutputAndError(word, _) => (word, false),
        };
        let path = self.expand_to_text(&word.value)?;
        let is_descriptor = matches!(redirect, File(_, _, Target::Duplicate(_)))
            && path.chars().all(|c| c.is_ascii_digit() || c == '-' || value::is_gap(c));
        if !is_descriptor && (!reads || value::in_list("/dev/tcp/* /dev/udp/*", &path)) {
            self.check_write(&path, Touch::Content)?;
        }
        Ok(reads.then(|| GAP.to_owned()))
    }

    /// Walks a call of a function, a builtin or a program.
    fn call(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((name, arguments)) = words.split_first() else { return Ok(String::new()) };
        let Some(body) = self.functions.get(name).cloned() else {
            return self.builtin(words, stdin);
        };
        // Inside a function its own name is forgotten, which ends any recursion.
        Rc::make_mut(&mut self.functions).remove(name);
        let outer = self.arguments.replace(arguments.into());
        let printed = self.redirected(&body.0, &body.1, stdin);
        self.arguments = outer;
        Rc::make_mut(&mut self.functions).insert(name.clone(), body);
        printed
    }
}
