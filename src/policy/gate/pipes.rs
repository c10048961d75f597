//! Finds a gate such as `pytest | tail`, which passes whatever the tests say, since a shell reports only how the
//! last command of a pipe ended.

use brush_parser::ast::{
    AndOr, AndOrList, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectTarget as Target, IoRedirect, Pipeline,
};

use crate::error::{Code, Result};
use crate::policy::argv::Argv;
use crate::policy::guard;

/// These programs succeed whatever they are given to read.
const FILTERS: [&str; 14] = [
    "cat", "column", "cut", "head", "less", "more", "nl", "sed", "sort", "tail", "tee", "tr",
    "uniq", "wc",
];

pub fn refuse_hidden_failure(gate: &Argv) -> Result<()> {
    let has_pipefail = gate.words().iter().any(|word| word.contains("pipefail"));
    let Some(line) = gate.shell_line_among_options().filter(|_| !has_pipefail) else {
        return Ok(());
    };
    let Some(filter) = filter_in_line(line) else { return Ok(()) };
    Err(Code::BadConfig
        .because(format!(
            "the gate `{line}` would pass even if the command before `| {filter}` failed"
        ))
        .hint("leave out the pipe, since lanelog keeps the output; or run the line with `bash -o pipefail -c`"))
}

fn filter_in_line(line: &str) -> Option<&'static str> {
    filter_in_list(guard::parse_script(line).ok()?.complete_commands.last()?)
}

/// Looks at the list's last chain of `&&` and `||`, which is what decides its exit code.
fn filter_in_list(list: &CompoundList) -> Option<&'static str> {
    let AndOrList { first, additional } = &list.0.last()?.0;
    let mut must_pass = vec![first];
    for next in additional {
        match next {
            AndOr::And(pipeline) => must_pass.push(pipeline),
            // What follows `||` runs only after a failure.
            AndOr::Or(_) => break,
        }
    }
    (0..must_pass.len()).find_map(|at| filter_in_pipeline(must_pass[at], &must_pass[at + 1..]))
}

fn filter_in_pipeline(pipeline: &Pipeline, later: &[&Pipeline]) -> Option<&'static str> {
    let last = match pipeline.seq.as_slice() {
        [Command::Compound(CompoundCommand::Subshell(it), _)] => return filter_in_list(&it.list),
        [Command::Compound(CompoundCommand::BraceGroup(it), _)] => return filter_in_list(&it.list),
        // In `go version | head -1 && make`, the pipe only prints a note.
        [first, ..] if !later.is_empty() && first.to_string().ends_with("version") => return None,
        [_, .., Command::Simple(last)] => last,
        _ => return None,
    };
    let program = last.word_or_name.as_ref()?.value.rsplit('/').next()?;
    // In `make list | sort > found && diff found wanted`, it is the later command that judges.
    let is_read_later = |item: &Item| match item {
        Item::IoRedirect(IoRedirect::File(None | Some(1), _, Target::Filename(_))) => {
            !later.is_empty()
        }
        _ => program == "tee" && later.iter().any(|it| it.to_string().contains(&item.to_string())),
    };
    if last.suffix.iter().flat_map(|suffix| &suffix.0).any(is_read_later) {
        return None;
    }
    FILTERS.into_iter().find(|filter| *filter == program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_into_a_filter_hides_a_failure() {
        for line in [
            "pytest -q | tail -3",
            "a && b 2>&1|tee log",
            "a |& cat",
            "a | b | head\n",
            "a | sed 's/x|y/z/'",
            "a | tail -3;",
            "a | /usr/bin/tail",
            "(cd web && a | tail)",
            "a | tail -3 && b",
            "a | tee log && b",
            "a | tail || exit 1",
            "a | sort > log",
            "a | sort 2>/dev/null && b",
        ] {
            assert!(filter_in_line(line).is_some(), "{line}");
        }
    }

    #[test]
    fn only_pipefail_among_a_shells_options_makes_such_a_pipe_safe() {
        let is_refused = |line| refuse_hidden_failure(&Argv::split(line).unwrap()).is_err();
        assert!(is_refused("sh -ec 'a | tail'"));
        assert!(!is_refused("bash -o pipefail -c 'a | tail'"));
        assert!(!is_refused("bash -c 'set -o pipefail; a | tail'"));
    }

    #[test]
    fn a_pipe_whose_result_is_judged_or_does_not_count_is_left_alone() {
        for line in [
            "a || cat log",
            "a || b | tail",
            "a | grep -q ok",
            "a | tail; b",
            "a | tee log && grep ok log",
            "a | sort > found && diff found wanted",
            "grep -E 'dog|cat food' f",
            "test $(a | head -1) = ok",
            "git --version | head -1 && a",
            "a # b | tail",
        ] {
            assert_eq!(filter_in_line(line), None, "{line}");
        }
    }
}
