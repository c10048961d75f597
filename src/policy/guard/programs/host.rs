//! Programs that reach past the job on this machine, by signals, mounts or kernel settings.

use super::Command;
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{GuardResult, rules};

impl Shell<'_> {
    pub(super) fn host(&mut self, command: Command) -> GuardResult<bool> {
        match command.name {
            "kill" if kills_others(command) => command.deny(rules::KILL),
            "pkill" if !command.has_word("-P* --parent* -0") => command.deny(rules::KILL),
            "fuser" if command.args("-n").has("-k --kill") && !self.names_own_port(command) => {
                command.deny(rules::KILL)
            }
            "kill-port" | "fkill" if !self.names_own_port(command) => command.deny(rules::KILL),
            "mount" if !command.args("-t").operands.is_empty() || command.has_word("-a") => {
                command.deny(rules::SYSTEM)
            }
            "sysctl" if command.words.iter().any(|word| word.contains('=')) => {
                command.deny(rules::SYSTEM)
            }
            _ => Ok(command.is("kill pkill fuser kill-port fkill mount sysctl")),
        }
    }

    /// Whether the command names at least one port, and only ports of this desk.
    pub(super) fn names_own_port(&self, command: Command) -> bool {
        let numbers =
            command.words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_digit()));
        let ports: Vec<u16> = numbers
            .filter_map(|number| number.parse::<u16>().ok())
            // A smaller number is a signal's.
            .filter(|port| *port > 64)
            .collect();
        !ports.is_empty() && ports.iter().all(|port| self.policy.own_ports.contains(port))
    }
}

/// Whether `kill` could signal processes that the job did not start.
fn kills_others(command: Command) -> bool {
    let only_asks = command.has_word("-0 -l -s0")
        || matches!(command.words, [option, signal, ..] if in_list("-s -n --signal", option) && signal == "0");
    // After the signal, `-1` is every process and `0` the whole group.
    let is_wide =
        command.words.iter().enumerate().any(|(at, word)| word == "0" || (word == "-1" && at > 0));
    let is_from_search = command.words.iter().any(|word| word.contains(value::FOUND));
    !only_asks && (is_wide || is_from_search)
}
