//! Archivers. Their members stay inside the destination unless an option says otherwise.

use super::{Args, Command};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Touch, Verdict, rules};

const TAR_RUNS: &str =
    "-I --use-compress-program --to-command -F --info-script --new-volume-script --rsh-command";

impl Shell<'_> {
    pub(super) fn archive(&mut self, command: Command) -> Verdict<bool> {
        let (is_unsafe, written): (bool, Vec<&str>) = match command.name {
            "tar" | "gtar" | "bsdtar" => return self.tar(command).map(|()| true),
            "unzip" => {
                let args = command.args("-d -P");
                let folder = args.values("-d").pop().unwrap_or(".");
                (args.has("-:"), Vec::from_iter((!args.has("-l -t -p -v -Z -c")).then_some(folder)))
            }
            "7z" | "7za" | "7zz" | "7zr" => {
                let folder =
                    command.words.iter().find_map(|word| word.strip_prefix("-o")).unwrap_or(".");
                let written = match command.args("").operands[..] {
                    ["x" | "e", ..] => vec![folder],
                    ["a" | "u" | "d", archive, ..] => vec![archive],
                    _ => Vec::new(),
                };
                (command.has_word("-spf* -snld*"), written)
            }
            "cpio" | "pax" => {
                let args = command.args("-D --directory -F -I -O -f");
                let extracts = args.has("-i --extract -r -p") && !args.has("-t --list");
                let folder = args.values("-D --directory").pop().unwrap_or(".");
                (
                    extracts && !args.has("--no-absolute-filenames"),
                    Vec::from_iter(extracts.then_some(folder)),
                )
            }
            _ => return Ok(false),
        };
        if is_unsafe {
            return command.deny(rules::ARCHIVE);
        }
        written.iter().try_for_each(|path| self.write(path, Touch::Content)).map(|()| true)
    }

    fn tar(&mut self, command: Command) -> Verdict {
        let words = dashed(command.words);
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
        if archives.iter().any(|file| file.split('/').next().is_some_and(|host| host.contains(':')))
            && !args.has("--force-local")
        {
            return command.deny(rules::SEND);
        } else if args.has("-c --create -r --append -u --update --delete") {
            archives
                .iter()
                .filter(|file| **file != "-")
                .try_for_each(|file| self.write(file, Touch::Content))?;
        }
        args.values("-C --directory").iter().for_each(|folder| self.enter(folder));
        if args.has("--remove-files") {
            args.operands.iter().try_for_each(|path| self.write(path, Touch::Entry))?;
        }
        match args.has("-x --extract --get") && !args.has("-O --to-stdout") {
            true if args.has("-P --abs* --transform --xform -s --keep-directory-symlink") => {
                command.deny(rules::ARCHIVE)
            }
            true => args
                .values("--one-top-level")
                .iter()
                .chain(&["."])
                .try_for_each(|it| self.write(it, Touch::Content)),
            false => Ok(()),
        }
    }
}

/// `tar xCf DIR FILE` as `tar -x -C DIR -f FILE`.
fn dashed(words: &[String]) -> Vec<String> {
    let Some((letters, rest)) = words.split_first().filter(|(first, _)| !first.starts_with('-'))
    else {
        return words.to_vec();
    };
    let (mut rest, mut dashed) = (rest.iter().cloned(), Vec::new());
    for option in letters.chars().map(|letter| format!("-{letter}")) {
        let value = listed("-f -C -T -X -I -F", &option).then(|| rest.next()).flatten();
        dashed.extend([option].into_iter().chain(value));
    }
    dashed.into_iter().chain(rest).collect()
}
