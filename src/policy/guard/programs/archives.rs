//! Archivers. Their members stay inside the destination unless an option says otherwise.

use super::{Args, Command};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::{GuardResult, Touch, rules};

/// The options of tar whose value is a command.
const TAR_RUNS: &str =
    "-I --use-compress-program --to-command -F --info-script --new-volume-script --rsh-command";

impl Shell<'_> {
    pub(super) fn archive(&mut self, command: Command) -> GuardResult<bool> {
        match command.name {
            "tar" | "gtar" | "bsdtar" => self.tar(command)?,
            "unzip" => self.unzip(command)?,
            "7z" | "7za" | "7zz" | "7zr" => self.seven_zip(command)?,
            "cpio" | "pax" => self.cpio(command)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn unzip(&self, command: Command) -> GuardResult {
        let args = command.args("-d -P");
        if args.has("-:") {
            return command.deny(rules::ARCHIVE);
        }
        let only_reads = args.has("-l -t -p -v -Z -c");
        if only_reads {
            return Ok(());
        }
        self.check_write(args.values("-d").pop().unwrap_or("."), Touch::Content)
    }

    fn seven_zip(&self, command: Command) -> GuardResult {
        if command.has_word("-spf* -snld*") {
            return command.deny(rules::ARCHIVE);
        }
        let folder = command.words.iter().find_map(|word| word.strip_prefix("-o")).unwrap_or(".");
        match command.args("").operands[..] {
            ["x" | "e", ..] => self.check_write(folder, Touch::Content),
            ["a" | "u" | "d", archive, ..] => self.check_write(archive, Touch::Content),
            _ => Ok(()),
        }
    }

    fn cpio(&self, command: Command) -> GuardResult {
        let args = command.args("-D --directory -F -I -O -f");
        let extracts = args.has("-i --extract -r -p") && !args.has("-t --list");
        if !extracts {
            return Ok(());
        }
        if !args.has("--no-absolute-filenames") {
            return command.deny(rules::ARCHIVE);
        }
        self.check_write(args.values("-D --directory").pop().unwrap_or("."), Touch::Content)
    }

    fn tar(&mut self, command: Command) -> GuardResult {
        let words = with_dashes(command.words);
        let args = Args::parse(
            &words,
            &format!("-f --file -C --directory -T -X --exclude --checkpoint-action {TAR_RUNS}"),
        );
        let actions = args
            .values("--checkpoint-action")
            .into_iter()
            .filter_map(|action| action.strip_prefix("exec="));
        for text in args.values(TAR_RUNS).into_iter().chain(actions) {
            self.clone().run_text(text, None)?;
        }
        let archives = args.values("-f --file");
        let is_remote = |file: &&str| file.split('/').next().is_some_and(|host| host.contains(':'));
        if archives.iter().any(is_remote) && !args.has("--force-local") {
            return command.deny(rules::SEND);
        }
        if args.has("-c --create -r --append -u --update --delete") {
            self.check_writes(archives.iter().filter(|file| **file != "-"), Touch::Content)?;
        }
        for folder in args.values("-C --directory") {
            self.enter(folder);
        }
        if args.has("--remove-files") {
            self.check_writes(&args.operands, Touch::Entry)?;
        }
        let extracts = args.has("-x --extract --get") && !args.has("-O --to-stdout");
        if !extracts {
            return Ok(());
        }
        if args.has("-P --abs* --transform --xform -s --keep-directory-symlink") {
            return command.deny(rules::ARCHIVE);
        }
        self.check_writes(args.values("--one-top-level"), Touch::Content)?;
        self.check_write(".", Touch::Content)
    }
}

/// Rewrites tar's old style, as in `tar xCf DIR FILE`, into `tar -x -C DIR -f FILE`.
fn with_dashes(words: &[String]) -> Vec<String> {
    let Some((letters, rest)) = words.split_first().filter(|(first, _)| !first.starts_with('-'))
    else {
        return words.to_vec();
    };
    let mut rest = rest.iter().cloned();
    let mut dashed = Vec::new();
    for letter in letters.chars() {
        dashed.push(format!("-{letter}"));
        if "fCTXIF".contains(letter) {
            dashed.extend(rest.next());
        }
    }
    dashed.extend(rest);
    dashed
}
