//! Reads a plan, and decides what it is called.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::find::{latest_from_file, latest_named};
use super::status::PlanMembers;
use super::{follow_ups, repos};
use crate::effects::desk::place::DeskContext;
use crate::engines::ModelOptions;
use crate::error::{Code, Result};
use crate::events::{EngineName, Scope, Slug, Text};
use crate::limits;
use crate::platform::git::Located;
use crate::platform::{files, paths};
use crate::policy::plan::{self, OtherRepo, Plan, Surroundings};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

/// Where a plan is written down.
pub enum Source {
    /// This is the path as the user typed it.
    File(PathBuf),
    /// The tickets with this label have been written out as a plan file.
    Tickets { label: String, yaml: String },
}

/// A plan that has no mistakes.
pub struct Read {
    pub plan: Plan,
    pub slug: Slug,
    /// The latest run of this plan.
    pub earlier: Option<Task>,
}

/// Reads and checks a plan of the current repository.
pub fn read(ctx: &Context, source: &Source) -> Result<Read> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    let desk_context = DeskContext::survey(ctx, &project, None, &Scope::default())?;
    Reader::new(ctx, &located, &desk_context, source, None)?.read(source)
}

/// What is known of a plan before its text is read.
pub(super) struct Reader<'a> {
    ctx: &'a Context,
    desk_context: &'a DeskContext<'a>,
    /// The paths in the plan start here.
    folder: PathBuf,
    /// The file's path as the ledger records it, which is relative if the file is in the checkout.
    pub file: PathBuf,
    pub slug: Slug,
    earlier: Option<Task>,
    earlier_plan: Plan,
    /// The engine of each task that names none.
    pub engine: Option<EngineName>,
}

impl<'a> Reader<'a> {
    /// `name` is the user's `--name`.
    pub fn new(
        ctx: &'a Context,
        located: &Located,
        desk_context: &'a DeskContext<'a>,
        source: &Source,
        name: Option<&str>,
    ) -> Result<Self> {
        let project = desk_context.project;
        let (folder, file, usual_name) = match source {
            Source::Tickets { label, .. } => {
                (located.root.clone(), PathBuf::new(), plan::slug(label))
            }
            Source::File(typed) => {
                let path = ctx.caller.cwd.join(typed);
                let real = paths::real_so_far(&path);
                let file = real.strip_prefix(located.top()).unwrap_or(&real).to_string_lossy();
                let file = PathBuf::from(&*file);
                // A file keeps the name that it was last run under.
                let usual_name = match latest_from_file(ctx, project, Some(&file))? {
                    Some(earlier) => earlier.slug,
                    None => plan::slug(&typed.file_stem().unwrap_or_default().to_string_lossy()),
                };
                (files::parent(&path).to_owned(), file, usual_name)
            }
        };
        let slug = name.map_or(usual_name, plan::slug);
        let earlier = latest_named(ctx, project, &slug)?;
        let mut earlier_plan = Plan::default();
        if let Some((task, run)) = earlier.as_ref().and_then(|task| Some((task, task.plan()?))) {
            let frozen = &run.frozen;
            let is_another = match &frozen.tickets {
                Some(label) => !source.has_label(label),
                None => frozen.file != file && located.top().join(&frozen.file).exists(),
            };
            if is_another && name.is_none() {
                return Err(Code::NameTaken
                    .because(format!("{slug} is the plan from {}", frozen.source()))
                    .hint("give this one another name, with --name"));
            }
            earlier_plan = PlanMembers::load(ctx, task)?.plan;
        }
        let engine = earlier.as_ref().and_then(|task| task.options.as_ref()?.engine.clone());
        Ok(Self { ctx, desk_context, folder, file, slug, earlier, earlier_plan, engine })
    }

    pub fn read(&self, source: &Source) -> Result<Read> {
        let (name, bytes) = match source {
            Source::Tickets { yaml, .. } => ("tickets".into(), yaml.clone().into_bytes()),
            Source::File(typed) => {
                let bytes = read_file(&self.ctx.caller.cwd.join(typed), limits::CONFIG_BYTES);
                let hint = "`lanelog plan run --help` shows a plan file";
                let bytes =
                    bytes.map_err(|why| Code::BadPlan.because(why.to_string()).hint(hint))?;
                (typed.to_string_lossy(), bytes)
            }
        };
        let mut plan = self.with_surroundings(|around| plan::load(&name, &bytes, around))?;
        if let Some(earlier) = &self.earlier {
            follow_ups::carry_over(self.ctx, earlier, &self.earlier_plan, &mut plan)?;
        }
        Ok(Read { plan, slug: self.slug.clone(), earlier: self.earlier.clone() })
    }

    pub fn with_surroundings<T>(&self, use_them: impl FnOnce(&Surroundings) -> T) -> T {
        let Self { ctx, desk_context, .. } = self;
        let full_path =
            |typed: &str| self.folder.join(ctx.caller.env.expand_tilde(Path::new(typed)));
        let project_id = project::known(ctx, &desk_context.project.repo);
        let members = self.earlier.as_ref().and_then(Task::plan).map(|run| &run.members);
        use_them(&Surroundings {
            policy: &desk_context.policy,
            engines: &ctx.config.known_engines(),
            usual_engine: self.engine.as_ref(),
            engine_of: &|model| {
                ModelOptions { model: Some(model.to_owned()), ..ModelOptions::default() }.engine()
            },
            read_brief: &|typed| read_file(&full_path(typed), limits::BRIEF_BYTES),
            find_repo: &|typed| self.other_repo(&full_path(typed)),
            earlier: &self.earlier_plan,
            is_taken: &|name| {
                let board = &ctx.state().board;
                *name == self.slug
                    || members.is_some_and(|members| members.contains_key(name))
                    || project_id.as_ref().is_some_and(|id| board.task_named(id, name).is_some())
                    || desk_context
                        .check_free(ctx, name)
                        .is_err_and(|it| it.code == Code::NameTaken)
            },
        })
    }

    fn other_repo(&self, folder: &Path) -> Result<Option<OtherRepo>> {
        let (_, project) = repos::open(self.ctx, folder)?;
        if project.repo.git_dir == self.desk_context.project.repo.git_dir {
            return Ok(None);
        }
        let policy = DeskContext::survey(self.ctx, &project, None, &Scope::default())?.policy;
        Ok(Some(OtherRepo { root: project.root, policy: Rc::new(policy) }))
    }
}

impl Source {
    fn has_label(&self, label: &Text) -> bool {
        self.label().is_some_and(|own| own.as_str().to_lowercase() == label.as_str().to_lowercase())
    }

    pub fn label(&self) -> Option<Text> {
        if let Self::Tickets { label, .. } = self { Some(Text::new(label)) } else { None }
    }
}

/// Reads a regular file. A pipe or a device is refused, since it could keep the reader waiting for ever.
pub(super) fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let read = || {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        files::read_capped(File::open(path)?, limit)
    };
    read().map_err(|why| io::Error::other(format!("cannot read {}: {why}", path.display())))
}
