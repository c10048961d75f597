//! Git: its read commands are allowed, and the rest is not.

use super::{Args, Command};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{GuardResult, Rule, Touch, rules};

const READS: &str = "status diff log show grep blame annotate shortlog describe rev-parse rev-list ls-files ls-tree \
    ls-remote cat-file merge-base name-rev for-each-ref show-ref show-branch diff-tree diff-index diff-files range-diff \
    cherry whatchanged count-objects check-* verify-* var version help patch-id stripspace archive format-patch \
    merge-file merge-tree fsck show-index get-tar-commit-id";

/// Subcommands that can both read and write, each with the first operands that make it only read. `-` stands
/// for no operand.
#[rustfmt::skip]
const READS_WITH: &[(&str, &str)] = &[
    ("stash", "list show"), ("notes", "- list show get-ref"), ("remote", "- show get-url"), ("worktree", "list"),
    ("submodule", "- status summary"), ("sparse-checkout", "list"), ("bundle", "verify list-heads"),
    ("bisect", "log"), ("lfs", "ls-files status env version"), ("rerere", "status diff"),
];

/// The subcommands that write, with the rule that denies each.
#[rustfmt::skip]
const WRITES: &[(&Rule, &str)] = &[
    (rules::COMMIT, "add stage commit commit-tree"),
    (rules::GIT_FILES, "mv rm restore clean apply update-index read-tree checkout-index"),
    (rules::GIT_REMOTE, "push pull fetch clone send-email send-pack imap-send request-pull svn p4 daemon lfs submodule"),
    (rules::GIT_CONFIG, "config remote init hook maintenance credential* sparse-checkout difftool mergetool"),
    (rules::GIT_HISTORY, "merge rebase reset revert cherry-pick am tag branch checkout switch stash notes worktree bisect \
                          update-ref symbolic-ref reflog replace filter-* fast-import gc prune repack pack-refs hash-object"),
];

/// The settings that `git -c` may change, since they run nothing.
const HARMLESS: &str = "color.* advice.* log.* status.* grep.* blame.* format.pretty column.* user.* i18n.* safe.* init.defaultbranch \
    commit.gpgsign core.quotepath core.abbrev core.autocrlf core.eol core.filemode core.whitespace core.ignorecase \
    diff.renames diff.renamelimit diff.algorithm diff.noprefix diff.mnemonicprefix diff.context diff.colormoved \
    core.excludesfile core.safecrlf core.untrackedcache diff.submodule diff.relative diff.orderfile merge.conflictstyle gc.auto";

/// The settings that name a program, which `git -c` may only turn off.
const PROGRAMS: &str = "core.pager pager.* core.fsmonitor core.hookspath core.editor core.attributesfile diff.external \
    credential.helper";

impl Shell<'_> {
    pub(super) fn git(&mut self, command: Command) -> GuardResult<bool> {
        if command.name != "git" {
            return Ok(false);
        }
        let (global, rest) =
            Args::leading(command.words, "-C -c --git-dir --work-tree --namespace --config-env");
        for folder in global.values("-C") {
            self.enter(folder);
        }
        for setting in global.values("-c --config-env") {
            self.git_setting(setting)?;
        }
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
            || ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|name| self.variables.contains_key(*name));
        if only_reads(verb, &args) {
            self.git_outputs(verb, words)?;
        } else if is_redirected || !self.is_in_scratch_repository(verb, &args) {
            if verb == "checkout" && command.has_word("-- .") {
                return command.deny(rules::GIT_FILES);
            }
            let row = WRITES.iter().find(|(_, verbs)| in_list(verbs, verb));
            return command.deny(row.map_or(rules::GIT_OTHER, |(rule, _)| rule));
        }
        Ok(true)
    }

    /// Checks a setting, `key=value`, that is given to git for one call.
    pub(in crate::policy::guard) fn git_setting(&self, setting: &str) -> GuardResult {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let key = key.to_lowercase();
        let is_off = in_list(PROGRAMS, &key)
            && (value.is_empty() || in_list("cat false true /dev/null", value));
        if is_off || in_list(HARMLESS, &key) {
            Ok(())
        } else {
            rules::GIT_CONFIG.deny(format!("git -c {setting}"))
        }
    }

    /// Checks the files that a subcommand writes although it leaves the repository alone.
    fn git_outputs(&self, verb: &str, words: &[String]) -> GuardResult {
        let names = if in_list("archive format-patch", verb) {
            "-o --output --output-directory"
        } else {
            "--output --directory"
        };
        let args = Args::parse(words, names);
        let writes_here = in_list("apply format-patch merge-file", verb)
            && !args.has("--check --stat --numstat --summary --stdout -p -o");
        self.check_writes(args.values(names), Touch::Content)?;
        if writes_here {
            self.check_write(".", Touch::Content)?;
        }
        Ok(())
    }

    /// Whether a subcommand changes only a repository in the job's temporary folder, as a test's set-up does.
    fn is_in_scratch_repository(&self, verb: &str, args: &Args) -> bool {
        let folder = match (verb, args.operands.as_slice()) {
            ("init", [.., folder]) | ("clone", [_, .., folder]) => folder,
            _ => ".",
        };
        let is_known = verb == "clone"
            || WRITES
                .iter()
                .any(|(rule, verbs)| *rule != rules::GIT_REMOTE && in_list(verbs, verb));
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
                    || in_list("get list", first)
                    || (named == 1 && first.contains('.')))
        }
        "reflog" => !in_list("expire delete drop write", first),
        "symbolic-ref" => args.operands.len() < 2 && !args.has("-d --delete"),
        "hash-object" => !args.has("-w"),
        "clean" | "add" | "stage" | "rm" | "mv" | "prune" => args.has("-n --dry-run"),
        "commit" => args.has("--dry-run"),
        "worktree" if first == "prune" => args.has("-n --dry-run"),
        "lfs" if first == "track" => args.operands.len() == 1,
        "apply" => !args.has("--index --cached --3way -3 --unsafe-paths -N --intent-to-add"),
        _ => {
            in_list(READS, verb)
                || READS_WITH.iter().any(|(name, firsts)| *name == verb && in_list(firsts, first))
        }
    }
}
