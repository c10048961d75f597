//! Which of its arguments a program writes.

use std::path::PathBuf;

use super::{Command, bans, net};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Touch, Verdict, hook, rules};

/// They write nothing, so they may be given any path, and run in any folder.
const READERS: &str = "cat tac head tail less more ls tree stat file du df wc grep egrep fgrep zgrep rg ag ack diff diff3 cmp comm \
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

const REMOVERS: &str = "rm rmdir unlink trash trash-put rimraf";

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
    writer("sqlite duckdb", Written::First, "-cmd -separator -init", "!-r --readonly"),
    writer("zip", Written::First, "-x -i", ""),
    writer("sort shuf iconv", Written::Nothing, "-o --output", ""),
];

/// Options that say where any program puts its results.
const OUTPUTS: &str = "-o --output --out --output-dir --out-dir --outdir --outDir --outfile --outFile --output-file \
    --output-path --output-directory --target-dir --build-dir --dist-dir --dest --destination --destdir --install-dir \
    --cache-dir --log-file --junitxml --junit-xml --basetemp -coverprofile";

/// Options that make a tool work in, or install to, another folder.
#[rustfmt::skip]
const FOLDERS: &[(&str, &str)] = &[
    ("make gmake ninja go meson poetry", "-C --directory"),
    ("npm pnpm yarn bun", "--prefix -C --dir --cwd"),
    ("cargo", "--manifest-path -C --root"),
    ("pip uv", "--target -t --prefix --root -d --wheel-dir --directory --project"),
    ("cmake", "-B --build --install --prefix"),
    ("gradle gradlew mvn mvnw", "-p --project-dir -f --file"),
    ("patch javac", "-d --directory"),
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
            _ => match WRITERS.iter().find(|writer| command.is(writer.programs)) {
                Some(writer) => self.by_table(writer, command),
                None => return Ok(false),
            },
        }
        .map(|()| true)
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

    /// Its `w FILE` writes, and its `e COMMAND` runs.
    fn sed(&mut self, script: &str) -> Verdict {
        for line in script.split([';', '\n']).filter_map(|line| line.trim().split_once(' ')) {
            let address = |letter: char| {
                line.0.strip_suffix(letter).map(|it| it.trim_end_matches(['g', 'p', 'I']))
            };
            let is_address = |text: &str| {
                text.chars().all(|c| c.is_ascii_digit() || "$,".contains(c))
                    || (text.ends_with('/')
                        && text.matches('/').count() > if text.starts_with('s') { 2 } else { 1 })
            };
            if address('w').is_some_and(is_address) {
                self.write(line.1.trim(), Touch::Content)?;
            } else if address('e').is_some_and(is_address) {
                self.run_text(line.1, None)?;
            }
        }
        Ok(())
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

    pub(super) fn named_folders(&self, command: Command) -> Verdict {
        let only_looks = bans::has_verb(command.words, "metadata, tree, ls, list");
        let options = FOLDERS.iter().filter(|(programs, _)| command.is(programs) && !only_looks);
        options
            .flat_map(|(_, names)| values_of(command.words, names))
            .try_for_each(|path| self.write(path, Touch::Maybe))
    }

    /// One that no table knows. It is taken to write where it runs, and where its options say.
    pub(super) fn any_program(&self, command: Command) -> Verdict {
        self.named_folders(command)?;
        let assigned = |names: &str| {
            let pairs = command.words.iter().filter_map(|word| word.split_once('='));
            pairs
                .filter(|(name, _)| listed(names, name))
                .map(|(_, value)| value)
                .collect::<Vec<_>>()
        };
        let mut paths = values_of(command.words, OUTPUTS);
        if command.is("make gmake") && command.has_word("*install") {
            let staged = assigned("DESTDIR");
            paths.extend(if staged.is_empty() { assigned("PREFIX prefix") } else { staged });
        } else if command.is("cargo go gem") && bans::has_verb(command.words, "install, uninstall")
        {
            let is_aimed = command.has_word("--root* --install-dir* --list")
                || self.variables.contains_key("GOBIN");
            if !is_aimed {
                return command.deny(rules::INSTALL);
            }
        } else if command.is("cargo uv npm") && bans::has_verb(command.words, "new, init, venv") {
            paths.extend(command.args("--name --python -p").operands.get(1));
        }
        paths.iter().chain(&["."]).try_for_each(|path| self.write(path, Touch::Maybe))?;
        command.words.iter().filter(|_| self.is_strict()).try_for_each(|word| self.suspect(word))
    }

    /// With no kernel to stop it, a path among the user's other files is taken for a write.
    fn suspect(&self, word: &str) -> Verdict {
        let path = word.rsplit_once('=').map_or(word, |(_, value)| value);
        let (resolved, home) =
            (self.resolve(path, Touch::Content), PathBuf::from(self.variable("HOME")));
        let is_near = path.contains("../")
            || self.fence.neighbours.iter().chain([&home]).any(|top| resolved.starts_with(top));
        if is_near && value::is_known(path) && self.is_outside(&resolved) {
            self.write(path, Touch::Maybe)
        } else {
            Ok(())
        }
    }
}

/// The values of these options, for a program whose other options are not known.
fn values_of<'a>(words: &'a [String], names: &str) -> Vec<&'a str> {
    let value = |(at, word): (usize, &'a String)| match word.split_once('=') {
        _ if listed(names, word) => {
            words.get(at + 1).map(String::as_str).filter(|next| !next.starts_with('-'))
        }
        Some((name, value)) if listed(names, name) => Some(value),
        _ => word
            .split_at_checked(2)
            .filter(|(name, value)| listed(names, name) && value.starts_with(['/', '.']))
            .map(|it| it.1),
    };
    words.iter().enumerate().filter_map(value).collect()
}
