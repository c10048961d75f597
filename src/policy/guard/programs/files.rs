//! The programs that work on files, and which of their arguments each one writes.

use std::path::PathBuf;

use super::{Args, Command, editors, net};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::in_list;
use crate::policy::guard::{GuardResult, Touch, hook, rules};

/// Programs that write nothing, and so may be given any path and run in any folder.
const READERS: &str = "cat tac head tail less more ls tree stat file du df wc grep egrep fgrep zgrep zless zmore zdiff bzcat xzcat zstdcat zipinfo rg ag ack diff diff3 cmp comm \
    cut paste join tr nl fold fmt column expand rev od xxd hexdump strings jq base32 base64 *sum zcat bat cloc tokei \
    echo printf pwd true false test [ : set shopt umask ulimit wait sleep exit return break continue let getopts jobs disown \
    hash type which whereis readlink realpath basename dirname date seq expr bc yes id whoami hostname uname nproc \
    printenv locale getconf ps pgrep pidof lsof ss netstat top free uptime nm objdump readelf ldd man ping dig nslookup";

/// Which of a program's operands it writes.
#[derive(Clone, Copy)]
enum WrittenOperands {
    All,
    /// The first operand is a mode, a script or an input, and the others are written.
    AfterFirst,
    First,
    Nothing,
}

use WrittenOperands::{AfterFirst, All, First, Nothing};

struct Writer {
    programs: &'static str,
    written: WrittenOperands,
    /// The options that take a value.
    valued: &'static str,
    /// The operands are written only with one of these options or, if the list starts with `!`, only without.
    when: &'static str,
}

const fn writer(
    programs: &'static str,
    written: WrittenOperands,
    valued: &'static str,
    when: &'static str,
) -> Writer {
    Writer { programs, written, valued, when }
}

pub const REMOVERS: &str = "rm rmdir unlink trash trash-put rimraf";

#[rustfmt::skip]
const WRITERS: &[Writer] = &[
    writer(REMOVERS, All, "", ""),
    writer("touch mkdir mkfifo truncate fallocate shred", All, "-r --reference -d --date -t -m --mode -s --size -l -n", ""),
    writer("tee sponge ed ex vi vim nvim nano strip dos2unix unix2dos venv virtualenv", All, "-c --python", ""),
    writer("chmod chown chgrp chattr setfacl rename", AfterFirst, "", ""),
    writer("uniq split csplit", AfterFirst, "-f -s -w -l -b -n -a", ""),
    writer("sed gsed", AfterFirst, "-e --expression -f --file", "-i --in*"),
    writer("yq sd", AfterFirst, "", "-i --inplace"),
    writer("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4", All, "-o", "!-c --stdout -l --list -t --test -o"),
    writer("black isort rustfmt ruff stylua", All, "--config* --edition -l", "!--check --check-only --diff --no-fix"),
    writer("prettier eslint biome gofmt goimports shfmt clang-format autopep8 yapf rubocop", All, "-c --config",
           "--write --fix -w -i --in-place -a -A"),
    writer("patch", First, "-i --input -p -d --directory -o --output -F -r", "!--dry-run"),
    writer("zip", First, "-x -i", ""),
    writer("sort shuf iconv", Nothing, "-o --output", ""),
];

impl Shell<'_> {
    pub(super) fn files(&mut self, command: Command) -> GuardResult<bool> {
        match command.name {
            "rg" => {
                for preprocessor in command.args("--pre").values("--pre") {
                    self.run_text(preprocessor, None)?;
                }
            }
            _ if command.is(READERS) => {}
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(command)?,
            "sed" | "gsed" => {
                let words = editors::without_suffix(command.words);
                return self.listed_writer(Command { words: &words, ..command });
            }
            "sqlite" | "duckdb" => self.sqlite(command)?,
            "ssh-keygen" => self.keygen(command)?,
            "dd" => {
                let outputs = command.words.iter().filter_map(|word| word.strip_prefix("of="));
                self.check_writes(outputs, Touch::Content)?;
            }
            "mktemp" => self.check_write(&self.mktemp_path(command), Touch::Content)?,
            "apply_patch" | "applypatch" => {
                let patch =
                    command.words.first().map(String::as_str).or(command.stdin).unwrap_or_default();
                for path in hook::paths_in_patch(patch) {
                    self.check_edit(&path)?;
                }
            }
            _ => return self.listed_writer(command),
        }
        Ok(true)
    }

    /// Checks a program by its row in [`WRITERS`], and returns whether it has one.
    fn listed_writer(&mut self, command: Command) -> GuardResult<bool> {
        let Some(writer) = WRITERS.iter().find(|writer| command.is(writer.programs)) else {
            return Ok(false);
        };
        self.check_writer(writer, command)?;
        Ok(true)
    }

    fn keygen(&self, command: Command) -> GuardResult {
        let args = command.args("-f -t -b -N -P -C -F -R -m -E -Y -n -I -s");
        if args.has("-l -y -e -i -F -L -B -Q -Y") {
            return Ok(());
        }
        let usual = format!("{}/.ssh", self.variable("HOME"));
        self.check_write(args.values("-f").pop().unwrap_or(&usual), Touch::Content)
    }

    fn check_writer(&mut self, writer: &Writer, command: Command) -> GuardResult {
        let args = command.args(writer.valued);
        let is_on = match writer.when.strip_prefix('!') {
            Some(options) => !args.has(options),
            None => writer.when.is_empty() || args.has(writer.when),
        };
        // An option may take the place of the first operand, as in `sed -e SCRIPT FILE` or `chmod -x FILE`.
        let first_is_option = (command.is("sed gsed chmod chown")
            && args.has("-e --expression -f --file --reference"))
            || (command.is("chmod") && args.operands.len() == 1);
        let operands = match (writer.written, args.operands.as_slice()) {
            (WrittenOperands::AfterFirst, [_, rest @ ..]) if !first_is_option => rest,
            (WrittenOperands::First, [first, ..]) => std::slice::from_ref(first),
            (WrittenOperands::Nothing, _) => &[],
            (_, all) => all,
        };
        let only_looks = command.is("ruff") && command.has_word("check") && !args.has("--fix");
        let touch = if command.is(REMOVERS) { Touch::Entry } else { Touch::Content };
        if is_on && !only_looks {
            self.check_writes(operands.iter().filter(|path| !in_list("- :memory:", path)), touch)?;
        }
        if command.is("sed gsed") {
            for script in args.values("-e --expression").iter().chain(args.operands.first()) {
                self.sed(script)?;
            }
        } else if command.is("patch") && is_on && operands.is_empty() && !args.has("-d --directory")
        {
            self.check_write(".", Touch::Content)?;
        }
        self.check_writes(args.values("-o --output"), Touch::Content)?;
        self.check_folder_options(command)
    }

    fn copy(&self, command: Command) -> GuardResult {
        let valued = match command.name {
            "rsync" | "scp" => {
                "-e --rsh --exclude --include --filter -f --exclude-from --files-from"
            }
            _ => "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
        };
        let args = command.args(valued);
        let is_remote = |path: &&str| {
            let (host, _) = net::address(path);
            path.split_once(':').is_some_and(|(before, _)| !before.contains('/'))
                && !host.is_empty()
        };
        if command.is("rsync scp") && args.operands.iter().any(is_remote) {
            return command.deny(rules::SEND);
        }
        let (sources, target) =
            match (args.values("-t --target-directory").pop(), args.operands.as_slice()) {
                (Some(folder), sources) => (sources, folder),
                (None, [sources @ .., last]) if !sources.is_empty() || args.has("-d") => {
                    (sources, *last)
                }
                (None, sources) => (sources, "."),
            };
        if command.is("rsync") && args.has("-n --dry-run --list-only") {
            return Ok(());
        }
        if command.is("rsync") && prunes_git(&args, sources) {
            self.check_write(&format!("{target}/.git"), Touch::Entry)?;
        }
        let is_symbolic = command.is("ln cp") && args.has("-s --symbolic*");
        // Through a hard link the original can be changed.
        let is_hard =
            !is_symbolic && (command.is("ln") || (command.is("cp") && args.has("-l --link")));
        if command.is("mv") || args.has("--remove-source-files") {
            self.check_writes(sources, Touch::Entry)?;
        } else if is_hard || (command.is("install") && args.has("-d")) {
            self.check_writes(sources, Touch::Content)?;
        }
        let replaces_link = command.is("ln") && args.has("-n -T") && target != ".";
        self.check_write(target, if replaces_link { Touch::Entry } else { Touch::Content })?;
        // A later write in the same command may go through the new link.
        if is_symbolic
            && target != "."
            && !target.ends_with('/')
            && let [source] = sources
        {
            let link = self.resolve(target, Touch::Entry);
            self.links.borrow_mut().insert(link, PathBuf::from(source));
        }
        Ok(())
    }

    /// Returns a path like the one that `mktemp` would make.
    pub(super) fn mktemp_path(&self, command: Command) -> String {
        let args = command.args("-p --suffix");
        let template = args.operands.first().filter(|_| !args.has("-t -p --tmpdir"));
        let folder =
            args.values("-p --tmpdir").pop().map_or_else(|| self.variable("TMPDIR"), str::to_owned);
        template.map_or_else(|| format!("{folder}/tmp.XXXXXX"), ToString::to_string)
    }
}

/// Whether rsync would delete a `.git` at the top of its target.
fn prunes_git(args: &Args, sources: &[&str]) -> bool {
    let is_excluded = args.has("--exclude-from -C --cvs-exclude")
        || args
            .values("--exclude --filter -f")
            .iter()
            .any(|pattern| pattern.contains(".git") || pattern.ends_with(".*"));
    args.has("--del --delete*")
        && sources.iter().any(|source| source.ends_with(['/', '.']))
        && (!is_excluded || args.has("--delete-excluded"))
}
