//! Git: its read commands are allowed, and the rest is not.

use super::{Args, Command};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Rule, Touch, Verdict, rules};

const READS: &str = "status diff log show grep blame annotate shortlog describe rev-parse rev-list ls-files ls-tree \
    ls-remote cat-file merge-base name-rev for-each-ref show-ref show-branch diff-tree diff-index diff-files range-diff \
    cherry whatchanged count-objects check-* verify-* var version help patch-id stripspace archive format-patch \
    merge-file merge-tree fsck show-index get-tar-commit-id";

/// For a subcommand that can do both: the first operands with which it only reads. `-` is none.
#[rustfmt::skip]
const READS_WITH: &[(&str, &str)] = &[
    ("stash", "list show"), ("notes", "- list show get-ref"), ("remote", "- show get-url"), ("worktree", "list"),
    ("submodule", "- status summary"), ("sparse-checkout", "list"), ("bundle", "verify list-heads"),
    ("bisect", "log"), ("lfs", "ls-files status env version"), ("rerere", "status diff"),
];

#[rustfmt::skip]
const WRITES: &[(&Rule, &str)] = &[
    (rules::COMMIT, "add stage commit commit-tree"),
    (rules::GIT_FILES, "mv rm restore clean apply update-index read-tree checkout-index"),
    (rules::GIT_REMOTE, "push pull fetch clone send-email send-pack imap-send request-pull svn p4 daemon lfs submodule"),
    (rules::GIT_CONFIG, "config remote init hook maintenance credential* sparse-checkout difftool mergetool"),
    (rules::GIT_HISTORY, "merge rebase reset revert cherry-pick am tag branch checkout switch stash notes worktree bisect \
                          update-ref symbolic-ref reflog replace filter-* fast-import gc prune repack pack-refs hash-object"),
];

/// The settings that `git -c` may change: they run nothing.
const HARMLESS: &str = "color.* advice.* log.* status.* grep.* blame.* format.pretty column.* user.* i18n.* safe.* init.defaultbranch \
    commit.gpgsign core.quotepath core.abbrev core.autocrlf core.eol core.filemode core.whitespace core.ignorecase \
    diff.renames diff.renamelimit diff.algorithm diff.noprefix diff.mnemonicprefix diff.context diff.colormoved \
    core.excludesfile core.safecrlf core.untrackedcache diff.submodule diff.relative diff.orderfile merge.conflictstyle gc.auto";

/// The settings that name a program, which `git -c` may only turn off.
const PROGRAMS: &str = "core.pager pager.* core.fsmonitor core.hookspath core.editor core.attributesfile diff.external \
    credential.helper";

impl Shell<'_> {
    pub(super) fn git(&mut self, command: Command) -> Verdict<bool> {
        if command.name != "git" {
            return Ok(false);
        }
        let (global, rest) =
            Args::leading(command.words, "-C -c --git-dir --work-tree --namespace --config-env");
        global.values("-C").iter().for_each(|folder| self.enter(folder));
        global
            .values("-c --config-env")
            .iter()
            .try_for_each(|setting| self.git_setting(setting))?;
        let Some((verb, words)) = rest.split_first() else { return Ok(true) };
        let args = Args::parse(
            words,
            "--output --output-directory --directory --sort --format --points-at -m -e -S -G",
        );
        let runs_a_program = args
            .has("--upload-pack --receive-pack --exec --ext-diff --open-files-in-pager --remote")
            || (verb == "grep" && args.has("-O"));
        if runs_a_program || !global.values("--exec-path").is_empty() {
            return command.deny(rules::GIT_CONFIG);
        }
        let is_redirected = global.has("--git-dir --work-tree")
            || ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|it| self.variables.contains_key(*it));
        if only_reads(verb, &args) {
            self.git_outputs(verb, words)?;
        } else if is_redirected || !self.is_practice(verb, &args) {
            let rule = WRITES
                .iter()
                .find(|(_, verbs)| listed(verbs, verb))
                .map_or(rules::GIT_OTHER, |(rule, _)| rule);
            return command.deny(if verb == "checkout" && command.has_word("-- .") {
                rules::GIT_FILES
            } else {
                rule
            });
        }
        Ok(true)
    }

    /// Takes `key=value`.
    pub(in crate::policy::guard) fn git_setting(&self, setting: &str) -> Verdict {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let key = key.to_lowercase();
        let is_off = listed(PROGRAMS, &key)
            && (value.is_empty() || listed("cat false true /dev/null", value));
        if is_off || listed(HARMLESS, &key) {
            Ok(())
        } else {
            rules::GIT_CONFIG.deny(format!("git -c {setting}"))
        }
    }

    fn git_outputs(&self, verb: &str, words: &[String]) -> Verdict {
        let names = if listed("archive format-patch", verb) {
            "-o --output --output-directory"
        } else {
            "--output --directory"
        };
        let args = Args::parse(words, names);
        let writes_here = listed("apply format-patch merge-file", verb)
            && !args.has("--check --stat --numstat --summary --stdout -p -o");
        args.values(names)
            .into_iter()
            .chain(writes_here.then_some("."))
            .try_for_each(|path| self.write(path, Touch::Content))
    }

    /// Tests make repositories of their own in the temp folder.
    fn is_practice(&self, verb: &str, args: &Args) -> bool {
        let folder = match (verb, args.operands.as_slice()) {
            ("init", [.., folder]) | ("clone", [_, .., folder]) => folder,
            _ => ".",
        };
        let is_known = verb == "clone"
            || WRITES.iter().any(|(rule, verbs)| *rule != rules::GIT_REMOTE && listed(verbs, verb));
        is_known
            && value::is_known(folder)
            && self.is_scratch(folder)
            && !args.has("--global --system --file")
    }
}

fn only_reads(verb: &str, args: &Args) -> bool {
    const LISTING: &str =
        "-l --list --contains --no-contains --merged --no-merged --points-at -n --verify";
    let first = args.operands.first().copied().unwrap_or("-");
    match verb {
        _ if args.has("--help") => true,
        "branch" | "tag" => {
            let changes = args.has("-d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream* --unset-upstream --edit-description");
            let verifies = verb == "tag" && args.has("-v");
            !changes && (args.operands.is_empty() || args.has(LISTING) || verifies)
        }
        "config" => {
            let changes = args
                .has("--add --unset* --replace-all --rename-section --remove-section -e --edit");
            let named = args
                .operands
                .len()
                .saturating_sub(usize::from(args.has("-f --file --blob --type --default")));
            !changes
                && (args.has("--get* -l --list")
                    || listed("get list", first)
                    || (named == 1 && first.contains('.')))
        }
        "reflog" => !listed("expire delete drop write", first),
        "symbolic-ref" => args.operands.len() < 2 && !args.has("-d --delete"),
        "hash-object" => !args.has("-w"),
        "clean" | "add" | "stage" | "rm" | "mv" | "prune" => args.has("-n --dry-run"),
        "commit" => args.has("--dry-run"),
        "worktree" if first == "prune" => args.has("-n --dry-run"),
        "lfs" if first == "track" => args.operands.len() == 1,
        "apply" => !args.has("--index --cached --3way -3 --unsafe-paths -N --intent-to-add"),
        _ => {
            listed(READS, verb)
                || READS_WITH.iter().any(|(name, firsts)| *name == verb && listed(firsts, first))
        }
    }
}
