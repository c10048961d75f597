//! A program of the user's that runs Codex in our place, named by `LANELOG_CODEX_RUN`.

use std::fs;
use std::path::Path;

use crate::engines::{Assignment, Ending, Launch, Observed, OutputFiles, argv};
use crate::error::{Exit, Result};
use crate::platform::files;
use crate::policy::config;

pub const VARIABLE: &str = "LANELOG_CODEX_RUN";

/// `usual` is how Codex itself would have been started.
pub fn launch(
    adapter: &Path,
    codex: Option<&Path>,
    job: &Assignment,
    config: &config::Codex,
    usual: Launch,
) -> Result<Launch> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (brief, worktree, out) =
        (text(job.prompt), text(job.worktree), text(files::parent(job.prompt)));
    let (tier, timeout) = (
        super::setup(job.kind, job.tuning, config).tier.unwrap_or_default(),
        usual.timeout_s.to_string(),
    );
    let mut args = vec![
        "--brief",
        &brief,
        "--cd",
        &worktree,
        "--tier",
        &tier,
        "--out",
        &out,
        "--timeout",
        &timeout,
    ];
    args.extend(usual.model.iter().flat_map(|model| ["--model", model]));
    args.extend(usual.effort.iter().flat_map(|effort| ["--effort", effort]));
    args.extend((job.access == crate::events::Access::Write).then_some("--write"));
    let strict = (!config.allow_credits)
        .then(|| ("LANELOG_CODEX_ADAPTER_STRICT_CREDITS".to_owned(), "1".to_owned()));
    let set = strict
        .into_iter()
        .chain(codex.map(|codex| ("LANELOG_CODEX_BIN".to_owned(), text(codex))))
        .collect();
    Ok(Launch { argv: argv(adapter, args)?, set, adapter: true, ..usual })
}

/// An adapter is judged by its exit code, and by the files that it owes.
pub fn judge(observed: &mut Observed, exit: Option<i32>, output: &OutputFiles) {
    let (result, kept) = (
        output.events.with_file_name("result.txt"),
        output.events.with_file_name("adapter-result.txt"),
    );
    if !kept.exists() {
        // The receipt's summary is about to take its name.
        let _ = fs::rename(result, &kept);
    }
    let is_complete =
        [&output.events, &output.last_message, &kept].iter().all(|file| file.exists());
    observed.last_message = observed.last_message.take().filter(|_| !output.last_message.exists());
    match exit {
        Some(0) if !is_complete => {
            observed.ending = None;
            observed.complaint = Some(
                "its adapter must write events.jsonl, last-message.md and result.txt".to_owned(),
            );
        }
        Some(0) => observed.ending = observed.ending.take().or(Some(Ending::Done)),
        Some(code) if code == Exit::Limit as i32 => {
            observed.ending = Some(Ending::Limit { resets_at: None })
        }
        _ => {}
    }
}
