//! GitHub's `gh` program, which does all the talking to GitHub.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::child;
use super::env::Env;
use super::git::Branch;
use crate::error::{Code, Error, Result};

const PATIENCE: Duration = Duration::from_secs(120);
/// Its exit code when nobody is signed in.
const SIGNED_OUT: i32 = 4;

pub struct Gh {
    program: PathBuf,
    /// It finds the repository on GitHub from the remotes here.
    checkout: PathBuf,
}

pub struct PullRequest<'a> {
    pub head: &'a Branch,
    pub base: &'a Branch,
    pub title: &'a str,
    pub body: &'a Path,
    pub labels: &'a [String],
}

impl Gh {
    pub fn find(env: &Env, checkout: &Path) -> Result<Self> {
        let absent = || {
            Code::NoProgram
                .because("GitHub's `gh` is not installed")
                .hint("install it, then run `gh auth login`")
        };
        Ok(Self {
            program: env.which("gh", checkout).ok_or_else(absent)?,
            checkout: checkout.to_owned(),
        })
    }

    fn run(&self, verb: [&str; 2], args: &[String]) -> Result<String> {
        let mut command = child::command(&self.program);
        command
            .current_dir(&self.checkout)
            .args(verb)
            .args(args)
            .env_remove("GH_FORCE_TTY")
            .env_remove("CLICOLOR_FORCE");
        command.envs([
            ("GH_PROMPT_DISABLED", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("NO_COLOR", "1"),
        ]);
        let answer =
            child::ask(command, PATIENCE).map_err(|why| failure(verb, &why.to_string()))?;
        let said = String::from_utf8_lossy(&answer.output).trim().to_owned();
        match answer.exit {
            Some(0) => Ok(said),
            Some(SIGNED_OUT) => {
                Err(Code::Remote.because("`gh` is not signed in").hint("gh auth login"))
            }
            _ => Err(failure(verb, &said)),
        }
    }

    /// The address of the open pull request from one branch of this repository to another.
    pub fn open_pull_request(&self, head: &Branch, base: &Branch) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            url: String,
            is_cross_repository: bool,
        }
        let args = [
            format!("--head={head}"),
            format!("--base={base}"),
            "--state=open".into(),
            "--json=url,isCrossRepository".into(),
        ];
        let said = self.run(["pr", "list"], &args)?;
        let listed: Option<Vec<Listed>> = said.find('[').and_then(|start| {
            serde_json::Deserializer::from_str(&said[start..]).into_iter().next()?.ok()
        });
        let listed = listed.ok_or_else(|| failure(["pr", "list"], "it printed no list"))?;
        Ok(listed.into_iter().find(|it| !it.is_cross_repository).map(|it| it.url))
    }

    /// It fails if the label is there already, so whoever needs the label finds out from using it.
    pub fn ensure_label(&self, name: &str) {
        let _ = self.run(["label", "create"], &["--".to_owned(), name.to_owned()]);
    }

    /// Returns its address.
    pub fn create(
        &self,
        PullRequest { head, base, title, body, labels }: &PullRequest,
    ) -> Result<String> {
        let mut args = vec![
            format!("--head={head}"),
            format!("--base={base}"),
            format!("--title={title}"),
            format!("--body-file={}", body.display()),
        ];
        args.extend(labels.iter().map(|label| format!("--label={label}")));
        let said = self.run(["pr", "create"], &args)?;
        said.lines()
            .rfind(|line| line.starts_with("http"))
            .map(str::to_owned)
            .ok_or_else(|| failure(["pr", "create"], "it printed no address"))
    }

    pub fn comment(&self, url: &str, body: &Path) -> Result<()> {
        self.run(
            ["pr", "comment"],
            &[format!("--body-file={}", body.display()), "--".to_owned(), url.to_owned()],
        )
        .map(drop)
    }
}

fn failure(verb: [&str; 2], why: &str) -> Error {
    Code::Remote
        .because(format!("`gh {}` failed: {why}", verb.join(" ")))
        .hint("mend that, then run the command again")
}
