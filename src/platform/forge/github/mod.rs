//! GitHub and GitHub Enterprise, through `gh`. It chooses the repository as it does for the user.

mod answers;

use std::rc::Rc;

use serde_json::{Value, json};

use super::address::Address;
use super::api::{Api, Request, Setback, encoded};
use super::{
    Author, Change, Check, Forge, Merge, NewPullRequest, PullRequest, Remark, Site, Ticket,
    number_in, program,
};
use crate::error::{Code, Result};
use crate::platform::gh::Gh;
use crate::platform::git::{Branch, Oid, Remote};

const TICKET_FIELDS: &str = "--json=number,title,body,labels,url,state,author";

pub(super) struct GitHub {
    gh: Rc<Gh>,
    api: Api,
    remote: Remote,
    /// Every remote that has an address.
    addresses: Vec<(Remote, Address)>,
}

/// The user pushes to a fork.
struct Fork<'a> {
    owner: &'a str,
    /// The remote of the repository that pull requests go to.
    base: &'a Remote,
}

impl GitHub {
    pub fn new(site: &Site) -> Result<Self> {
        let gh = Rc::new(site.gh()?);
        let sender = gh.clone();
        let send = move |request: &Request| program::send(sender.command_on_host()?, "gh", request);
        let mut addresses = Vec::new();
        for remote in site.repo.remotes()? {
            addresses.extend(site.address_of(&remote)?.map(|address| (remote, address)));
        }
        let api = Api::new("GitHub", "gh auth login", Box::new(send));
        Ok(Self { gh, api, remote: site.remote.clone(), addresses })
    }

    fn path(&self, rest: &str) -> Result<String> {
        Ok(format!("repos/{}{rest}", self.gh.repo()?))
    }

    fn fork(&self) -> Result<Option<Fork<'_>>> {
        let own = self.addresses.iter().find(|(remote, _)| *remote == self.remote);
        let Some((_, own)) = own.filter(|_| self.addresses.len() > 1) else { return Ok(None) };
        let name = self.gh.repo()?;
        let is_base = |address: &Address| address.path.eq_ignore_ascii_case(&name);
        let base = self.addresses.iter().find(|(_, address)| is_base(address));
        Ok(base.filter(|_| !is_base(own)).map(|(base, _)| Fork { owner: own.owner(), base }))
    }

    fn merge_method(&self, squash: bool) -> Result<&'static str> {
        let allowed: answers::Repository = self.api.get(&self.path("")?)?;
        let may_squash = allowed.allow_squash_merge != Some(false);
        Ok(if squash && may_squash {
            "squash"
        } else if allowed.allow_merge_commit != Some(false) {
            "merge"
        } else if allowed.allow_rebase_merge != Some(false) {
            "rebase"
        } else {
            "squash"
        })
    }
}

impl Forge for GitHub {
    fn base_remote(&self) -> Result<Remote> {
        Ok(self.fork()?.map_or(&self.remote, |fork| fork.base).clone())
    }

    fn find_pull_request(&self, head: &Branch, base: &Branch) -> Result<Option<String>> {
        let fork = self.fork()?;
        let args = [
            format!("--head={head}"),
            format!("--base={base}"),
            "--state=open".into(),
            "--json=url,isCrossRepository,headRepositoryOwner".into(),
        ];
        let is_ours = |pull: &answers::Listed| match (&fork, &pull.head_repository_owner) {
            (Some(fork), Some(owner)) => owner.login.eq_ignore_ascii_case(fork.owner),
            (Some(_), None) => false,
            (None, _) => !pull.is_cross_repository,
        };
        let listed: Vec<answers::Listed> = self.gh.json("pr list", &args)?;
        Ok(listed.into_iter().find(is_ours).map(|pull| pull.url))
    }

    fn open_pull_request(&self, new: &NewPullRequest) -> Result<String> {
        let fork = self.fork()?;
        let owner = fork.as_ref().map(|fork| format!("{}:", fork.owner)).unwrap_or_default();
        let body = program::in_a_file(new.body)?;
        let mut args = vec![
            format!("--head={owner}{}", new.head),
            format!("--base={}", new.base),
            format!("--title={}", new.title),
            format!("--body-file={}", body.path().display()),
        ];
        for label in new.labels.iter().filter(|_| fork.is_none()) {
            // This fails if the label exists already. Any other trouble is reported by `pr create`.
            let _ = self.gh.create_label(label);
            args.push(format!("--label={label}"));
        }
        let said = self.gh.run("pr create", &args)?;
        let url = said.lines().rfind(|line| line.starts_with("http"));
        let url = url.ok_or_else(|| Code::Remote.because("`gh pr create` printed no address"))?;
        if fork.is_some() && !new.labels.is_empty() {
            // Whoever works in a fork often may not set labels, which must not cost them the pull request.
            let path = self.path(&format!("/issues/{}/labels", number_in(url)?))?;
            let _ = self.api.write("POST", &path, &json!({"labels": new.labels}));
        }
        Ok(url.to_owned())
    }

    fn latest_changes(&self) -> Result<Vec<Change>> {
        self.api.get(&self.path("/pulls?state=all&sort=updated&direction=desc&per_page=100")?)
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.api.get::<answers::Pull>(&self.path(&format!("/pulls/{number}"))?)?.into())
    }

    fn remarks(&self, number: u64) -> Result<Vec<Remark>> {
        let list = |rest: String| self.api.list::<answers::Written>(&self.path(&rest)?);
        let on_lines = list(format!("/pulls/{number}/comments"))?;
        let mut reviews = list(format!("/pulls/{number}/reviews"))?;
        reviews.retain(|review| matches!(review.state.as_str(), "COMMENTED" | "CHANGES_REQUESTED"));
        let general = list(format!("/issues/{number}/comments"))?;
        let mut remarks: Vec<Remark> = on_lines.into_iter().map(|it| it.on_lines()).collect();
        remarks.extend(reviews.into_iter().map(|it| it.general("review")));
        remarks.extend(general.into_iter().map(|it| it.general("comment")));
        Ok(remarks)
    }

    fn may_push(&self, author: &Author) -> Result<bool> {
        let repo = self.gh.repo()?;
        if repo.split('/').next().is_some_and(|owner| owner.eq_ignore_ascii_case(&author.name)) {
            return Ok(true);
        }
        let path = self.path(&format!("/collaborators/{}/permission", encoded(&author.name)))?;
        let rights: Option<answers::Rights> = self.api.get_if_allowed(&path)?;
        Ok(rights.is_some_and(|it| matches!(it.permission.as_str(), "admin" | "write")))
    }

    fn comment(&self, url: &str, thread: Option<&str>, body: &str) -> Result<()> {
        let Some(thread) = thread else {
            let file = program::in_a_file(body)?;
            let args = [format!("--body-file={}", file.path().display()), "--".into(), url.into()];
            return self.gh.run("pr comment", &args).map(drop);
        };
        let rest = format!("/pulls/{}/comments/{}/replies", number_in(url)?, encoded(thread));
        self.api.post::<Value>(&self.path(&rest)?, &json!({"body": body})).map(drop)
    }

    fn checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        let runs = self.path(&format!("/commits/{commit}/check-runs?filter=latest"))?;
        let runs = self.api.list_up_to(&runs, usize::MAX, |it: answers::Runs| it.check_runs)?;
        let statuses = self.path(&format!("/commits/{commit}/status"))?;
        let statuses =
            self.api.list_up_to(&statuses, usize::MAX, |it: answers::Statuses| it.statuses)?;
        Ok(runs.into_iter().map(Check::from).chain(statuses.into_iter().map(Check::from)).collect())
    }

    fn log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = &check.job else { return Ok(None) };
        self.api.text(&self.path(&format!("/actions/jobs/{job}/logs"))?)
    }

    fn merge(&self, number: u64, head: &Oid, squash: bool) -> Result<Merge> {
        // GitHub lets an administrator's request pass over the rules unasked, so its own verdict comes first.
        let pull: answers::Pull = self.api.get(&self.path(&format!("/pulls/{number}"))?)?;
        match pull.mergeable_state.as_str() {
            _ if pull.draft => return Ok(Merge::Refused("it is a draft".to_owned())),
            "clean" | "has_hooks" => {}
            "behind" => return Ok(Merge::Behind),
            "blocked" => return Ok(Merge::Refused("a required review or check is missing".into())),
            state => return Ok(Merge::Refused(format!("GitHub calls its state {state}"))),
        }
        let body = json!({"sha": head, "merge_method": self.merge_method(squash)?});
        let answer =
            self.api.write("PUT", &self.path(&format!("/pulls/{number}/merge"))?, &body)?;
        Ok(if answer.is_ok() { Merge::Done } else { Merge::Refused(answer.complaint()) })
    }

    fn tickets(&self, state: &str, limit: usize) -> Result<Vec<Ticket>> {
        let args = [format!("--state={state}"), format!("--limit={limit}"), TICKET_FIELDS.into()];
        let issues: Vec<answers::Issue> = self.gh.json("issue list", &args)?;
        Ok(issues.into_iter().map(Ticket::from).collect())
    }

    fn ticket(&self, number: u64) -> Result<Ticket> {
        let args = [number.to_string(), TICKET_FIELDS.to_owned()];
        Ok(self.gh.json::<answers::Issue>("issue view", &args)?.into())
    }

    fn setback(&self) -> Option<Setback> {
        self.api.setback().or(self.gh.is_signed_out().then_some(Setback::SignedOut))
    }
}
