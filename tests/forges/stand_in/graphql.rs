//! The queries that `gh` makes of GitHub's GraphQL API, known by their names.

use serde_json::{Value, json};

use super::model::{Kind, Model, Pull, State, Ticket};

const URL: &str = "https://github.example.com/lead/shop";

pub fn answer(model: &mut Model, request: &Value) -> Value {
    let query = request["query"].as_str().unwrap_or_default();
    let mut words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    let name = words.find(|word| ["query", "mutation"].contains(word)).and_then(|_| words.next());
    let name = name.unwrap_or_default();
    match data(model, name, &request["variables"]) {
        Some(data) => json!({"data": data}),
        None => {
            json!({"errors": [{"message": format!("{name} found nothing for {}", request["variables"])}]})
        }
    }
}

fn data(model: &mut Model, name: &str, variables: &Value) -> Option<Value> {
    let input = &variables["input"];
    let in_repository = |field: &str, value: Value| json!({"repository": {field: value}});
    Some(match name {
        "RepositoryInfo" if variables["owner"] == "lead" => json!({"repository": {
            "id": "shop", "name": "shop", "owner": {"login": "lead"}, "nameWithOwner": "lead/shop", "url": URL,
            "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE",
        }}),
        "PullRequestList" | "PullRequestForBranch" => {
            let branch = variables["headBranch"].as_str().or(variables["headRefName"].as_str())?;
            let open =
                model.pulls().iter().filter(|it| it.state == State::Open && it.branch == branch);
            in_repository("pullRequests", json!({"nodes": open.map(pull).collect::<Value>()}))
        }
        "PullRequestByNumber" => {
            in_repository("pullRequest", pull(model.pull(variables["pr_number"].as_u64()?)?))
        }
        "PullRequestCreate" => {
            let head = input["headRefName"].as_str()?;
            let (owner, branch) = head.split_once(':').unwrap_or(("lead", head));
            json!({"createPullRequest": {"pullRequest": pull(&model.open(owner, branch)?)}})
        }
        "RepositoryLabelList" => {
            let labels = model.labels.iter().map(|name| json!({"id": name, "name": name}));
            in_repository("labels", json!({"nodes": labels.collect::<Value>()}))
        }
        "PullRequestCreateMetadata" => json!({"updatePullRequest": {"clientMutationId": null}}),
        "CommentCreate" => {
            let number = input["subjectId"].as_str()?.parse().ok()?;
            model.add_note(number, "dev", input["body"].as_str()?, Kind::General);
            json!({"addComment": {"commentEdge": {"node": {"url": URL}}}})
        }
        "IssueList" => {
            let open: Value = model.tickets.iter().filter(|it| it.is_open).map(issue).collect();
            json!({"repository": {"hasIssuesEnabled": true, "issues": {"nodes": open}}})
        }
        "IssueByNumber" => {
            let number = variables["number"].as_u64()?;
            let ticket = model.tickets.iter().find(|it| it.number == number).map(issue);
            let found = ticket.or_else(|| model.pull(number).map(pull))?;
            json!({"repository": {"hasIssuesEnabled": true, "issue": found}})
        }
        // `gh` asks which fields an Enterprise server has.
        name if name.ends_with("_fields") || name.ends_with("_fields2") => json!({}),
        _ => return None,
    })
}

fn pull(pull: &Pull) -> Value {
    json!({
        "id": pull.number.to_string(), "number": pull.number, "url": format!("{URL}/pull/{}", pull.number),
        "state": "OPEN", "baseRefName": "main", "headRefName": pull.branch,
        "isCrossRepository": pull.owner != "lead", "headRepositoryOwner": {"login": pull.owner},
    })
}

fn issue(Ticket { number, author, title, body, is_open }: &Ticket) -> Value {
    json!({
        "number": number, "title": title, "body": body, "url": format!("{URL}/issues/{number}"),
        "state": if *is_open { "OPEN" } else { "CLOSED" }, "labels": {"nodes": [{"name": "ready"}]},
        "author": {"id": author, "login": author},
    })
}
