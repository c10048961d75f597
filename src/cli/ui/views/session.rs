//! Shows one of an agent CLI's own sessions.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::events::{EngineName, JobId, SessionId, Slug, Text};
use crate::platform::clock::Timestamp;
use crate::projections::Task;
use crate::runtime::Context;
use crate::tools::lead::sessions::{Fill, Flag, Session, State, Witness};

#[derive(Serialize)]
pub struct SessionView {
    pub engine: EngineName,
    pub session: SessionId,
    pub state: State,
    state_from: Witness,
    waiting_for: Option<Text>,
    active_at: Timestamp,
    model: Option<Text>,
    context: Option<Fill>,
    cwd: Option<PathBuf>,
    title: Option<Text>,
    last_said: Option<Text>,
    started_by: Option<Text>,
    job: Option<JobId>,
    /// The tasks that the session is bound to, or at whose desk it runs.
    tasks: Vec<Slug>,
    lead: bool,
    /// Whether nothing ties the session to lanelog. This says where it came from, and not what it may do.
    unmanaged: bool,
    transcript: PathBuf,
}

pub fn fill_in_words(fill: &Fill) -> Line {
    let size = format!(
        "~{}",
        fill.pct.map_or_else(|| words::thousands(fill.tokens), |pct| pct.to_string())
    );
    match fill.flag {
        Some(flag) => {
            styled(if flag == Flag::Rotate { BAD } else { NOTE }, format!("{size} {flag}"))
        }
        None => plain(size),
    }
}

impl SessionView {
    pub fn new(ctx: &Context, session: Session, job: Option<JobId>) -> Self {
        let Session { transcript, gist, state, witness, waiting_for, fill } = session;
        let line = |text: Option<String>| text.map(|text| Text::line(&text, 200));
        let is_tied = |task: &&Task| {
            let is_at_desk = task
                .desk()
                .zip(gist.folder.as_ref())
                .is_some_and(|(desk, folder)| folder.starts_with(&desk.worktree));
            is_at_desk || task.baton.sessions.contains(&transcript.id)
        };
        let tasks: Vec<Slug> = ctx
            .state()
            .board
            .tasks
            .values()
            .filter(is_tied)
            .map(|task| task.slug.clone())
            .collect();
        let lead = ctx.config.sessions.belongs_to_lead(&transcript.id);
        Self {
            unmanaged: tasks.is_empty() && job.is_none() && !lead,
            engine: transcript.engine,
            session: transcript.id,
            state,
            state_from: witness,
            waiting_for: line(waiting_for),
            active_at: transcript.written_at,
            model: line(gist.model),
            context: fill,
            cwd: gist.folder,
            title: line(gist.title),
            last_said: line(gist.last_said),
            started_by: line(gist.started_by),
            job,
            tasks,
            lead,
            transcript: transcript.path,
        }
    }

    pub fn lacks_window(&self) -> bool {
        self.context.as_ref().is_some_and(|fill| fill.window.is_none())
    }

    /// Says whose the session is, and what started it.
    fn provenance(&self) -> String {
        let mut parts = Vec::new();
        parts.extend(self.job.iter().map(|job| format!("job {job}")));
        parts.extend(self.tasks.iter().map(|task| format!("task {task}")));
        if self.lead {
            parts.push("the lead's".to_owned());
        }
        if self.unmanaged {
            parts.push("UNMANAGED".to_owned());
        }
        parts.extend(self.started_by.iter().map(|starter| format!("started by {starter}")));
        parts.join(", ")
    }

    fn standing(&self) -> Line {
        let style =
            if matches!(self.state, State::NeedsYou | State::WaitingOnUser) { NOTE } else { BUSY };
        styled(style, self.state)
            .plain(self.waiting_for.as_ref().map(|what| format!(" ({what})")).unwrap_or_default())
    }

    pub fn cells(&self) -> Vec<Line> {
        let text = |text: &Option<Text>| plain(text.as_ref().map_or("", Text::as_str));
        let folder =
            plain(self.cwd.as_ref().map(|it| it.display().to_string()).unwrap_or_default());
        let fill = self.context.as_ref().map(fill_in_words).unwrap_or_default();
        vec![
            plain(&self.engine),
            plain(&self.session),
            self.standing(),
            plain(words::ago(self.active_at)),
            fill,
            folder,
            text(&self.title),
            plain(self.provenance()),
        ]
    }

    pub fn page(&self) -> Page {
        let mut page = Page::from(
            styled(BOLD, format!("{} {}", self.engine, self.session))
                .plain("  ")
                .then(self.standing()),
        );
        let model = self.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
        let fill = self
            .context
            .as_ref()
            .map(|fill| plain(", context ").then(fill_in_words(fill)))
            .unwrap_or_default();
        page.field("seen", plain(words::ago(self.active_at)).plain(model).then(fill));
        if let Some(folder) = &self.cwd {
            page.field("folder", plain(folder.display()));
        }
        if let Some(title) = &self.title {
            page.field("title", plain(title));
        }
        if let Some(said) = &self.last_said {
            page.field("said", plain(said));
        }
        page.field("whose", styled(DIM, self.provenance()));
        page.fitted()
    }
}
