//! Programs that run another command.

use super::{Args, Command, bans, own};
use crate::policy::guard::shell::{Output, Shell};
use crate::policy::guard::value::{self, GAP, in_list};
use crate::policy::guard::{GuardResult, Touch, rules};

struct Wrapper {
    programs: &'static str,
    /// The subcommands with which the program runs another. If this is empty, it always does.
    verbs: &'static str,
    /// The options that take a value.
    valued: &'static str,
    /// How many operands come before the command. With `usize::MAX`, the command is what follows `--`.
    skip: usize,
}

const fn wrapper(
    programs: &'static str,
    verbs: &'static str,
    valued: &'static str,
    skip: usize,
) -> Wrapper {
    Wrapper { programs, verbs, valued, skip }
}

#[rustfmt::skip]
const WRAPPERS: &[Wrapper] = &[
    wrapper("nohup setsid unbuffer chronic caffeinate busybox toybox ccache sccache valgrind fakeroot eatmydata \
             cross-env corepack command builtin noglob unshare prlimit setpriv torsocks proxychains*", "", "", 0),
    wrapper("env", "", "-u --unset -C --chdir -S --split-string -a --argv0 -P", 0),
    wrapper("sudo doas pkexec runuser su", "", "-u --user -g --group -p -D -c --command", 0),
    wrapper("exec", "", "-a", 0),
    wrapper("timeout gtimeout", "", "-s --signal -k --kill-after", 1),
    wrapper("nice ionice stdbuf time", "", "-n --adjustment -i -e -f --format -o --output --class", 0),
    wrapper("strace ltrace xvfb-run dotenv", "", "-e -o -s -p -n", 0),
    wrapper("taskset chrt", "", "", 1),
    wrapper("flock", "", "-w --timeout -E -c --command", 1),
    wrapper("script", "", "-c --command", 1),
    wrapper("npx pnpx bunx uvx", "", "-p --package -c --call --from --with --python", 0),
    wrapper("npm pnpm yarn bun", "exec dlx x", "-p --package -c --call -w --workspace", 0),
    wrapper("uv poetry pdm pipenv hatch rye pipx pixi conda mamba micromamba", "run",
            "--with --python -p -n --name --extra --group --package --env-file --spec --directory --project", 0),
    wrapper("bundle rbenv pyenv asdf", "exec", "", 0),
    wrapper("direnv rustup", "exec run", "", 1),
    wrapper("op doppler infisical dotenvx devbox aws-vault chamber", "run exec", "--command", usize::MAX),
    wrapper("mise nix-shell", "", "-c --command --run", usize::MAX),
];

const SHELLS: &str = "sh bash dash zsh ksh mksh ash fish csh tcsh";

impl Shell<'_> {
    /// Walks the command inside a wrapper, and returns what it prints. Returns None for any other program.
    pub(super) fn wrapped(&mut self, command: Command) -> GuardResult<Option<String>> {
        if command.is("yarn pnpm bun")
            && let Some(inner) = own::package_command(command)
        {
            self.check_folder_options(command)?;
            return self.run(inner, command.stdin).map(Some);
        }
        let printed = match command.name {
            "nix" if command.has_word("-c --command") => {
                let mut parts = command.words.splitn(2, |word| in_list("-c --command", word));
                self.run(parts.nth(1).unwrap_or_default(), command.stdin)
            }
            "nodemon" | "watchexec" => self.watcher(command),
            _ if command.is(SHELLS) => self.nested_shell(command),
            "xargs" => self.xargs(command),
            "parallel" => self.parallel(command),
            "find" => self.find(command),
            "fd" | "fdfind" => self.fd(command),
            "watch" | "entr" => {
                self.run_text(&Args::after_options(command.words, "-n --interval").join(" "), None)
            }
            "hyperfine" | "concurrently" => {
                let args = command.args("-w --warmup -r --runs -n --names -c --export-*");
                args.operands.iter().map(|text| self.clone().run_text(text, None)).collect()
            }
            _ => match WRAPPERS
                .iter()
                .find_map(|wrapper| Some((wrapper, wrapper.words_of(command)?)))
            {
                Some((wrapper, words)) => self.listed_wrapper(wrapper, words, command),
                None => return Ok(None),
            },
        };
        printed.map(Some)
    }

    /// Walks a wrapper from the table. `words` are those after its name and subcommand.
    fn listed_wrapper(&mut self, wrapper: &Wrapper, words: &[String], command: Command) -> Output {
        let before_subcommand = &command.words[..command.words.len() - words.len()];
        self.check_folder_options(Command { words: before_subcommand, ..command })?;

        // Options may come both before and after the wrapper's own operands.
        let (mut args, rest) = Args::leading(words, wrapper.valued);
        let after_dashes =
            || command.words.splitn(2, |word| word == "--").nth(1).unwrap_or_default();
        let after_operands = rest.get(wrapper.skip..).unwrap_or_else(after_dashes);
        let (more, mut rest) = Args::leading(after_operands, wrapper.valued);
        args.options.extend(more.options);

        for folder in args.values("-C --chdir -D --directory") {
            self.enter(folder);
        }
        if !command.is("stdbuf") {
            self.check_writes(args.values("-o --output"), Touch::Content)?;
        }
        while let Some((first, others)) =
            rest.split_first().filter(|(first, _)| first.contains('=') || *first == "-")
        {
            self.set(first)?;
            rest = others;
        }
        // These programs take the option that holds their command anywhere among their words.
        if command.is("su script mise nix-shell") {
            args = command.args(wrapper.valued);
        }
        let printed = match args.values("-c --command --call --run -S --split-string").first() {
            Some(text) if command.is("env") => self.run_text(
                &format!("env {} {}", text.replace("\\_", " "), rest.join(" ")),
                command.stdin,
            ),
            Some(text) => self.run_text(text, command.stdin),
            None => self.run(rest, command.stdin),
        }?;
        if command.is("sudo doas pkexec runuser su") {
            command.deny(rules::SYSTEM)
        } else {
            Ok(printed)
        }
    }

    fn nested_shell(&mut self, command: Command) -> Output {
        let (args, rest) = Args::leading(command.words, "-o -O --rcfile --init-file");
        match rest {
            _ if args.has("-n") => Ok(String::new()),
            [text, words @ ..] if args.has("-c") => {
                self.arguments = Some(words.get(1..).unwrap_or_default().into());
                self.run_text(text, command.stdin)
            }
            [file, ..] if !args.has("-s") && !in_list("- /dev/*", file) => {
                // A shell looks for its script in the current folder, and not on `PATH`.
                let file = if file.contains('/') { file.clone() } else { format!("./{file}") };
                self.run(&[&[file], &rest[1..]].concat(), command.stdin)
            }
            [file, ..] if !args.has("-s") => self.run_file(file, command.stdin),
            // A script that comes from a file is no different from one that is named.
            _ if command.stdin == Some(GAP) && !self.is_strict() => Ok(GAP.to_owned()),
            _ => self.run_file("-", command.stdin),
        }
    }

    fn watcher(&mut self, command: Command) -> Output {
        let valued = "-x --exec -w --watch -e --ext --exts -i --ignore -f --filter -d --delay --debounce -s --signal";
        let words = if command.is("nodemon") {
            let args = command.args(valued);
            let program = args.values("-x --exec").pop().unwrap_or("node");
            [program].into_iter().chain(args.operands).map(str::to_owned).collect()
        } else {
            Args::after_options(command.words, valued).to_vec()
        };
        match words.first() {
            Some(first) if first.contains(' ') => self.run_text(&words.join(" "), None),
            _ => self.run(&words, None),
        }
    }

    fn xargs(&mut self, command: Command) -> Output {
        let (args, rest) = Args::leading(
            command.words,
            "-I -n -P -d -L -s -a -E --max-args --max-procs --delimiter --arg-file",
        );
        let input = command.stdin.filter(|_| !args.has("-a --arg-file")).unwrap_or(GAP);
        let marker = args.values("-I --replace").pop().or(args.has("-i --replace").then_some("{}"));
        match marker {
            Some(marker) => input.lines().map(|line| self.for_item(rest, marker, line)).collect(),
            None if rest.is_empty() => Ok(input.to_owned()),
            None => {
                let items = shlex::split(input).unwrap_or_else(|| vec![value::blur(input)]);
                self.run(&[rest, &items].concat(), None)
            }
        }
    }

    /// Walks the command `words` in a subshell, with `item` in place of each `marker`.
    pub(super) fn for_item(&self, words: &[String], marker: &str, item: &str) -> Output {
        let words: Vec<String> = words.iter().map(|word| word.replace(marker, item)).collect();
        self.clone().run(&words, None)
    }

    fn parallel(&mut self, command: Command) -> Output {
        let rest = Args::after_options(command.words, "-j --jobs -n -N");
        let mut parts = rest.split(|word| word == ":::");
        let text = parts.next().unwrap_or_default().join(" ");
        let given = parts
            .flatten()
            .map(String::as_str)
            .chain(command.stdin.iter().flat_map(|text| text.lines()));
        let line = |item| {
            if text.contains("{}") { text.replace("{}", item) } else { format!("{text} {item}") }
        };
        given.map(|item| self.clone().run_text(&line(item), None)).collect()
    }
}

impl Wrapper {
    /// Returns the words after the wrapper's name and subcommand, or None if `command` is not this wrapper.
    fn words_of<'a>(&self, command: Command<'a>) -> Option<&'a [String]> {
        if !command.is(self.programs) {
            return None;
        }
        if self.verbs.is_empty() {
            return Some(command.words);
        }
        let mut places = bans::verb_places(command.words).into_iter();
        let at = places.find(|at| in_list(self.verbs, &command.words[*at]))?;
        command.words.get(at + 1..)
    }
}
