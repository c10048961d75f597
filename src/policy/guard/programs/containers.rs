//! Docker and programs like it. The daemon is outside any sandbox, so a mount counts as a write.

use super::{Args, Command, bans};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::{self, in_list};
use crate::policy::guard::{GuardResult, Rule, Touch, rules};

/// The options before the subcommand that take a value.
const GLOBAL: &str = "-H --host -c --context --config -f --file -p --project-name --profile --project-directory --env-file";
/// The options of `run` and `exec` that take a value.
const VALUED: &str = "-v --volume --mount --pid --restart -e --env --env-file -p --publish -u --user -w --workdir --name \
    --network --net --entrypoint --platform -l --label -m --memory --cpus -h --hostname --add-host --cap-add --cap-drop \
    --device --gpus --tmpfs --shm-size --ulimit --security-opt --link --expose --pull --volumes-from --health-* --log-* \
    --ipc --dns --group-add --index --stop-* --userns --runtime";

/// The rules that hold inside a container too. The others are about files and processes, and a container
/// has its own.
const EVERYWHERE: [&Rule; 5] =
    [rules::DATABASE, rules::SEND, rules::CLOUD, rules::PUBLISH, rules::ENGINE];

impl Shell<'_> {
    pub(super) fn container(&mut self, command: Command) -> GuardResult<bool> {
        if !command.is("docker podman nerdctl docker-compose podman-compose") {
            return Ok(false);
        }
        let mut rest = Args::after_options(command.words, GLOBAL);
        let mut is_compose = command.is("*-compose");
        if let [group, after @ ..] = rest
            && in_list("compose container image buildx", group)
        {
            rest = Args::after_options(after, GLOBAL);
            is_compose = group == "compose";
        }
        let Some((verb, words)) = rest.split_first() else { return Ok(true) };
        if is_compose && !in_list("ps ls logs config images top port version", verb) {
            self.check_write(".", Touch::Maybe)?;
        }
        let removes_found = bans::has_verb(rest, "rm, rmi, kill, stop, * rm")
            && words.iter().any(|word| word.contains(value::FOUND));
        if in_list("run create exec update", verb) {
            self.start_container(command, words)?;
        } else if removes_found || bans::has_verb(rest, "prune, * prune, volume rm, volume remove")
        {
            return command.deny(rules::CONTAINER);
        } else {
            self.check_writes(copied_out(verb, words), Touch::Content)?;
        }
        Ok(true)
    }

    fn start_container(&self, command: Command, words: &[String]) -> GuardResult {
        // An unknown option ends the leading ones early, so dangerous options are sought among all the words.
        let all = Args::parse(words, VALUED);
        let (args, rest) = Args::leading(words, VALUED);
        let mounts = all.values("-v --volume --mount");
        if all.has("--privileged")
            || all.values("--pid").contains(&"host")
            || mounts.iter().any(|mount| self.mounts_outside(mount))
        {
            return command.deny(rules::CONTAINER);
        }
        if all.values("--restart").iter().any(|policy| in_list("always unless-stopped", policy)) {
            return command.deny(rules::PERSISTENCE);
        }
        let entrypoint = args.values("--entrypoint").into_iter().map(str::to_owned);
        let inner: Vec<String> = entrypoint.chain(rest.iter().skip(1).cloned()).collect();
        match self.clone().run(&inner, command.stdin) {
            Err(denial) if EVERYWHERE.contains(&denial.rule) => Err(denial),
            _ => Ok(()),
        }
    }

    /// Whether a mount lets the container write outside the job's folders.
    fn mounts_outside(&self, mount: &str) -> bool {
        let mut parts = mount.split([':', ',']);
        let source = mount
            .split(',')
            .find_map(|part| part.strip_prefix("source=").or(part.strip_prefix("src=")));
        let is_read_only =
            parts.clone().any(|part| in_list("ro readonly", part)) && !mount.contains(".sock");
        // A mount with no source is an anonymous volume.
        let path = source
            .or(parts.next().filter(|_| mount.contains(':')))
            .filter(|path| path.starts_with(['/', '.']) && !is_read_only);
        path.is_some_and(|path| self.is_outside(&self.resolve(path, Touch::Content)))
    }
}

/// Returns the paths on this machine that a subcommand writes.
fn copied_out<'a>(verb: &str, words: &'a [String]) -> Vec<&'a str> {
    let args = Args::parse(words, "-o --output");
    let destination = |output: &'a str| match output.split_once("dest=") {
        Some((_, rest)) => rest.split(',').next(),
        None => (!output.contains('=')).then_some(output),
    };
    let mut paths: Vec<&str> = match verb {
        "cp" => {
            Vec::from_iter(args.operands.last().copied().filter(|target| !target.contains(':')))
        }
        "save" | "export" | "build" | "config" => {
            args.values("-o --output").into_iter().filter_map(destination).collect()
        }
        _ => Vec::new(),
    };
    paths.retain(|path| *path != "-");
    paths
}
