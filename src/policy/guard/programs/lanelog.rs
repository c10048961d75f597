//! lanelog itself: a worker may look, and no more.

use super::{Args, Command, bans, name_of};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Verdict, rules};

const READS: &str = "help, compare, patrol, resume, wip, board, status, inspect, jobs, wait, result, logs, diff, log, meter, route, usage, validate, \
    check, declare, doctor, plan show, lanes list, lanes who, lanes lint, wt doctor, land status, land card, \
    land log, land next, conflicts, baton show, baton list, inbox, sessions, hook, why, blame, audit verify, audit checkpoint, config show, config schema, guard";
const CHANGES: &str = "--yes --pick --test --fix --apply --clear --record-claude";

/// `words` are lanelog's arguments.
pub fn is_for_workers(words: &[String]) -> bool {
    let (args, (_, rest)) = (Args::parse(words, "-C"), Args::leading(words, "-C"));
    let changes =
        args.has(CHANGES) || bans::has_verb(rest, "wip next, wip pump, inbox answer, board github");
    let only_checks = bans::has_verb(rest, "lanes codeowners") && args.has("--check");
    rest.is_empty()
        || args.has("--help -h")
        || only_checks
        || (bans::has_verb(rest, READS) && !changes)
}

impl Shell<'_> {
    pub(super) fn lanelog(&mut self, command: Command) -> Verdict<bool> {
        let is_alias =
            self.fence.settings.self_aliases.iter().any(|alias| name_of(alias) == command.name);
        match is_alias || listed("lanelog twinlane lanekeeper", command.name) {
            true if !is_for_workers(command.words) => command.deny(rules::LANELOG),
            is_ours => Ok(is_ours),
        }
    }
}
