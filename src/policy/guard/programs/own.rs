//! Tells the project's own programs from well-known ones of the same name: `./scripts/mail` is not `mail`.

use super::Command;
use crate::policy::guard::Touch;
use crate::policy::guard::shell::{Output, Shell, Stdin};
use crate::policy::guard::value::{self, GAP, in_list};

/// The folders in which a project keeps other people's programs.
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
    /// Whether `program` is a path to one of the project's own programs, which no table is about.
    pub(super) fn is_project_program(&self, program: &str, name: &str) -> bool {
        let is_path = program.contains('/') && !program.starts_with('@');
        if !is_path || !value::is_known(program) || in_list(LAUNCHERS, name) {
            return false;
        }
        let path = self.resolve(program, Touch::Content);
        path.strip_prefix(&self.policy.worktree).is_ok_and(|inside| {
            !inside.iter().any(|part| in_list(INSTALLED, &part.to_string_lossy()))
        })
    }

    pub(super) fn project_program(&mut self, command: Command) -> Output {
        self.check_deny_commands(command)?;
        if !self.lanelog(command)? {
            self.unknown_program(command)?;
        }
        Ok(value::blur(command.stdin.unwrap_or(GAP)))
    }

    /// Walks the words that follow `python -m`.
    pub(super) fn python_module(&mut self, words: &[String], stdin: Stdin) -> Output {
        match words.split_first() {
            Some((name, rest)) if !in_list(MODULES, &super::name_of(name)) => {
                self.project_program(Command { name, words: rest, stdin })
            }
            _ => self.run(words, stdin),
        }
    }
}

/// Returns the inner command of `yarn wrangler deploy` or `bun run wrangler deploy`.
pub fn package_command<'a>(command: Command<'a>) -> Option<&'a [String]> {
    let words = super::bans::without_names(command).into_iter();
    let mut operands = words.filter(|(_, word)| !word.starts_with('-')).peekable();
    if operands.next_if(|(_, word)| *word == "workspace").is_some() {
        operands.next();
    }
    operands.next_if(|(_, word)| *word == "run");
    let (at, name) = operands.next()?;
    in_list(PACKAGES, name).then(|| &command.words[at..])
}

/// Returns the well-known program that an interpreter's script stands for, if there is one.
pub fn script_program(script: &str) -> Option<&str> {
    let Some((_, inside)) = script.rsplit_once("node_modules/") else {
        return in_list("setup.py manage.py rails rake", value::base_name(script))
            .then_some(script);
    };
    inside.split('/').find(|part| !part.starts_with(['@', '.']))
}
