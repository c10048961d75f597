//! What reaches past the job on this machine: signals and mounts.

use super::Command;
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Verdict, rules};

impl Shell<'_> {
    pub(super) fn host(&mut self, command: Command) -> Verdict<bool> {
        let (rule, is_refused) = match command.name {
            "kill" => {
                // After the signal, `-1` is every process and `0` the whole group.
                let is_wide = command
                    .words
                    .iter()
                    .enumerate()
                    .any(|(at, word)| word == "0" || (word == "-1" && at > 0));
                let only_asks = command.has_word("-0 -l -s0")
                    || matches!(command.words, [option, signal, ..] if listed("-s -n --signal", option) && signal == "0");
                (
                    rules::KILL,
                    !only_asks
                        && (is_wide
                            || command.words.iter().any(|word| word.contains(value::FOUND))),
                )
            }
            "pkill" => (rules::KILL, !command.has_word("-P* --parent* -0")),
            "fuser" => {
                (rules::KILL, command.args("-n").has("-k --kill") && !self.names_own_port(command))
            }
            "kill-port" | "fkill" => (rules::KILL, !self.names_own_port(command)),
            "mount" => {
                (rules::SYSTEM, !command.args("-t").operands.is_empty() || command.has_word("-a"))
            }
            "sysctl" => (rules::SYSTEM, command.words.iter().any(|word| word.contains('='))),
            _ => return Ok(false),
        };
        if is_refused { command.deny(rule) } else { Ok(true) }
    }

    /// Whether it names a port, and only ports of this desk.
    pub(super) fn names_own_port(&self, command: Command) -> bool {
        let numbers =
            command.words.iter().flat_map(|word| word.split(|c: char| !c.is_ascii_digit()));
        let ports: Vec<u16> = numbers
            .filter_map(|number| number.parse::<u16>().ok())
            .filter(|port| *port > 64)
            .collect();
        !ports.is_empty() && ports.iter().all(|port| self.fence.own_ports.contains(port))
    }
}
