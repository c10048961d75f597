//! A repository of its own on the real Gitea that `run` has started.

use std::net::TcpStream;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::server::{OnLine, Server, Style};
use crate::support::*;
use crate::team::patiently;

const HOST: &str = "127.0.0.1:3999";

#[derive(Clone)]
pub struct Gitea {
    name: String,
}

fn token_of(user: &str) -> String {
    let folder = std::env::var_os("GITEA_DIR").unwrap();
    read(Path::new(&folder).join(format!("{user}.token"))).trim().to_owned()
}

/// Returns Gitea's answer, or its complaint.
fn try_call(user: &str, method: &str, path: &str, body: &Value) -> Result<Value, String> {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).build().into();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{HOST}/api/v1/{path}"))
        .header("Authorization", format!("token {}", token_of(user)))
        .header("Content-Type", "application/json");
    let mut answer = agent.run(request.body(body.to_string()).unwrap()).unwrap();
    let said = answer.body_mut().read_to_string().unwrap();
    if !answer.status().is_success() {
        return Err(format!("{method} {path}: {} {said}", answer.status()));
    }
    Ok(serde_json::from_str(&said).unwrap_or_default())
}

impl Gitea {
    /// Makes the repository, and gives the user's token to git's credential helper.
    pub fn for_user_of(world: &World) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        eventually("Gitea", || TcpStream::connect(HOST).is_ok());
        let gitea = Self { name: format!("shop{}", COUNT.fetch_add(1, Ordering::Relaxed)) };
        try_call("lead", "POST", "user/repos", &json!({"name": gitea.name})).unwrap();
        gitea.call("lead", "PUT", "collaborators/dev", json!({"permission": "write"}));
        write(
            &world.root.join(".git-credentials"),
            &format!("http://dev:{}@{HOST}\n", token_of("dev")),
        );
        // The teammate's login, which is in its address, must not be stored for the user.
        world.git(&format!("config --global credential.http://{HOST}.username dev"));
        world.git("config credential.helper store");
        gitea
    }

    /// Hands the repository to an organisation of `lead`'s, in which `dev` may push and `stranger` only reads.
    /// Returns its new git address.
    pub fn move_to_organisation(&self) -> String {
        let call = |method, path: &str, body| try_call("lead", method, path, &body).unwrap();
        call("POST", "orgs", json!({"username": "acme"}));
        for (member, right) in [("dev", "write"), ("stranger", "read")] {
            let units = json!({"repo.code": right, "repo.pulls": right, "repo.issues": right});
            let team =
                json!({"name": right, "includes_all_repositories": true, "units_map": units});
            let id = call("POST", "orgs/acme/teams", team)["id"].take();
            call("PUT", &format!("teams/{id}/members/{member}"), Value::Null);
        }
        self.call("lead", "POST", "transfer", json!({"new_owner": "acme"}));
        self.remote().replace("/lead/", "/acme/")
    }

    pub fn comment_in_organisation(&self, author: &str, text: &str) {
        let path = format!("repos/acme/{}/issues/1/comments", self.name);
        try_call(author, "POST", &path, &json!({"body": text})).unwrap();
    }

    /// Gitea takes a moment to see the first push, and has no pull requests until then.
    pub fn wait_for_first_push(&self) {
        let path = format!("repos/lead/{}/pulls", self.name);
        eventually("the first push", || try_call("dev", "GET", &path, &Value::Null).is_ok());
    }

    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        try_call(user, method, &format!("repos/lead/{}/{path}", self.name), &body).unwrap()
    }

    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.call("lead", "GET", path, Value::Null)).unwrap()
    }
}

impl Server for Gitea {
    fn remote(&self) -> String {
        format!("http://{HOST}/lead/{}.git", self.name)
    }

    fn leads_remote(&self) -> String {
        format!("http://lead:{}@{HOST}/lead/{}.git", token_of("lead"), self.name)
    }

    fn fork(&self) -> String {
        text(&self.call("dev", "POST", "forks", json!({}))["clone_url"]).to_owned()
    }

    fn token(&self) -> (&'static str, String) {
        ("GITEA_TOKEN", token_of("dev"))
    }

    fn protect(&self, approvals: u32) {
        let rule = json!({
            "rule_name": "main",
            "enable_push": true,
            "enable_push_whitelist": true,
            "push_whitelist_usernames": ["lead"],
            "enable_status_check": true,
            "status_check_contexts": ["test"],
            "required_approvals": approvals,
        });
        self.call("lead", "POST", "branch_protections", rule);
    }

    fn report(&self, commit: &str, outcome: Result<(), &str>) {
        let state = if outcome.is_ok() { "success" } else { "failure" };
        let status = json!({"context": "test", "state": state, "description": outcome.err()});
        self.call("lead", "POST", &format!("statuses/{commit}"), status);
    }

    fn comment(&self, pull: u64, author: &str, text: &str) {
        self.call(author, "POST", &format!("issues/{pull}/comments"), json!({"body": text}));
    }

    fn review(&self, pull: u64, author: &str, text: &str, comments: &[OnLine]) {
        let comment =
            |it: &OnLine| json!({"path": it.path, "new_position": it.line, "body": it.text});
        let comments: Vec<Value> = comments.iter().map(comment).collect();
        let review = json!({"event": "COMMENT", "body": text, "comments": comments});
        self.call(author, "POST", &format!("pulls/{pull}/reviews"), review);
    }

    fn approve(&self, pull: u64) {
        let review = json!({"event": "APPROVED", "body": "Thanks!"});
        self.call("lead", "POST", &format!("pulls/{pull}/reviews"), review);
    }

    fn merge(&self, pull: u64, style: Style) {
        let path = format!("repos/lead/{}/pulls/{pull}/merge", self.name);
        let body =
            json!({"Do": format!("{style:?}").to_lowercase(), "delete_branch_after_merge": true});
        // Gitea refuses until it has looked for conflicts.
        patiently("the merge", || try_call("lead", "POST", &path, &body).is_ok());
    }

    fn close(&self, pull: u64) {
        self.call("lead", "PATCH", &format!("pulls/{pull}"), json!({"state": "closed"}));
    }

    fn comments_of_dev(&self, pull: u64) -> Vec<(Option<u32>, String)> {
        let mut all = self.list(&format!("issues/{pull}/comments"));
        for review in self.list(&format!("pulls/{pull}/reviews")) {
            all.extend(self.list(&format!("pulls/{pull}/reviews/{}/comments", review["id"])));
        }
        all.retain(|it| it["user"]["login"] == "dev");
        all.sort_by_key(|it| it["id"].as_u64());
        let line = |it: &Value| serde_json::from_value(it["position"].clone()).unwrap();
        all.iter().map(|it| (line(it), text(&it["body"]).to_owned())).collect()
    }

    fn add_ticket(&self, author: &str, title: &str, body: &str, is_open: bool) -> u64 {
        let ticket = json!({"title": title, "body": body, "closed": !is_open});
        let number = self.call(author, "POST", "issues", ticket)["number"].as_u64().unwrap();
        let label = self.list("labels").into_iter().find(|label| label["name"] == "ready");
        let new =
            || self.call("lead", "POST", "labels", json!({"name": "ready", "color": "#00aa00"}));
        let labels = json!({"labels": [label.unwrap_or_else(new)["id"]]});
        self.call("lead", "POST", &format!("issues/{number}/labels"), labels);
        number
    }
}
