//! `plan draft`: a read-only job proposes a plan, and lanelog checks it and writes it down. Nothing is run.

use std::path::{Path, PathBuf};

use super::load::{Reader, Source, read_file};
use crate::effects::desk::place::DeskContext;
use crate::engines::ModelOptions;
use crate::error::{Code, Error, Exit, IoContext, Result};
use crate::events::{Access, EndReason, EndState, EngineName, JobId, Kind, Scope, Slug, Text};
use crate::limits;
use crate::platform::git::{Checkout, Located, RepoPath};
use crate::platform::{files, paths};
use crate::policy::argv::quote;
use crate::policy::brief::Brief;
use crate::policy::dialogue;
use crate::policy::plan;
use crate::policy::plan::draft::{self, Current, Heading, Verdict};
use crate::policy::usage::RouteRequest;
use crate::projections::Held;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::jobs::follow;
use crate::workflows::jobs::resume::{self, Sequel};
use crate::workflows::jobs::run::{self, Run};

/// The options of `lanelog plan draft`.
pub struct Draft {
    /// The goal, or feedback on the plan that is in `out` already.
    pub asked: Brief,
    pub out: PathBuf,
    pub route: RouteRequest,
    pub model_options: ModelOptions,
}

pub struct Drafted {
    pub jobs: Vec<JobId>,
    /// Where the file that was replaced is kept.
    pub replaced: Option<PathBuf>,
}

pub fn draft(ctx: &mut Context, draft: &Draft) -> Result<Drafted> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &Scope::default())?;
    let path = ctx.caller.cwd.join(&draft.out);
    let checkout = located.checkout.as_ref().ok_or_else(|| {
        Code::NoRepository
            .because("a bare repository has no files to read")
            .hint("run it in a worktree")
    })?;
    let checker = Checker {
        draft,
        current: current_plan(&path, &draft.out)?,
        files: checkout.tracked()?,
        checkout,
        located: &located,
        desk_context: &desk_context,
    };
    let mut jobs = vec![checker.start_job(ctx)?];
    loop {
        let job = jobs[jobs.len() - 1].clone();
        let reply = wait_for_reply(ctx, &job, draft)?;
        let yaml = draft::find_plan(&reply);
        let mistakes = match &yaml {
            Some(yaml) => match checker.check(ctx, &job, yaml)? {
                Verdict::Sound { text, warnings } => {
                    let replaced = write(ctx, &path, &checker.current, &text)?;
                    warnings.into_iter().for_each(|warning| ctx.warn(warning));
                    return Ok(Drafted { jobs, replaced });
                }
                Verdict::Mistaken { mistakes } => mistakes,
            },
            None => match dialogue::summary(&reply).as_ref().and_then(dialogue::closing_question) {
                Some(question) => return Err(unanswered(&question, draft)),
                None => {
                    "\nthe reply holds no plan; end with one that starts with `tasks:`".to_owned()
                }
            },
        };
        if jobs.len() > limits::DRAFT_CORRECTIONS {
            return Err(Code::BadDraft
                .because(format!("after two corrections, the draft still has mistakes:{mistakes}"))
                .hint(format!("nothing was written; to read the draft: lanelog result {job}")));
        }
        let what = "the draft has mistakes, and goes back".to_owned();
        ctx.tell(Progress::Step { ok: false, what });
        let mut correction = draft::brief::correction(&yaml.unwrap_or_default(), &mistakes);
        correction.truncate(correction.floor_char_boundary(limits::BRIEF_BYTES));
        let brief = Brief::parse(correction.replace('\0', "").into_bytes())?;
        jobs.push(resume::carry_on(
            ctx,
            &job,
            &Sequel { brief: Some(brief), ..Sequel::default() },
        )?);
    }
}

/// Returns the plan that is to be revised. Before any usage is spent, it refuses a path that cannot take one.
fn current_plan(path: &Path, typed: &Path) -> Result<Current> {
    let name = typed.to_string_lossy();
    let refuse =
        |why: String| Code::Usage.because(why).hint("name another file, as in --out plan.yaml");
    if plan::is_checklist(path) {
        return Err(refuse(format!("a draft is YAML, and {name} would be read as Markdown")));
    }
    if !files::parent(path).is_dir() {
        return Err(refuse(format!("the folder for {name} does not exist")));
    }
    if path.symlink_metadata().is_err() {
        return Ok(Current::default());
    }
    let bytes = read_file(path, limits::CONFIG_BYTES).map_err(|why| refuse(why.to_string()))?;
    if bytes.trim_ascii().is_empty() {
        return Ok(Current::default());
    }
    Current::read(&name, &bytes).map_err(|error| {
        let error = error.context(format!("{name} is there already, and cannot be revised"));
        error.hint("correct it, or name another file")
    })
}

/// What each reply is checked against.
struct Checker<'a> {
    draft: &'a Draft,
    current: Current,
    files: Vec<RepoPath>,
    checkout: &'a Checkout,
    located: &'a Located,
    desk_context: &'a DeskContext<'a>,
}

impl Checker<'_> {
    fn reader<'a>(&'a self, ctx: &'a Context) -> Result<Reader<'a>> {
        let source = Source::File(self.draft.out.clone());
        Reader::new(ctx, self.located, self.desk_context, &source, None).map_err(|error| {
            if error.code == Code::NameTaken {
                error.hint("give --out another file name")
            } else {
                error
            }
        })
    }

    fn start_job(&self, ctx: &mut Context) -> Result<JobId> {
        let Draft { asked, route, model_options, .. } = self.draft;
        let name = Slug::from_sentence("draft").with(&self.reader(ctx)?.slug);
        let policy = &self.desk_context.policy;
        let brief = draft::brief::first(asked.as_str(), &self.current, policy, &self.files);
        let job = Run {
            brief: Brief::parse(brief.into_bytes())?,
            name: Some(format!("Draft a plan: {}", Text::headline(asked.as_str()))),
            on: None,
            ask: route.clone(),
            access: Access::Read,
            commit: false,
            model_options: model_options.clone(),
            batons: Default::default(),
        };
        run::draft(ctx, &job, &name).map_err(|error| match error.code {
            Code::NameTaken => error.hint(format!(
                "an earlier draft is still being made; `lanelog result {name}` prints it once it is done\n\
                 to start anew: lanelog stop {name}"
            )),
            _ => error,
        })
    }

    fn check(&self, ctx: &Context, job: &JobId, yaml: &str) -> Result<Verdict> {
        let route = RouteRequest::new(Kind::Code, None).within(&self.desk_context.project.settings);
        let mut usual_engines = route.order(&ctx.config);
        usual_engines.push(ctx.job(job)?.engine);
        usual_engines.extend(EngineName::AUTO.parse().ok());
        let file = quote(&self.draft.out.to_string_lossy());
        let heading = Heading { asked: self.draft.asked.as_str(), file: &file };
        Ok(self.reader(ctx)?.with_surroundings(|surroundings| {
            let project = draft::Project {
                surroundings,
                files: &self.files,
                is_ignored: &|path| self.checkout.is_ignored(path) == Ok(true),
                usual_engines: &usual_engines,
            };
            draft::check(yaml, &self.current, &project, &heading)
        }))
    }
}

/// Returns the job's final message, unless it has ended in some other way.
fn wait_for_reply(ctx: &mut Context, job: &JobId, draft: &Draft) -> Result<String> {
    let ended = follow::to_its_end(ctx, job)?.facts;
    if ended.state == EndState::Done {
        return Ok(files::tail(&ctx.home().job(job).output().last_message, limits::CONFIG_BYTES));
    }
    if ended.reason == Some(EndReason::Unanswered)
        && let Some(task) = ctx.job(job)?.queued.task
        && let Some(question) = ctx.task(&task)?.open_questions().find_map(Held::question)
    {
        return Err(unanswered(question, draft));
    }
    let code = match ended.state.exit() {
        _ if ended.reason == Some(EndReason::Budget) => Code::Budget,
        Exit::Limit => Code::NoRoom,
        Exit::Refused => Code::NoEngine,
        _ => Code::BadDraft,
    };
    let detail = ended.detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    Err(code
        .because(format!("the job ended as {}, and no plan was written{detail}", ended.state))
        .hint(format!("lanelog logs {job}")))
}

fn unanswered(question: &Text, draft: &Draft) -> Error {
    let out = quote(&draft.out.to_string_lossy());
    Code::Unanswered.because(format!("no plan was written, since the job asks: {question}")).hint(
        format!("add your answer to what you asked for: lanelog plan draft \"...\" --out {out}"),
    )
}

/// Writes the file, unless the user has edited it since the job read it. Returns where the old one is kept.
fn write(ctx: &Context, path: &Path, current: &Current, text: &str) -> Result<Option<PathBuf>> {
    let keep = |text: &str| Ok::<_, Error>(ctx.home().blob(ctx.home().store(text)?));
    let old = files::if_present(std::fs::read(path)).cannot("read", path)?.unwrap_or_default();
    let old = String::from_utf8_lossy(&old);
    if !old.trim().is_empty() && old != current.text {
        return Err(Code::NotOurs
            .because(format!(
                "{} has changed since the job began, so it is left as it is",
                path.display()
            ))
            .hint(format!("the draft is kept as {}", keep(text)?.display())));
    }
    let copy = if old.trim().is_empty() { None } else { Some(keep(&old)?) };
    files::write_shared(&paths::real_so_far(path), text.as_bytes())?;
    Ok(copy)
}
