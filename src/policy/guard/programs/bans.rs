//! Programs and subcommands that are refused whatever else they are given.

use super::Command;
use crate::policy::guard::value::in_list;
use crate::policy::guard::{GuardResult, Rule, rules};

/// When a ban applies. A verb is a subcommand of one or more words, and commas separate verbs.
enum When {
    Always,
    Verb(&'static str),
    UnlessVerb(&'static str),
    /// The ban applies if any of these words is given, anywhere.
    Word(&'static str),
    UnlessWord(&'static str),
    /// The ban applies to one of these verbs together with one of these words.
    VerbWith(&'static str, &'static str),
    /// The ban applies to any of these build tasks, of any module, unless it keeps to a local repository.
    Task(&'static str),
}

use When::*;

/// Each row has a rule, the programs that it is about, and when it applies. The first match counts.
#[rustfmt::skip]
const BANS: &[(&Rule, &str, When)] = &[
    (rules::ENGINE, "claude claude-code codex gemini gemini-cli aider aider-chat opencode opencode-ai cursor-agent \
                     copilot amp qwen crush openhands kiro-cli", Always),
    (rules::ENGINE, "goose", Verb("run, session")),
    (rules::SEND, "mail mailx s-nail sendmail mutt neomutt msmtp ssmtp swaks sendemail ssh autossh mosh sftp ftp lftp \
                   tftp rsh ssh-copy-id sshfs sshpass socat rclone ngrok cloudflared localtunnel croc wormhole slack", Always),
    (rules::SEND, "openssl", Verb("s_client")),
    (rules::CLOUD, "aws awscli gcloud gsutil bq az azcopy doctl oci ibmcloud linode-cli hcloud s3cmd s5cmd eksctl heroku \
                    fly flyctl railway stripe ansible ansible-playbook hub", Always),
    (rules::CLOUD, "argocd flux vault nomad consul", UnlessVerb("version, help, completion, fmt, validate, build, * fmt, * validate")),
    (rules::CLOUD, "mc mcli", Verb("cp, mv, rm, mb, rb, mirror, pipe, put, admin")),
    (rules::CLOUD, "supabase", Verb("db push, config push, * deploy, secrets, link, login, projects")),
    (rules::CLOUD, "supabase", VerbWith("db reset, migration", "--linked --db-url*")),
    (rules::CLOUD, "kubectl oc", UnlessVerb("kustomize, version, completion")),
    (rules::CLOUD, "helm", UnlessVerb("lint, template, version, package, dep*, show, create, unittest")),
    (rules::CLOUD, "terraform tofu terragrunt", UnlessVerb("fmt, validate, version, init, providers, graph")),
    (rules::CLOUD, "pulumi", UnlessVerb("version, about")),
    (rules::CLOUD, "gh glab", UnlessVerb("api, search, status, version, help, * view, * list, * diff, * checks, * status")),
    (rules::PUBLISH, "vercel netlify netlify-cli wrangler firebase firebase-tools serverless sls cdk aws-cdk sam",
        UnlessVerb("build, dev, types, synth, package, print, validate, local, offline, emulators:*")),
    (rules::PUBLISH, "npm pnpm yarn bun lerna", Verb("publish, unpublish, deprecate, dist-tag, owner, access, login, \
                                                     adduser, token, npm publish, workspace * publish")),
    (rules::PUBLISH, "cargo", Verb("publish, yank, owner, login, release, workspaces publish, ws publish, smart-release")),
    (rules::PUBLISH, "uv poetry pdm hatch flit rye maturin deno jsr vsce ovsx changeset changesets wasm-pack swift", Verb("publish, upload")),
    (rules::PUBLISH, "twine cabal stack conan luarocks anaconda", Verb("upload, register")),
    (rules::PUBLISH, "gem nuget pod buf oras crane", Verb("push, yank, trunk push, copy")),
    (rules::PUBLISH, "dotnet dart flutter", Verb("nuget push, nuget delete, pub publish")),
    (rules::PUBLISH, "docker podman nerdctl buildah docker-compose skopeo", Verb("push, login, image push, compose push, manifest push, \
                                                                           plugin push, copy")),
    (rules::PUBLISH, "docker podman", Word("--push type=registry* --output=type=registry* *,push=true")),
    (rules::PUBLISH, "gradle gradlew sbt", Task("publish* *StagingRepository *StagingRepositories *ToSonatype *ToMavenCentral \
                                                uploadArchives jib")),
    (rules::PUBLISH, "mvn mvnw", Word("deploy deploy:* release:perform release:prepare site-deploy")),
    (rules::PUBLISH, "mix mkdocs setup.py", Word("hex.publish gh-deploy upload")),
    (rules::PUBLISH, "rake", Word("release")),
    (rules::PUBLISH, "eas eas-cli", Verb("submit, update, deploy, build")),
    (rules::PUBLISH, "skaffold", Verb("deploy, run, dev, apply, delete")),
    (rules::PUBLISH, "helmfile", Verb("apply, sync, destroy")),
    (rules::PUBLISH, "huggingface-cli hf", Verb("upload*, login, auth login, repo, repo-files")),
    (rules::PUBLISH, "dvc", Verb("push, exp push")),
    (rules::PUBLISH, "cap mina", Word("deploy deploy:*")),
    (rules::PUBLISH, "nx release-plz", Verb("release")),
    (rules::PUBLISH, "goreleaser", Verb("release, publish")),
    (rules::PUBLISH, "semantic-release release-it np gh-pages surge fastlane kamal", Always),
    (rules::DATABASE, "psql pgcli pg_dump pg_dumpall pg_restore createdb dropdb createuser dropuser mysql mycli mariadb \
                       mysqladmin mysqldump mongo mongosh mongodump mongorestore mongoimport mongoexport redis-cli \
                       valkey-cli sqlcmd sqlplus cqlsh clickhouse-client cypher-shell influx usql snowsql etcdctl", Always),
    (rules::DATABASE, "manage.py django django-admin rails", Verb("dbshell, dbconsole, db")),
    (rules::DATABASE, "prisma", Verb("db execute")),
    (rules::DATABASE, "clickhouse cockroach", Verb("client, sql")),
    (rules::PERSISTENCE, "at batch anacron systemd-run schtasks launchctl osascript tmux screen zellij daemonize \
                          update-rc.d chkconfig loginctl xdg-open register-scheduled* new-service sc reg setx", Always),
    (rules::PERSISTENCE, "crontab", UnlessWord("-l")),
    (rules::PERSISTENCE, "systemctl", UnlessVerb("status, show, cat, is-*, list-*")),
    (rules::PERSISTENCE, "service", UnlessWord("status --status-all")),
    (rules::PERSISTENCE, "pm2 forever", UnlessVerb("list, ls, status, logs")),
    (rules::PERSISTENCE, "supervisorctl", UnlessVerb("status, tail, pid, avail, version")),
    (rules::GIT_CONFIG, "pre-commit pre_commit lefthook", Verb("install, uninstall, init")),
    (rules::GIT_CONFIG, "husky simple-git-hooks", Always),
    (rules::COMMIT, "npm pnpm", Verb("version *")),
    (rules::COMMIT, "yarn", VerbWith("version", "--patch --minor --major --pre* --new-version*")),
    (rules::COMMIT, "lerna", Verb("version")),
    (rules::COMMIT, "cargo", Verb("workspaces version, ws version")),
    (rules::COMMIT, "cz commitizen", Verb("bump, commit, c")),
    (rules::COMMIT, "standard-version commit-and-tag-version bumpp", Always),
    (rules::COMMIT, "bumpversion bump2version bump-my-version", Word("--commit --tag")),
    (rules::GIT_REMOTE, "jj hg svn gt", Verb("push, pull, submit, sync, git push, git fetch")),
    (rules::GIT_HISTORY, "jj hg svn gt", Verb("commit, ci, amend, new, describe, squash, rebase, abandon, merge, tag, create, \
                                              modify, restack, checkout, import")),
    (rules::SYSTEM, "shutdown reboot halt poweroff umount mkfs* fdisk parted wipefs swapon swapoff modprobe insmod rmmod \
                     iptables nft ufw useradd userdel usermod groupadd passwd chpasswd chsh chroot nsenter", Always),
    (rules::KILL, "killall killall5 skill taskkill stop-process", Always),
    (rules::POWERSHELL, "pwsh powershell powershell_ise cmd wsl wscript cscript mshta rundll32 invoke-* start-process \
                         set-content add-content out-file remove-item new-item send-mailmessage iwr irm", Always),
    (rules::INSTALL, "apt apt-get aptitude dnf yum zypper apk brew port snap flatpak choco winget scoop",
        UnlessVerb("list, search, show, info, policy, ls, deps, download, source, config, --prefix")),
    (rules::INSTALL, "npm pnpm bun", VerbWith("install, i, add, update, up, upgrade, uninstall, un, remove, rm, r, link",
                                              "-g --global --location=global")),
    (rules::INSTALL, "npm pnpm yarn", Verb("global add, global remove, link, set, config set, config delete")),
    (rules::INSTALL, "pip", Verb("config set, config unset, config edit")),
    (rules::INSTALL, "go", VerbWith("env", "-w -u")),
    (rules::INSTALL, "uv", VerbWith("pip install, pip uninstall, pip sync", "--system --break-system-packages")),
    (rules::INSTALL, "conda mamba micromamba", Verb("install, update, upgrade, remove, uninstall, create, init, env create, \
                                                    env update, env remove")),
    (rules::INSTALL, "dotnet", VerbWith("tool install, tool update, tool uninstall", "-g --global")),
    (rules::INSTALL, "composer", Verb("global require, global remove, global update, global config, self-update")),
    (rules::INSTALL, "composer", VerbWith("config", "-g --global")),
    (rules::INSTALL, "nvm fnm volta pyenv rbenv nodenv asdf sdk", Verb("install, uninstall, global *, default *, alias default")),
    (rules::INSTALL, "corepack", Verb("enable, disable")),
    (rules::INSTALL, "dpkg rpm", Word("-i -iv* --install -r --remove -P --purge -U* -e")),
    (rules::INSTALL, "pip", Word("--user --break-system-packages")),
    (rules::INSTALL, "pipx uv", Verb("install, uninstall, tool install, tool uninstall, self")),
    (rules::INSTALL, "rustup", Verb("install, update, default, self, override set, * install, * uninstall, * add, * remove")),
];

/// With one of these words, these programs do nothing that is banned.
#[rustfmt::skip]
const SPARED: &[(&str, &str)] = &[
    ("kubectl oc helm", "--dry-run --dry-run=client"),
    ("aws awscli", "--dry-run --dryrun help"),
    ("ansible ansible-playbook", "--syntax-check --list-*"),
    ("apt apt-get aptitude", "-s --simulate"),
    ("gradle gradlew", "-m"),
    ("eas eas-cli", "--local"),
    ("npm pnpm yarn lerna", "--no-git-tag-version --git-tag-version=false"),
    ("cz commitizen", "--files-only --get-next"),
];

/// With one of these words, an installer keeps to a folder that is judged as a path.
#[rustfmt::skip]
const WITH_OWN_FOLDER: &[(&str, &str)] = &[
    ("npm pnpm yarn", "--prefix --prefix=* --location=project"),
    ("conda mamba micromamba", "-p --prefix --prefix=*"),
    ("corepack", "--install-directory*"),
    ("pip", "--site"),
];

/// Options whose value names a module, a test or a project, and so may look like a subcommand.
#[rustfmt::skip]
const NAME_OPTIONS: &[(&str, &str)] = &[
    ("npm", "-w --workspace --prefix"),
    ("pnpm bun yarn lerna", "--filter -F --filter-prod -C --dir --cwd --scope --ignore"),
    ("cargo", "-p --package -C --config"),
    ("gradle gradlew", "--tests -x --exclude-task -p --project-dir --args"),
    ("mvn mvnw", "-pl --projects -rf --resume-from -P --activate-profiles -f --file"),
    ("docker podman nerdctl docker-compose", "-p --project-name -f --file --profile --project-directory --context"),
    ("uv poetry pdm", "--directory --project --package -C -P"),
    ("kubectl oc helm", "-n --namespace --context"),
    ("mix", "--only --exclude --include"),
];

/// The verbs with which a package manager installs nothing.
const READ_VERBS: &str =
    "ls, list, root, bin, prefix, outdated, view, show, freeze, help, run, test, exec";

/// Denies the command if a ban applies to it.
pub fn check(command: Command) -> GuardResult {
    let words: Vec<String> =
        without_names(command).into_iter().map(|(_, word)| word.clone()).collect();
    let without_names = Command { words: &words, ..command };
    for (rule, programs, when) in BANS {
        if command.is(programs) && when.holds(without_names) && !is_spared(rule, command) {
            return command.deny(rule);
        }
    }
    Ok(())
}

/// Whether a word such as `--dry-run` makes a banned command harmless.
fn is_spared(rule: &'static Rule, command: Command) -> bool {
    let has = |list: &str| {
        command.words.iter().take_while(|word| *word != "--").any(|word| in_list(list, word))
    };
    let is_in = |table: &[(&str, &str)]| {
        table.iter().any(|(programs, words)| command.is(programs) && has(words))
    };
    if is_in(SPARED) {
        return true;
    }
    let is_dry_run = has("--help --dry-run --dryrun");
    match rule {
        rules::PUBLISH | rules::COMMIT => is_dry_run,
        rules::INSTALL => {
            is_dry_run || has_verb(command.words, READ_VERBS) || is_in(WITH_OWN_FOLDER)
        }
        // Any `--help` may be part of a command for another host.
        rules::SEND => false,
        _ => has("--help"),
    }
}

/// Returns the command's words with their indexes, without the [`NAME_OPTIONS`] and their values.
pub fn without_names<'a>(command: Command<'a>) -> Vec<(usize, &'a String)> {
    let row = NAME_OPTIONS.iter().find(|(programs, _)| command.is(programs));
    let options = row.map_or("", |(_, options)| options);
    let mut kept = Vec::new();
    let mut words = command.words.iter().enumerate();
    while let Some((index, word)) = words.next() {
        if in_list(options, word) {
            words.next();
        } else {
            kept.push((index, word));
        }
    }
    kept
}

impl When {
    fn holds(&self, command: Command) -> bool {
        match self {
            Always => true,
            Verb(verbs) => has_verb(command.words, verbs),
            UnlessVerb(verbs) => !has_verb(command.words, verbs),
            Word(words) => command.has_word(words),
            VerbWith(verbs, words) => has_verb(command.words, verbs) && command.has_word(words),
            Task(tasks) => {
                command.words.iter().filter_map(|word| word.rsplit(':').next()).any(|task| {
                    !task.starts_with('-') && !task.ends_with("Local") && in_list(tasks, task)
                })
            }
            UnlessWord(words) => !command.has_word(words),
        }
    }
}

/// Returns each index at which the subcommand may be. There can be several, since a word after an option
/// may be that option's value.
pub fn verb_places(words: &[String]) -> Vec<usize> {
    const SURELY_VERBS: &str = "test run build check exec add install delete apply create";
    let mut places = Vec::new();
    let mut may_be_value = false;
    for (at, word) in words.iter().enumerate() {
        let is_option = word.starts_with(['-', '+']);
        if !is_option {
            places.push(at);
            if !may_be_value || in_list(SURELY_VERBS, word) {
                break;
            }
        }
        may_be_value = word.starts_with('-') && !word.contains('=');
    }
    places
}

/// Whether the subcommand is one of `verbs`, which are separated by commas.
pub fn has_verb(words: &[String], verbs: &str) -> bool {
    let is_at = |at: usize, verb: &str| {
        let mut words = words[at..].iter().filter(|word| !word.starts_with('-'));
        verb.split_whitespace().all(|part| words.next().is_some_and(|word| in_list(part, word)))
    };
    verb_places(words).into_iter().any(|at| verbs.split(',').any(|verb| is_at(at, verb)))
}
