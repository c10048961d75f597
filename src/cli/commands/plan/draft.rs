//! The `plan draft` command.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::open_for_work;
use crate::cli::ui::input::{BriefArgs, EngineArgs};
use crate::cli::ui::output::{Output, Report};
use crate::cli::ui::page::{DIM, Page, plain, styled};
use crate::cli::ui::views::PlanView;
use crate::error::{Code, Exit, Result};
use crate::events::{JobId, Kind};
use crate::runtime::Caller;
use crate::workflows::plan::{self, Draft, Drafted, Source};

/// Have a model draft a plan for a goal, or revise the one in the file; nothing is run
///
/// A read-only job proposes the tasks, and may ask you questions. lanelog checks the draft, and sends its
/// mistakes back twice at most. If the file holds a plan already, your words are feedback on it.
#[derive(clap::Args)]
#[command(mut_arg("text", |it| it.value_name("GOAL").help("The goal, or what to change; `-` reads stdin")))]
#[command(after_help = "Examples:
  lanelog plan draft \"Add gift cards\" --out plan.yaml
  lanelog plan draft \"Leave the admin page for later\" --out plan.yaml")]
pub struct Args {
    #[command(flatten)]
    goal: BriefArgs,
    /// The plan file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Serialize)]
struct DraftView {
    #[serde(flatten)]
    plan: PlanView,
    /// The job that drafted the plan, followed by those that corrected it.
    jobs: Vec<JobId>,
    /// Where the file that was replaced is kept.
    replaced: Option<PathBuf>,
    #[serde(skip)]
    out: PathBuf,
}

impl Report for DraftView {
    fn page(&self) -> Page {
        let out = self.out.display();
        let mut page = Page::from(plain(format!("Wrote {out}. Read it, and edit it as you like.")));
        if let Some(copy) = &self.replaced {
            page.line(styled(DIM, format!("The version before it is kept as {}", copy.display())));
        }
        page.gap();
        page.append(self.plan.page());
        page
    }
}

pub fn draft(args: &Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    let asked = args.goal.read(&caller.cwd)?.ok_or_else(|| {
        let hint = "lanelog plan draft \"Add gift cards\" --out plan.yaml";
        Code::BadBrief.because("a goal is needed").hint(hint)
    })?;
    let model_options = args.engine.model_options();
    let route = args.engine.route_request(Kind::Plan, &model_options)?;
    let (mut ctx, spinner) = open_for_work(caller)?;
    let draft = Draft { asked, out: args.out.clone(), route, model_options };
    let Drafted { jobs, replaced } = plan::draft(&mut ctx, &draft)?;
    drop(spinner);
    let source = Source::File(args.out.clone());
    let plan = PlanView::forecast_of(&ctx, &source, plan::read(&ctx, &source)?);
    out.report(&DraftView { plan, jobs, replaced, out: args.out.clone() }, Exit::Ok)
}
