//! Walks a command as a shell would run it, keeping its folder and variables as far as they are known.
//!
//! `respell` and `parse` read the input within bounds, `words` expands it, and `builtins` are the
//! commands that change this state. Every branch counts as taken.

mod builtins;
mod parse;
pub mod paths;
mod respell;
mod words;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound};

use super::value::{self, GAP};
use super::{GuardPolicy, ReadLink, Touch, Verdict, rules};
use crate::limits;

/// How many commands one call may come to, with its loops and functions written out.
const MOST_STEPS: usize = 100_000;
/// A longer loop is walked once, with its variable unknown.
const MOST_TURNS: usize = 32;
/// The name that `<(...)` is given.
pub const PIPE: &str = "/dev/fd/63";

/// What a command reads, if that is a pipe or a here-document.
pub type Stdin<'a> = Option<&'a str>;
/// A command's verdict, and what it prints.
pub type Output = Verdict<String>;

/// A clone is a subshell.
#[derive(Clone)]
pub struct Shell<'a> {
    pub fence: &'a GuardPolicy,
    pub cwd: String,
    pub variables: Rc<BTreeMap<String, String>>,
    /// `$1` and on. None where they are not known.
    pub arguments: Option<Rc<[String]>>,
    /// What the last `<(...)` printed.
    pub piped: Rc<str>,
    functions: Rc<BTreeMap<String, Rc<ast::FunctionBody>>>,
    /// In a function that is only being defined, gaps prove nothing.
    pub defining: bool,
    depth: usize,
    read_link: ReadLink<'a>,
    /// Those that the command itself makes.
    pub links: Rc<RefCell<BTreeMap<PathBuf, PathBuf>>>,
    pub edited: Rc<RefCell<Vec<PathBuf>>>,
    steps: Rc<Cell<usize>>,
}

impl<'a> Shell<'a> {
    pub fn new(fence: &'a GuardPolicy, cwd: &str, read_link: ReadLink<'a>) -> Self {
        Self {
            fence,
            cwd: cwd.to_owned(),
            variables: Rc::new(fence.variables.clone()),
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

    /// With no kernel behind it, the guard refuses what it cannot see.
    pub fn is_strict(&self) -> bool {
        !self.fence.confinement.holds() && !self.defining
    }

    pub fn link(&self, path: &Path) -> Option<PathBuf> {
        self.links.borrow().get(path).cloned().or_else(|| (self.read_link)(path))
    }

    pub fn script(&mut self, text: &str, stdin: Stdin) -> Output {
        let program = parse::program(text)?;
        self.deeper(|shell| {
            program.complete_commands.iter().map(|list| shell.list(list, stdin)).collect()
        })
    }

    pub fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> Verdict<T>) -> Verdict<T> {
        self.steps.set(self.steps.get() + 1);
        // The call itself and the innermost program are no nesting.
        if self.depth >= limits::GUARD_DEPTH + 2 || self.steps.get() > MOST_STEPS {
            return rules::TOO_BIG.deny("the command");
        }
        self.depth += 1;
        let walked = walk(self);
        self.depth -= 1;
        walked
    }

    fn list(&mut self, list: &ast::CompoundList, stdin: Stdin) -> Output {
        let pipelines = list.0.iter().flat_map(|item| item.0.iter());
        pipelines
            .map(|(_, pipeline)| self.pipeline(&pipeline.seq, stdin))
            .collect::<Output>()
            .map(words::bounded)
    }

    fn pipeline(&mut self, commands: &[ast::Command], stdin: Stdin) -> Output {
        if let [only] = commands {
            return self.command(only, stdin);
        }
        let pipe = |input: Option<String>, command| {
            self.clone().command(command, input.as_deref()).map(Some)
        };
        commands.iter().try_fold(stdin.map(str::to_owned), pipe).map(Option::unwrap_or_default)
    }

    fn command(&mut self, command: &ast::Command, stdin: Stdin) -> Output {
        match command {
            ast::Command::Simple(simple) => self.simple(simple, stdin),
            ast::Command::Compound(compound, redirects) => {
                self.redirected(compound, redirects, stdin)
            }
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                Self { arguments: None, defining: true, ..self.clone() }
                    .redirected(&body.0, &body.1, None)?;
                Rc::make_mut(&mut self.functions)
                    .insert(fname.value.clone(), Rc::new(body.clone()));
                Ok(String::new())
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirect_all(redirects)?;
                self.test(&test.expr).map(|()| String::new())
            }
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr) -> Verdict {
        use ast::ExtendedTestExpr::*;
        match test {
            And(one, other) | Or(one, other) => self.test(one).and_then(|()| self.test(other)),
            Not(inner) | Parenthesized(inner) => self.test(inner),
            UnaryTest(_, word) => self.text(&word.value).map(drop),
            BinaryTest(_, one, other) => {
                self.text(&one.value).and_then(|_| self.text(&other.value)).map(drop)
            }
        }
    }

    fn redirected(
        &mut self,
        compound: &Compound,
        redirects: &Option<ast::RedirectList>,
        stdin: Stdin,
    ) -> Output {
        let input = self.redirect_all(redirects)?;
        self.deeper(|shell| shell.compound(compound, input.as_deref().or(stdin)))
    }

    fn compound(&mut self, compound: &Compound, stdin: Stdin) -> Output {
        match compound {
            Compound::Arithmetic(sum) => self.embedded(&sum.expr.value).map(|_| String::new()),
            Compound::BraceGroup(group) => self.list(&group.list, stdin),
            Compound::Subshell(subshell) => self.clone().list(&subshell.list, stdin),
            Compound::Coprocess(coprocess) => self.clone().command(&coprocess.body, None),
            Compound::ForClause(each) => self.for_each(each, stdin),
            Compound::ArithmeticForClause(each) => {
                for sum in [&each.initializer, &each.condition, &each.updater].into_iter().flatten()
                {
                    self.embedded(&sum.value)?;
                    sum.value
                        .split_once('=')
                        .iter()
                        .for_each(|(name, _)| self.remember(name.trim(), value::NUMBER));
                }
                self.branches([&each.body.list], stdin)
            }
            Compound::WhileClause(turn) | Compound::UntilClause(turn) => {
                self.list(&turn.0, stdin).and_then(|_| self.branches([&turn.1.list], stdin))
            }
            Compound::IfClause(choice) => {
                let elses = || choice.elses.iter().flatten();
                for condition in
                    [&choice.condition].into_iter().chain(elses().flat_map(|it| &it.condition))
                {
                    self.list(condition, stdin)?;
                }
                self.branches([&choice.then].into_iter().chain(elses().map(|it| &it.body)), stdin)
            }
            Compound::CaseClause(case) => {
                for word in case.cases.iter().flat_map(|it| &it.patterns).chain([&case.value]) {
                    self.text(&word.value)?;
                }
                self.branches(case.cases.iter().flat_map(|it| &it.cmd), stdin)
            }
        }
    }

    /// Any of them may run, so what one changes is unknown afterwards.
    fn branches<'l>(
        &mut self,
        lists: impl IntoIterator<Item = &'l ast::CompoundList>,
        stdin: Stdin,
    ) -> Output {
        let (before, mut printed) = (self.clone(), String::new());
        for list in lists {
            let mut branch = before.clone();
            printed += &branch.list(list, stdin)?;
            if branch.cwd != before.cwd {
                self.cwd = GAP.to_owned();
            }
            if !Rc::ptr_eq(&branch.variables, &before.variables) {
                let changed = branch
                    .variables
                    .iter()
                    .filter(|(name, new)| before.variables.get(*name) != Some(new));
                changed.for_each(|(name, new)| self.remember(name, &value::blur(new)));
            }
            if !Rc::ptr_eq(&branch.functions, &before.functions) {
                self.functions = branch.functions;
            }
        }
        Ok(printed)
    }

    fn for_each(&mut self, each: &ast::ForClauseCommand, stdin: Stdin) -> Output {
        let fields: Verdict<Vec<_>> =
            each.values.iter().flatten().map(|word| self.fields(&word.value)).collect();
        let mut values = fields?.concat();
        if values.is_empty() || values.len() > MOST_TURNS || self.steps.get() > MOST_STEPS / 50 {
            values = vec![value::blur(&values.concat())];
        }
        let turn = |value: &String| {
            self.remember(&each.variable_name, value);
            self.list(&each.body.list, stdin)
        };
        values.iter().map(turn).collect()
    }

    fn simple(&mut self, simple: &ast::SimpleCommand, stdin: Stdin) -> Output {
        let (mut words, mut input, mut inner) = (Vec::new(), None, self.clone());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, _) => inner.assignment(assignment)?,
                other => self.item(other, &mut words, &mut input)?,
            }
        }
        simple
            .word_or_name
            .iter()
            .try_for_each(|name| self.fields(&name.value).map(|name| words.extend(name)))?;
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words, &mut input)?;
        }
        let (stdin, before) = (input.as_deref().or(stdin), self.variables.clone());
        let is_for_one_command = !words.is_empty() && !Rc::ptr_eq(&before, &inner.variables);
        self.variables = inner.variables;
        let printed = self.call(&words, stdin);
        if is_for_one_command && !words[0].ends_with("read") {
            self.variables = before;
        }
        printed
    }

    fn item(
        &mut self,
        item: &Item,
        words: &mut Vec<String>,
        input: &mut Option<String>,
    ) -> Verdict {
        match item {
            Item::Word(word) => words.extend(self.fields(&word.value)?),
            Item::AssignmentWord(assignment, _) => words.push(self.assigned(assignment)?),
            Item::IoRedirect(redirect) => *input = self.redirect(redirect)?.or(input.take()),
            Item::ProcessSubstitution(_, subshell) => {
                self.piped = self.substitute(subshell)?.into();
                words.push(PIPE.to_owned());
            }
        }
        Ok(())
    }

    fn substitute(&self, subshell: &ast::SubshellCommand) -> Output {
        self.clone().deeper(|shell| shell.list(&subshell.list, None))
    }

    fn redirect_all(&mut self, list: &Option<ast::RedirectList>) -> Verdict<Option<String>> {
        list.iter()
            .flat_map(|list| &list.0)
            .try_fold(None, |input, one| Ok(self.redirect(one)?.or(input)))
    }

    /// Returns what it gives to read.
    fn redirect(&mut self, redirect: &ast::IoRedirect) -> Verdict<Option<String>> {
        use ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect::*};
        let (word, reads) = match redirect {
            HereDocument(_, here) if here.requires_expansion => {
                return self.embedded(&respell::unmask(&here.doc.value)).map(Some);
            }
            HereDocument(_, here) => return Ok(Some(respell::unmask(&here.doc.value))),
            HereString(_, word) => return self.text(&word.value).map(Some),
            File(_, kind, Target::ProcessSubstitution(_, subshell)) => {
                return self
                    .substitute(subshell)
                    .map(|printed| matches!(kind, Kind::Read).then_some(printed));
            }
            File(_, _, Target::Fd(_)) => return Ok(None),
            File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                (word, matches!(kind, Kind::Read | Kind::DuplicateInput))
            }
            OutputAndError(word, _) => (word, false),
        };
        let path = self.text(&word.value)?;
        let is_descriptor = matches!(redirect, File(_, _, Target::Duplicate(_)))
            && path.chars().all(|c| c.is_ascii_digit() || c == '-' || value::is_gap(c));
        if !is_descriptor && (!reads || value::listed("/dev/tcp/* /dev/udp/*", &path)) {
            self.write(&path, Touch::Content)?;
        }
        Ok(reads.then(|| GAP.to_owned()))
    }

    /// A function, a builtin or a program.
    fn call(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((name, arguments)) = words.split_first() else { return Ok(String::new()) };
        let Some(body) = self.functions.get(name).cloned() else {
            return self.builtin(words, stdin);
        };
        // Inside itself its name is passed over, which ends recursion.
        Rc::make_mut(&mut self.functions).remove(name);
        let outer = self.arguments.replace(arguments.into());
        let printed = self.redirected(&body.0, &body.1, stdin);
        self.arguments = outer;
        Rc::make_mut(&mut self.functions).insert(name.clone(), body);
        printed
    }
}
