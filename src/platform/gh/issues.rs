//! Issues, labels and milestones. `gh` fetches every page itself.

use serde::Deserialize;

use super::Gh;
use crate::error::Result;

const FIELDS: &str = "--json=number,title,body,labels,url";

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub labels: Vec<Named>,
    pub url: String,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

impl Gh {
    /// Lists up to `limit` issues. `state` is `open`, `closed` or `all`.
    pub fn issues(&self, state: &str, limit: usize) -> Result<Vec<Issue>> {
        self.json(
            "issue list",
            &[format!("--state={state}"), format!("--limit={limit}"), FIELDS.to_owned()],
        )
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.json("issue view", &[number.to_string(), FIELDS.to_owned()])
    }

    /// Returns the repository's name on GitHub, as `OWNER/NAME`.
    pub fn repo(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Viewed {
            name_with_owner: String,
        }
        let mut args = Vec::from_iter(self.repo.clone());
        args.push("--json=nameWithOwner".to_owned());
        Ok(self.json::<Viewed>("repo view", &args)?.name_with_owner)
    }

    pub fn labels(&self) -> Result<Vec<String>> {
        self.list_field("labels?per_page=100", "name")
    }

    pub fn create_label(&self, name: &str) -> Result<()> {
        self.run("label create", &["--".to_owned(), name.to_owned()]).map(drop)
    }

    pub fn milestones(&self) -> Result<Vec<String>> {
        self.list_field("milestones?state=all&per_page=100", "title")
    }

    pub fn create_milestone(&self, title: &str) -> Result<()> {
        self.run(
            "api",
            &["repos/{owner}/{repo}/milestones".to_owned(), format!("--raw-field=title={title}")],
        )
        .map(drop)
    }

    /// Returns one field of every item that a REST endpoint of the repository lists.
    fn list_field(&self, endpoint: &str, field: &str) -> Result<Vec<String>> {
        let listed = self.run(
            "api",
            &[
                format!("repos/{{owner}}/{{repo}}/{endpoint}"),
                "--paginate".to_owned(),
                format!("--jq=.[].{field}"),
            ],
        )?;
        Ok(listed.lines().map(str::to_owned).collect())
    }
}
