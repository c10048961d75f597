//! Pull requests.

use std::path::Path;

use serde::Deserialize;

use super::{Gh, failure};
use crate::error::Result;
use crate::platform::git::Branch;

pub struct PullRequest<'a> {
    pub head: &'a Branch,
    pub base: &'a Branch,
    pub title: &'a str,
    /// The file that holds the description.
    pub body: &'a Path,
    pub labels: &'a [String],
}

impl Gh {
    /// Finds the open pull request from one branch of this repository to another, and returns its URL.
    pub fn find_pull_request(&self, head: &Branch, base: &Branch) -> Result<Option<String>> {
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
        let listed: Vec<Listed> = self.json("pr list", &args)?;
        Ok(listed.into_iter().find(|pull| !pull.is_cross_repository).map(|pull| pull.url))
    }

    /// Opens a pull request, and returns its URL.
    pub fn create(&self, request: &PullRequest) -> Result<String> {
        let PullRequest { head, base, title, body, labels } = request;
        let mut args = vec![
            format!("--head={head}"),
            format!("--base={base}"),
            format!("--title={title}"),
            format!("--body-file={}", body.display()),
        ];
        args.extend(labels.iter().map(|label| format!("--label={label}")));
        let said = self.run("pr create", &args)?;
        said.lines()
            .rfind(|line| line.starts_with("http"))
            .map(str::to_owned)
            .ok_or_else(|| failure("pr create", "it printed no address"))
    }

    pub fn comment(&self, url: &str, body: &Path) -> Result<()> {
        self.run(
            "pr comment",
            &[format!("--body-file={}", body.display()), "--".to_owned(), url.to_owned()],
        )
        .map(drop)
    }
}
