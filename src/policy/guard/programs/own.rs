//! The project's own programs. `./scripts/mail` is not `mail`.

use super::Command;
use crate::policy::guard::Touch;
use crate::policy::guard::shell::{Output, Shell, Stdin};
use crate::policy::guard::value::{self, GAP, listed};

/// Where a project keeps other people's programs.
const INSTALLED: &str =
    "node_modules vendor *venv venv* .venv* env .env .tox .nox .pixi .conda .tools .bin";

/// Projects keep copies or launchers of these, and no program of their own has such a name.
const LAUNCHERS: &str = "gradlew mvnw sbt setup.py manage.py rails rake bundle composer kamal cap fastlane goreleaser \
    kubectl helm terraform tofu pulumi aws gcloud gh docker psql mysql redis-cli claude codex git curl sh bash python pip \
    node npm npx pnpm yarn bun cargo go uv twine";

/// The Python modules that are the programs of the same name.
const MODULES: &str = "pip pipx uv poetry pdm pipenv hatch flit maturin twine conda venv virtualenv black isort ruff autopep8 \
    yapf mkdocs pre_commit commitizen bumpversion django dvc awscli ansible aider pgcli mycli httpie sqlite zipfile tarfile";

/// What `yarn NAME` runs from `node_modules`. Any other name is taken for a script of the project's.
const PACKAGES: &str = "vercel netlify wrangler firebase serverless sls cdk supabase eas prisma semantic-release release-it \
    np gh-pages surge changeset lerna nx vsce ovsx jsr standard-version commit-and-tag-version bumpp cz husky lefthook \
    simple-git-hooks claude codex gemini opencode ngrok pm2 kill-port fkill rimraf prettier eslint biome tsc \
    concurrently nodemon cross-env dotenv git";

impl Shell<'_> {
    pub(super) fn is_own(&self, program: &str, name: &str) -> bool {
        let is_path = program.contains('/') && !program.starts_with('@');
        if !is_path || !value::is_known(program) || listed(LAUNCHERS, name) {
            return false;
        }
        let path = self.resolve(program, Touch::Content);
        path.strip_prefix(&self.fence.worktree).is_ok_and(|inside| {
            !inside.iter().any(|part| listed(INSTALLED, &part.to_string_lossy()))
        })
    }

    pub(super) fn own(&mut self, command: Command) -> Output {
        self.configured(command)?;
        if !self.lanelog(command)? {
            self.any_program(command)?;
        }
        Ok(value::blur(command.stdin.unwrap_or(GAP)))
    }

    /// Takes what follows `python -m`.
    pub(super) fn module(&mut self, words: &[String], stdin: Stdin) -> Output {
        match words.split_first() {
            Some((name, rest)) if !listed(MODULES, &super::name_of(name)) => {
                self.own(Command { name, words: rest, stdin })
            }
            _ => self.run(words, stdin),
        }
    }
}

/// The command in `yarn wrangler deploy` or `bun run wrangler deploy`.
pub fn package_command<'a>(command: Command<'a>) -> Option<&'a [String]> {
    let mut operands =
        super::bans::without_names(command).filter(|(_, word)| !word.starts_with('-'));
    let mut first = operands.next()?;
    if first.1 == "workspace" {
        first = operands.nth(1)?;
    }
    let (at, name) = if first.1 == "run" { operands.next()? } else { first };
    listed(PACKAGES, name).then(|| &command.words[at..])
}

/// The program that an interpreter's script is, if it is a known one.
pub fn script_program(script: &str) -> Option<&str> {
    let Some((_, inside)) = script.rsplit_once("node_modules/") else {
        return listed("setup.py manage.py rails rake", value::base_name(script)).then_some(script);
    };
    inside.split('/').find(|part| !part.starts_with(['@', '.']))
}
