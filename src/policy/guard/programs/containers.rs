//! Docker and its kin. The daemon is outside any sandbox, so a mount is a write.

use super::{Args, Command, bans};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, listed};
use crate::policy::guard::{Rule, Touch, Verdict, rules};

/// The options that take a value before the subcommand, and after `run` or `exec`.
const GLOBAL: &str = "-H --host -c --context --config -f --file -p --project-name --profile --project-directory --env-file";
const VALUED: &str = "-v --volume --mount --pid --restart -e --env --env-file -p --publish -u --user -w --workdir --name \
    --network --net --entrypoint --platform -l --label -m --memory --cpus -h --hostname --add-host --cap-add --cap-drop \
    --device --gpus --tmpfs --shm-size --ulimit --security-opt --link --expose --pull --volumes-from --health-* --log-* \
    --ipc --dns --group-add --index --stop-* --userns --runtime";

/// These hold inside a container too. Its files and processes are its own.
const EVERYWHERE: [&Rule; 5] =
    [rules::DATABASE, rules::SEND, rules::CLOUD, rules::PUBLISH, rules::ENGINE];

impl Shell<'_> {
    pub(super) fn container(&mut self, command: Command) -> Verdict<bool> {
        if !command.is("docker podman nerdctl docker-compose podman-compose") {
            return Ok(false);
        }
        let (mut rest, mut is_compose) =
            (Args::leading(command.words, GLOBAL).1, command.is("*-compose"));
        if let [group, after @ ..] = rest
            && listed("compose container image buildx", group)
        {
            (rest, is_compose) = (Args::leading(after, GLOBAL).1, group == "compose");
        }
        let Some((verb, words)) = rest.split_first() else { return Ok(true) };
        if is_compose && !listed("ps ls logs config images top port version", verb) {
            self.write(".", Touch::Maybe)?;
        }
        let removes_found = bans::has_verb(rest, "rm, rmi, kill, stop, * rm")
            && words.iter().any(|word| word.contains(value::FOUND));
        match verb.as_str() {
            "run" | "create" | "exec" | "update" => self.start(command, words),
            _ if removes_found
                || bans::has_verb(rest, "prune, * prune, volume rm, volume remove") =>
            {
                command.deny(rules::CONTAINER)
            }
            _ => {
                copied_out(verb, words).iter().try_for_each(|path| self.write(path, Touch::Content))
            }
        }
        .map(|()| true)
    }

    fn start(&self, command: Command, words: &[String]) -> Verdict {
        // An option that is not in the table ends the leading ones early, so rights are sought in all.
        let (all, (args, rest)) = (Args::parse(words, VALUED), Args::leading(words, VALUED));
        let mounts = all.values("-v --volume --mount");
        if all.has("--privileged")
            || all.values("--pid").contains(&"host")
            || mounts.iter().any(|mount| self.mounts_outside(mount))
        {
            return command.deny(rules::CONTAINER);
        } else if all
            .values("--restart")
            .iter()
            .any(|policy| listed("always unless-stopped", policy))
        {
            return command.deny(rules::PERSISTENCE);
        }
        let entrypoint = args.values("--entrypoint").into_iter().map(str::to_owned);
        let inner: Vec<String> = entrypoint.chain(rest.iter().skip(1).cloned()).collect();
        match self.clone().run(&inner, command.stdin) {
            Err(denial) if EVERYWHERE.contains(&denial.rule) => Err(denial),
            _ => Ok(()),
        }
    }

    fn mounts_outside(&self, mount: &str) -> bool {
        let mut parts = mount.split([':', ',']);
        let source = mount
            .split(',')
            .find_map(|part| part.strip_prefix("source=").or(part.strip_prefix("src=")));
        let is_read_only =
            parts.clone().any(|part| listed("ro readonly", part)) && !mount.contains(".sock");
        // With no source it is an anonymous volume.
        let path = source
            .or(parts.next().filter(|_| mount.contains(':')))
            .filter(|path| path.starts_with(['/', '.']) && !is_read_only);
        path.is_some_and(|path| self.is_outside(&self.resolve(path, Touch::Content)))
    }
}

/// The paths on this machine that a subcommand writes.
fn copied_out<'a>(verb: &str, words: &'a [String]) -> Vec<&'a str> {
    let args = Args::parse(words, "-o --output");
    let destination = |output: &'a str| match output.split_once("dest=") {
        Some((_, rest)) => rest.split(',').next(),
        None => Some(output).filter(|it| !it.contains('=')),
    };
    let mut paths: Vec<&str> = match verb {
        "cp" => args.operands.last().copied().filter(|it| !it.contains(':')).into_iter().collect(),
        "save" | "export" | "build" | "config" => {
            args.values("-o --output").into_iter().filter_map(destination).collect()
        }
        _ => Vec::new(),
    };
    paths.retain(|path| *path != "-");
    paths
}
