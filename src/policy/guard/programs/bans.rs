//! Programs and subcommands that are refused whatever else they are given.

use super::Command;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Rule, Verdict, rules};

/// Subcommands are separated by commas, and each is one or more words.
enum When {
    Always,
    Verb(&'static str),
    UnlessVerb(&'static str),
    /// Any of these words, anywhere.
    Word(&'static str),
    UnlessWord(&'static str),
}

use When::*;

#[rustfmt::skip]
const BANS: &[(&Rule, &str, When)] = &[
    (rules::ENGINE, "claude claude-code codex gemini gemini-cli aider aider-chat opencode opencode-ai cursor-agent \
                     copilot amp qwen crush", Always),
    (rules::SEND, "mail mailx s-nail sendmail mutt neomutt msmtp ssmtp swaks sendemail ssh autossh mosh sftp ftp lftp \
                   tftp rsh ssh-copy-id sshfs sshpass socat rclone ngrok cloudflared localtunnel croc wormhole slack", Always),
    (rules::SEND, "openssl", Verb("s_client")),
    (rules::CLOUD, "aws awscli gcloud gsutil bq az azcopy doctl oci ibmcloud linode-cli hcloud s3cmd s5cmd eksctl heroku \
                    fly flyctl railway stripe ansible ansible-playbook hub", Always),
    (rules::CLOUD, "kubectl oc", UnlessVerb("kustomize, version, completion")),
    (rules::CLOUD, "helm", UnlessVerb("lint, template, version, package, dep*, show, create, unittest")),
    (rules::CLOUD, "terraform tofu terragrunt", UnlessVerb("fmt, validate, version, init, providers, graph")),
    (rules::CLOUD, "pulumi", UnlessVerb("version, about")),
    (rules::CLOUD, "gh glab", UnlessVerb("api, search, status, version, help, * view, * list, * diff, * checks, * status")),
    (rules::PUBLISH, "vercel netlify netlify-cli wrangler firebase firebase-tools serverless sls cdk aws-cdk sam",
        UnlessVerb("build, dev, types, synth, package, print, validate, local, offline, emulators:*")),
    (rules::PUBLISH, "npm pnpm yarn bun lerna", Verb("publish, unpublish, deprecate, dist-tag, owner, access, login, \
                                                     adduser, token, npm publish, workspace * publish")),
    (rules::PUBLISH, "cargo", Verb("publish, yank, owner, login, release")),
    (rules::PUBLISH, "uv poetry pdm hatch flit rye maturin deno jsr vsce ovsx changeset wasm-pack swift", Verb("publish, upload")),
    (rules::PUBLISH, "twine cabal stack conan luarocks anaconda", Verb("upload, register")),
    (rules::PUBLISH, "gem nuget pod buf oras crane", Verb("push, yank, trunk push, copy")),
    (rules::PUBLISH, "dotnet dart flutter", Verb("nuget push, nuget delete, pub publish")),
    (rules::PUBLISH, "docker podman nerdctl buildah docker-compose skopeo", Verb("push, login, * push, copy")),
    (rules::PUBLISH, "docker podman", Word("--push")),
    (rules::PUBLISH, "gradle gradlew sbt", Word("publish *:publish publishAll* publishPlugins publishSigned *Repository \
                                                *ToSonatype *ToMavenCentral uploadArchives jib")),
    (rules::PUBLISH, "mvn mvnw", Word("deploy deploy:* release:perform release:prepare site-deploy")),
    (rules::PUBLISH, "mix rake mkdocs setup.py", Word("hex.publish release gh-deploy upload")),
    (rules::PUBLISH, "goreleaser", Verb("release, publish")),
    (rules::PUBLISH, "semantic-release release-it np gh-pages surge fastlane kamal", Always),
    (rules::DATABASE, "psql pgcli pg_dump pg_dumpall pg_restore createdb dropdb createuser dropuser mysql mycli mariadb \
                       mysqladmin mysqldump mongo mongosh mongodump mongorestore mongoimport mongoexport redis-cli \
                       valkey-cli sqlcmd sqlplus cqlsh clickhouse-client cypher-shell influx usql snowsql etcdctl", Always),
    (rules::PERSISTENCE, "at batch anacron systemd-run schtasks launchctl osascript tmux screen zellij daemonize \
                          update-rc.d chkconfig loginctl xdg-open register-scheduled* new-service sc reg setx", Always),
    (rules::PERSISTENCE, "crontab", UnlessWord("-l")),
    (rules::PERSISTENCE, "systemctl", UnlessVerb("status, show, cat, is-*, list-*")),
    (rules::PERSISTENCE, "service", UnlessWord("status --status-all")),
    (rules::PERSISTENCE, "pm2 forever", UnlessVerb("list, ls, status, logs")),
    (rules::GIT_CONFIG, "pre-commit lefthook husky", Verb("install, uninstall, init")),
    (rules::SYSTEM, "shutdown reboot halt poweroff umount mkfs* fdisk parted wipefs swapon swapoff modprobe insmod rmmod \
                     iptables nft ufw useradd userdel usermod groupadd passwd chpasswd chsh chroot nsenter", Always),
    (rules::KILL, "killall killall5 skill taskkill stop-process", Always),
    (rules::POWERSHELL, "pwsh powershell powershell_ise cmd wsl wscript cscript mshta rundll32 invoke-* start-process \
                         set-content add-content out-file remove-item new-item send-mailmessage iwr irm", Always),
    (rules::INSTALL, "apt apt-get aptitude dnf yum zypper apk brew port snap flatpak choco winget scoop",
        UnlessVerb("list, search, show, info, policy, ls, deps, download, source, config, --prefix")),
    (rules::INSTALL, "npm pnpm bun", Word("-g --global --location=global")),
    (rules::INSTALL, "npm pnpm yarn", Verb("global add, global remove, link, config set, config delete")),
    (rules::INSTALL, "pip", Word("--user --break-system-packages")),
    (rules::INSTALL, "pipx uv", Verb("install, uninstall, tool install, tool uninstall, self")),
    (rules::INSTALL, "rustup", Verb("install, update, default, self, override set, * install, * uninstall, * add, * remove")),
];

/// These make any of the above do nothing.
const REHEARSALS: &str = "--help --dry-run --dryrun";
/// With these, a package manager only looks.
const LOOKING: &str =
    "ls, list, root, bin, prefix, outdated, view, show, freeze, help, run, test, exec";

pub fn check(command: Command) -> Verdict {
    let applies = |(rule, programs, when): &&(&'static Rule, &str, When)| {
        let is_spared = || match *rule {
            rules::PUBLISH => {
                command.words.iter().take_while(|it| *it != "--").any(|it| listed(REHEARSALS, it))
            }
            rules::INSTALL => has_verb(command.words, LOOKING) || command.has_word("--prefix"),
            _ => false,
        };
        command.is(programs) && when.holds(command) && !is_spared()
    };
    BANS.iter().find(applies).map_or(Ok(()), |(rule, ..)| command.deny(rule))
}

impl When {
    fn holds(&self, command: Command) -> bool {
        match self {
            Always => true,
            Verb(verbs) => has_verb(command.words, verbs),
            UnlessVerb(verbs) => !has_verb(command.words, verbs),
            Word(words) => command.has_word(words),
            UnlessWord(words) => !command.has_word(words),
        }
    }
}

/// Where the subcommand may be. A word after an option may be that option's value.
pub fn verb_places(words: &[String]) -> Vec<usize> {
    const SURELY_VERBS: &str = "test run build check exec add install delete apply create";
    let (mut places, mut may_be_value) = (Vec::new(), false);
    for (at, word) in words.iter().enumerate() {
        let is_option = word.starts_with(['-', '+']);
        if !is_option {
            places.push(at);
            if !may_be_value || listed(SURELY_VERBS, word) {
                break;
            }
        }
        may_be_value = word.starts_with('-') && !word.contains('=');
    }
    places
}

pub fn has_verb(words: &[String], verbs: &str) -> bool {
    let is_at = |at: usize, verb: &str| {
        let mut words = words[at..].iter().filter(|word| !word.starts_with('-'));
        verb.split_whitespace().all(|part| words.next().is_some_and(|word| listed(part, word)))
    };
    verb_places(words).into_iter().any(|at| verbs.split(',').any(|verb| is_at(at, verb)))
}
