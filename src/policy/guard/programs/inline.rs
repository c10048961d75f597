//! Code that is handed to an interpreter in the command itself.

use super::source::{self, Invocation};
use super::{Args, Command};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Touch, Verdict, rules};

/// Each interpreter, the options that carry code, and its other options that take a value.
#[rustfmt::skip]
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy py ipython", "-c", "-m -W -X"),
    ("node nodejs bun tsx ts-node", "-e --eval -p --print -pe", "-r --require --import --input-type"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d"),
    ("lua rscript julia", "-e", ""),
];

#[derive(Clone, Copy)]
enum Effect {
    Runs,
    Evaluates,
    Opens,
    Enters,
    Requests,
    Mails,
    Writes,
    /// Its second argument.
    Copies,
    Moves,
    Removes,
}

/// By the last part of a function's name, or by the whole where that part is too common.
#[rustfmt::skip]
const FUNCTIONS: &[(Effect, &str)] = &[
    (Effect::Evaluates, "eval"),
    (Effect::Runs, "` system popen Popen subprocess.* sp.run run call check_call check_output getoutput exec execSync \
                    execFile* execv* execl* spawn spawnSync shell_exec passthru os.execute Open3.* qx"),
    (Effect::Opens, "open fopen openSync File.new"),
    (Effect::Enters, "chdir"),
    (Effect::Mails, "SMTP SMTP_SSL FTP"),
    (Effect::Requests, "requests.* httpx.* axios* fetch urlopen urlretrieve Request http.get http.request https.* \
                        HTTPConnection HTTPSConnection create_connection post put"),
    (Effect::Writes, "write_text write_bytes writeFile* appendFile* createWriteStream mkdir* makedirs touch chmod* \
                      File.write IO.write file_put_contents FileUtils.mkdir_p to_csv"),
    (Effect::Copies, "shutil.copy* copyFile* cpSync symlink* FileUtils.cp*"),
    (Effect::Moves, "shutil.move os.rename os.replace rename renameSync File.rename FileUtils.mv"),
    (Effect::Removes, "rmtree os.remove unlink* rmdir* rmSync fs.rm File.delete FileUtils.rm*"),
];

fn effect(name: &str) -> Option<Effect> {
    let last = name.rsplit('.').next().unwrap_or(name);
    // As methods, these are mostly somebody's own.
    let by_last = !(listed("run call", last) && name.contains('.'));
    let matches =
        |(_, names): &&(Effect, &str)| listed(names, name) || (by_last && listed(names, last));
    FUNCTIONS.iter().find(matches).map(|(effect, _)| *effect)
}

impl Shell<'_> {
    pub(super) fn inline(&mut self, command: Command) -> Verdict<bool> {
        if command.is("awk gawk mawk nawk") {
            return self.awk(command).map(|()| true);
        } else if let ("deno", [verb, .., code]) = (command.name, command.words)
            && verb == "eval"
        {
            return self.code(code, false).map(|()| true);
        }
        let Some((_, carriers, valued)) =
            INTERPRETERS.iter().find(|(programs, ..)| command.is(programs))
        else {
            return Ok(false);
        };
        if let Some(at) = command
            .words
            .iter()
            .position(|word| word == "-m")
            .filter(|at| command.words[..*at].iter().all(|it| it.starts_with('-')))
        {
            return self.run(&command.words[at + 1..], command.stdin).map(|_| true);
        }
        let (args, rest) = Args::leading(command.words, &format!("{carriers} {valued}"));
        let mut code = args.values(carriers);
        if code.is_empty() && rest.first().is_none_or(|script| script == "-") {
            code.extend(command.stdin);
        } else if code.is_empty() && rest[0].ends_with("setup.py") {
            return self.run(rest, None).map(|_| true);
        }
        if command.is("perl ruby") && args.has("-i") {
            rest.iter().try_for_each(|file| self.write(file, Touch::Content))?;
        }
        self.code(&code.join("\n"), command.is("perl ruby php")).map(|()| !code.is_empty())
    }

    /// `ticks` says that backticks run a command.
    fn code(&mut self, code: &str, ticks: bool) -> Verdict {
        if code.trim() == value::HIDDEN {
            return rules::HIDDEN.deny("decoded or downloaded code");
        }
        let calls =
            source::invocations(code, &self.variable("HOME"), |name| effect(name).is_some());
        calls
            .iter()
            .filter(|call| ticks || call.name != "`")
            .try_for_each(|call| self.deeper(|it| it.invocation(call)))
    }

    fn invocation(&mut self, call: &Invocation) -> Verdict {
        let text = |index: usize| {
            call.arguments.get(index).and_then(|it| it.first()).map_or("", String::as_str)
        };
        let last = call.name.rsplit('.').next().unwrap_or_default();
        let is_mode = |text: &str| {
            text.len() <= 3
                && text.contains(['w', 'a', 'x', '+', '>'])
                && text.chars().all(|c| "rwaxbt+>".contains(c))
        };
        let is_on_path = listed("write_text write_bytes", last)
            || (text(0).is_empty() && call.name.contains('.'));
        let subject = if is_on_path { &call.receiver } else { text(0) };
        match effect(&call.name) {
            Some(Effect::Runs)
                if call.name.ends_with(".exec")
                    && !format!("{}{}", call.name, call.receiver).contains("child_process") =>
            {
                Ok(())
            }
            Some(Effect::Runs) => self.spawned(call),
            Some(Effect::Evaluates) => self.code(text(0), false),
            Some(Effect::Opens) if is_mode(text(0)) && call.name.contains('.') => {
                self.write(&call.receiver, Touch::Content)
            }
            // Perl's: a handle, and then the mode and the path, together or apart.
            Some(Effect::Opens) if text(1).starts_with('>') => self
                .write(&format!("{}{}", text(1).trim_matches(['>', ' ']), text(2)), Touch::Content),
            Some(Effect::Opens) if is_mode(text(1)) => self.write(text(0), Touch::Content),
            Some(Effect::Enters) => {
                self.enter(text(0));
                Ok(())
            }
            Some(Effect::Mails) => rules::SEND.deny(&call.name),
            Some(Effect::Requests) => {
                let is_address = |text: &&str| {
                    text.contains("://") || last.to_lowercase().ends_with("connection")
                };
                [text(0), text(1)]
                    .iter()
                    .take(1 + usize::from(last == "request"))
                    .copied()
                    .filter(is_address)
                    .try_for_each(|url| self.request(url, false))
            }
            Some(Effect::Writes) => self.write(subject, Touch::Content),
            Some(Effect::Copies) => self.write(text(1), Touch::Content),
            Some(Effect::Moves) => {
                self.write(text(0), Touch::Entry).and_then(|()| self.write(text(1), Touch::Content))
            }
            Some(Effect::Removes) => self.write(subject, Touch::Entry),
            Some(Effect::Opens) | None => Ok(()),
        }
    }

    fn spawned(&mut self, call: &Invocation) -> Verdict {
        let mut words = call.arguments.concat();
        if call.name.contains("execv") || call.name.contains("execl") {
            words.drain(..words.len().min(1));
        }
        let ran = match words.first() {
            Some(text) if call.name == "exec" && text.contains('(') => {
                return self.code(text, false);
            }
            Some(text) if text.contains(' ') => self.clone().run_text(text, None),
            _ => self.clone().run(&words, None),
        };
        // The function may be a namesake, and its string no command at all.
        ran.map(drop)
            .or_else(|denial| if denial.rule == rules::SYNTAX { Ok(()) } else { Err(denial) })
    }

    fn awk(&mut self, command: Command) -> Verdict {
        let args = command.args("-F -v -f -i --include");
        let Some((program, files)) = args.operands.split_first() else { return Ok(()) };
        if args.values("-i --include").contains(&"inplace") {
            files.iter().try_for_each(|file| self.write(file, Touch::Content))?;
        }
        // Every other part is a string. `print > "file"` writes, and `print | "command"` runs.
        let parts: Vec<&str> = program.split('"').collect();
        for at in (1..parts.len()).step_by(2) {
            let (before, after) =
                (parts[at - 1].trim_end(), parts.get(at + 1).map_or("", |it| it.trim_start()));
            if before.ends_with('>')
                && parts[at].contains('/')
                && parts[..at].iter().any(|it| it.contains("print"))
            {
                self.write(parts[at], Touch::Content)?;
            } else if (before.ends_with('|') && !before.ends_with("||"))
                || after.replace(' ', "").starts_with("|getline")
            {
                self.clone().run_text(parts[at], None)?;
            }
        }
        self.code(program, false)
    }
}
