//! Which of its arguments a program writes.

use std::path::PathBuf;

use super::{Args, Command, editors, net};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Touch, Verdict, hook, rules};

/// They write nothing, so they may be given any path, and run in any folder.
const READERS: &str = "cat tac head tail less more ls tree stat file du df wc grep egrep fgrep zgrep zless zmore zdiff bzcat xzcat zstdcat zipinfo rg ag ack diff diff3 cmp comm \
    cut paste join tr nl fold fmt column expand rev od xxd hexdump strings jq base32 base64 *sum zcat bat cloc tokei \
    echo printf pwd true false test [ : set shopt umask ulimit wait sleep exit return break continue let getopts jobs disown \
    hash type which whereis readlink realpath basename dirname date seq expr bc yes id whoami hostname uname nproc \
    printenv locale getconf ps pgrep pidof lsof ss netstat top free uptime nm objdump readelf ldd man ping dig nslookup";

#[derive(Clone, Copy)]
enum Written {
    All,
    /// The first is a mode, a script or an input.
    AfterFirst,
    First,
    Nothing,
}

struct Writer {
    programs: &'static str,
    written: Written,
    valued: &'static str,
    /// It writes its operands only with one of these, or with `!` in front, only without.
    when: &'static str,
}

const fn writer(
    programs: &'static str,
    written: Written,
    valued: &'static str,
    when: &'static str,
) -> Writer {
    Writer { programs, written, valued, when }
}

pub const REMOVERS: &str = "rm rmdir unlink trash trash-put rimraf";

#[rustfmt::skip]
const WRITERS: &[Writer] = &[
    writer(REMOVERS, Written::All, "", ""),
    writer("touch mkdir mkfifo truncate fallocate shred", Written::All, "-r --reference -d --date -t -m --mode -s --size -l -n", ""),
    writer("tee sponge ed ex vi vim nvim nano strip dos2unix unix2dos venv virtualenv", Written::All, "-c --python", ""),
    writer("chmod chown chgrp chattr setfacl rename", Written::AfterFirst, "", ""),
    writer("uniq split csplit", Written::AfterFirst, "-f -s -w -l -b -n -a", ""),
    writer("sed gsed", Written::AfterFirst, "-e --expression -f --file", "-i --in*"),
    writer("yq sd", Written::AfterFirst, "", "-i --inplace"),
    writer("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4", Written::All, "-o", "!-c --stdout -l --list -t --test -o"),
    writer("black isort rustfmt ruff stylua", Written::All, "--config* --edition -l", "!--check --check-only --diff --no-fix"),
    writer("prettier eslint biome gofmt goimports shfmt clang-format autopep8 yapf rubocop", Written::All, "-c --config",
           "--write --fix -w -i --in-place -a -A"),
    writer("patch", Written::First, "-i --input -p -d --directory -o --output -F -r", "!--dry-run"),
    writer("zip", Written::First, "-x -i", ""),
    writer("sort shuf iconv", Written::Nothing, "-o --output", ""),
];

impl Shell<'_> {
    pub(super) fn files(&mut self, command: Command) -> Verdict<bool> {
        match command.name {
            "rg" => command
                .args("--pre")
                .values("--pre")
                .iter()
                .try_for_each(|text| self.run_text(text, None).map(drop)),
            _ if command.is(READERS) => Ok(()),
            "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => self.copy(command),
            "sed" | "gsed" => {
                let words = editors::without_suffix(command.words);
                self.writer(Command { words: &words, ..command }).map(drop)
            }
            "sqlite" | "duckdb" => self.sqlite(command),
            "ssh-keygen" => self.keygen(command),
            "dd" => command
                .words
                .iter()
                .filter_map(|word| word.strip_prefix("of="))
                .try_for_each(|it| self.write(it, Touch::Content)),
            "mktemp" => self.write(&self.made_temp(command), Touch::Content),
            "apply_patch" | "applypatch" => {
                let patch =
                    command.words.first().map(String::as_str).or(command.stdin).unwrap_or_default();
                hook::patched(patch).iter().try_for_each(|path| self.edit(path))
            }
            _ => return self.writer(command),
        }
        .map(|()| true)
    }

    fn writer(&mut self, command: Command) -> Verdict<bool> {
        let writer = WRITERS.iter().find(|writer| command.is(writer.programs));
        writer.map_or(Ok(false), |writer| self.by_table(writer, command).map(|()| true))
    }

    fn keygen(&self, command: Command) -> Verdict {
        let args = command.args("-f -t -b -N -P -C -F -R -m -E -Y -n -I -s");
        if args.has("-l -y -e -i -F -L -B -Q -Y") {
            return Ok(());
        }
        let usual = format!("{}/.ssh", self.variable("HOME"));
        self.write(args.values("-f").pop().unwrap_or(&usual), Touch::Content)
    }

    fn by_table(&mut self, writer: &Writer, command: Command) -> Verdict {
        let args = command.args(writer.valued);
        let is_on = match writer.when.strip_prefix('!') {
            Some(options) => !args.has(options),
            None => writer.when.is_empty() || args.has(writer.when),
        };
        let has_first = !args.has("-e --expression -f --file --reference")
            || !command.is("sed gsed chmod chown");
        let operands = match (writer.written, args.operands.as_slice()) {
            (Written::AfterFirst, [_, rest @ ..])
                if has_first && !(rest.is_empty() && command.is("chmod")) =>
            {
                rest
            }
            (Written::First, [first, ..]) => std::slice::from_ref(first),
            (Written::Nothing, _) => &[],
            (_, all) => all,
        };
        let only_looks = command.is("ruff") && command.has_word("check") && !args.has("--fix");
        let touch = if command.is(REMOVERS) { Touch::Entry } else { Touch::Content };
        for path in
            operands.iter().filter(|path| is_on && !only_looks && !listed("- :memory:", path))
        {
            self.write(path, touch)?;
        }
        if command.is("sed gsed") {
            args.values("-e --expression")
                .iter()
                .chain(args.operands.first())
                .try_for_each(|script| self.sed(script))?;
        } else if command.is("patch") && is_on && operands.is_empty() && !args.has("-d --directory")
        {
            self.write(".", Touch::Content)?;
        }
        args.values("-o --output").iter().try_for_each(|path| self.write(path, Touch::Content))?;
        self.named_folders(command)
    }

    fn copy(&self, command: Command) -> Verdict {
        let valued = match command.name {
            "rsync" | "scp" => {
                "-e --rsh --exclude --include --filter -f --exclude-from --files-from"
            }
            _ => "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
        };
        let args = command.args(valued);
        let is_remote = |path: &&str| {
            path.split_once(':').is_some_and(|(host, _)| !host.contains('/'))
                && !net::address(path).0.is_empty()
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
        } else if command.is("rsync") && prunes_git(&args, sources) {
            self.write(&format!("{target}/.git"), Touch::Entry)?;
        }
        let is_symbolic = command.is("ln cp") && args.has("-s --symbolic*");
        // Through a hard link the original can be changed.
        let is_hard =
            !is_symbolic && (command.is("ln") || (command.is("cp") && args.has("-l --link")));
        if command.is("mv") || args.has("--remove-source-files") {
            sources.iter().try_for_each(|source| self.write(source, Touch::Entry))?;
        } else if is_hard || (command.is("install") && args.has("-d")) {
            sources.iter().try_for_each(|source| self.write(source, Touch::Content))?;
        }
        let replaces_link = command.is("ln") && args.has("-n -T") && target != ".";
        self.write(target, if replaces_link { Touch::Entry } else { Touch::Content })?;
        if let ([source], true) = (sources, is_symbolic && target != "." && !target.ends_with('/'))
        {
            let link = self.resolve(target, Touch::Entry);
            self.links.borrow_mut().insert(link, PathBuf::from(source));
        }
        Ok(())
    }

    pub(super) fn made_temp(&self, command: Command) -> String {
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
            .any(|it| it.contains(".git") || it.ends_with(".*"));
    args.has("--del --delete*")
        && sources.iter().any(|source| source.ends_with(['/', '.']))
        && (!is_excluded || args.has("--delete-excluded"))
}
