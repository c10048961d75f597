//! GitLab's REST API.

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::model::{Kind, Model, Note, Pull, State, Ticket, USERS, may_push};
use crate::server::Style;

const URL: &str = "https://gitlab.example.com/lead/shop/-";

/// A user, and that user's project, have the same id.
fn id_of(user: &str) -> usize {
    USERS.iter().position(|name| *name == user).unwrap()
}

/// Returns None for what does not exist.
pub fn answer(model: &mut Model, request: &Request) -> Option<Response> {
    let path: Vec<&str> = request.path.iter().map(String::as_str).collect();
    let ["api", "v4", "projects", project, ref rest @ ..] = path[..] else { return None };
    let owner = project.strip_suffix("/shop")?;
    let found = |body| Response::json(200, body);
    Some(match (request.method.as_str(), owner, rest) {
        ("GET", "dev", []) => {
            let parent = json!({"id": id_of("lead"), "path_with_namespace": "lead/shop"});
            found(json!({"id": id_of("dev"), "forked_from_project": parent}))
        }
        ("POST", _, ["merge_requests"])
            if owner == "lead" || request.body["target_project_id"] == id_of("lead") =>
        {
            let pull = model.open(owner, request.body["source_branch"].as_str()?)?;
            Response::json(201, shown(model, &pull))
        }
        ("GET", "lead", ["merge_requests"]) => {
            let mut pulls = model.pulls().to_vec();
            if let Some(branch) = request.query.get("source_branch") {
                pulls.retain(|pull| pull.state == State::Open && pull.branch == *branch);
            }
            pulls.sort_by_key(|pull| std::cmp::Reverse(pull.changed_at));
            request.page(pulls.iter().map(|pull| shown(model, pull)))
        }
        (_, "lead", ["merge_requests", number, rest @ ..]) => {
            let pull = model.pull(number.parse().ok()?)?.clone();
            on_pull(model, request, &pull, rest)?
        }
        ("GET", "lead", ["members", "all", id])
            if may_push(USERS.get(id.parse::<usize>().ok()?)?) =>
        {
            found(json!({"access_level": 30}))
        }
        ("GET", _, ["repository", "commits", commit, "statuses"]) => {
            request.page(model.runs.iter().filter(|run| run.commit == *commit).map(|run| {
                let status = if run.log.is_some() { "failed" } else { "success" };
                json!({"id": run.id, "name": "test", "status": status, "allow_failure": false})
            }))
        }
        ("GET", _, ["jobs", id, "trace"]) => Response::text(
            200,
            model.runs.iter().find(|run| run.id.to_string() == *id)?.log.clone()?,
        ),
        ("GET", "lead", ["issues"]) => {
            request.page(model.tickets.iter().filter(|it| it.is_open).map(issue))
        }
        ("GET", "lead", ["issues", number]) => {
            found(issue(model.tickets.iter().find(|it| it.number.to_string() == *number)?))
        }
        _ => return None,
    })
}

fn on_pull(model: &mut Model, request: &Request, pull: &Pull, rest: &[&str]) -> Option<Response> {
    let text = request.body["body"].as_str();
    Some(match (request.method.as_str(), rest) {
        ("GET", []) => Response::json(200, shown(model, pull)),
        ("GET", ["discussions"]) => {
            let firsts = pull.notes.iter().filter(|note| note.id == note.thread);
            request.page(firsts.map(|first| {
                let notes = pull.notes.iter().filter(|note| note.thread == first.id).map(written);
                json!({"id": first.id.to_string(), "notes": notes.collect::<Value>()})
            }))
        }
        ("POST", ["notes"]) => {
            Response::json(201, written(model.add_note(pull.number, "dev", text?, Kind::General)))
        }
        ("POST", ["discussions", thread, "notes"]) => {
            Response::json(201, written(&model.reply(pull.number, thread.parse().ok()?, text?)?))
        }
        ("PUT", ["merge"]) if request.body["sha"] != pull.head => {
            Response::refusal(409, "SHA does not match HEAD of source branch")
        }
        ("PUT", ["merge"]) if !model.is_allowed(pull) => {
            Response::refusal(405, "405 Method Not Allowed")
        }
        ("PUT", ["merge"]) => {
            model.merge(pull.number, Style::Merge);
            let merged = model.pull(pull.number)?.clone();
            Response::json(200, shown(model, &merged))
        }
        _ => return None,
    })
}

fn shown(model: &Model, pull: &Pull) -> Value {
    let (state, merged_as) = match &pull.state {
        State::Open => ("opened", None),
        State::Closed => ("closed", None),
        State::Merged(commit) => ("merged", Some(commit)),
    };
    json!({
        "iid": pull.number,
        "web_url": format!("{URL}/merge_requests/{}", pull.number),
        "state": state,
        "sha": pull.head,
        "merge_commit_sha": merged_as,
        "squash_commit_sha": null,
        "detailed_merge_status": if model.is_allowed(pull) { "mergeable" } else { "not_approved" },
        "author": {"id": id_of("dev"), "username": "dev"},
        "source_project_id": id_of(&pull.owner),
        "target_project_id": id_of("lead"),
        "updated_at": pull.changed_at.to_string(),
    })
}

fn written(note: &Note) -> Value {
    let author = json!({"id": id_of(&note.author), "username": note.author});
    let is_system = note.kind == Kind::Approval;
    let mut written =
        json!({"id": note.id, "author": author, "body": note.text, "system": is_system});
    if let Kind::Line { commit, path, line } = &note.kind {
        written["position"] = json!({"head_sha": commit, "old_path": path, "new_path": path, "old_line": null, "new_line": line});
    }
    written
}

fn issue(Ticket { number, author, title, body, is_open }: &Ticket) -> Value {
    json!({
        "iid": number, "title": title, "description": body, "labels": ["ready"], "web_url": format!("{URL}/issues/{number}"),
        "author": {"id": id_of(author), "username": author},
        "state": if *is_open { "opened" } else { "closed" },
    })
}
