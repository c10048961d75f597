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
    pub fn issues(&self, state: &str, limit: usize) -> Result<Vec<Issue>> {
        self.json(
            "issue list",
            &[format!("--state={state}"), format!("--limit={limit}"), FIELDS.to_owned()],
        )
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.json("issue view", &[number.to_string(), FIELDS.to_owned()])
    }

    /// `OWNER/NAME`
    pub fn repo(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Viewed {
            name_with_owner: String,
        }
        let args: Vec<String> =
            self.repo.iter().cloned().chain(["--json=nameWithOwner".to_owned()]).collect();
        Ok(self.json::<Viewed>("repo view", &args)?.name_with_owner)
    }

    pub fn labels(&self) -> Result<Vec<String>> {
        self.each("labels?per_page=100", "name")
    }

    pub fn create_label(&self, name: &str) -> Result<()> {
        self.run("label create", &["--".to_owned(), name.to_owned()]).map(drop)
    }

    pub fn milestones(&self) -> Result<Vec<String>> {
        self.each("milestones?state=all&per_page=100", "title")
    }

    pub fn create_milestone(&self, title: &str) -> Result<()> {
        self.run(
            "api",
            &["repos/{owner}/{repo}/milestones".to_owned(), format!("--raw-field=title={title}")],
        )
        .map(drop)
    }

    fn each(&self, what: &str, field: &str) -> Result<Vec<String>> {
        let listed = self.run(
            "api",
            &[
                format!("repos/{{owner}}/{{repo}}/{what}"),
                "--paginate".to_owned(),
                format!("--jq=.[].{field}"),
            ],
        )?;
        Ok(listed.lines().map(str::to_owned).collect())
    }
}
