//! The `hook` command, which `install` makes a person's own sessions run. It exits 0 whatever goes wrong.

use std::io::{Seek, Write};

use serde_json::{Value, json};

use crate::cli::ui::output::Output;
use crate::cli::ui::page::plain;
use crate::error::{Exit, Result};
use crate::events::Role;
use crate::limits;
use crate::platform::{child, files};
use crate::runtime::{Caller, Context};
use crate::tools::lead::hook;

/// A session must not wait long for the ledger.
const LOCK_WAIT_S: u64 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The call, as Codex's `notify` passes it [default: stdin]
    call: Option<String>,
    #[arg(long)]
    statusline: bool,
    /// The user's own status line
    #[arg(long, requires = "statusline", allow_hyphen_values = true)]
    then: Option<String>,
}

pub fn hook(args: &Args, caller: Result<Caller>, out: &mut Output) -> Exit {
    let bytes = match &args.call {
        Some(call) => call.clone().into_bytes(),
        None => files::read_capped(std::io::stdin(), limits::HOOK_BYTES).unwrap_or_default(),
    };
    let input: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let reply = match caller {
        Ok(caller) if !caller.inside_job() => answer(args, caller, &input).unwrap_or_default(),
        _ => None,
    };
    if let Some(command) = &args.then {
        let _ = run_users_status_line(command, &bytes);
    } else if let Some(line) = reply {
        let _ = out.page(&plain(line).into());
    }
    Exit::Ok
}

fn answer(args: &Args, caller: Caller, input: &Value) -> Result<Option<String>> {
    let (_, mut config) = caller.config_file.load()?;
    config.jobs.lock_wait_s = LOCK_WAIT_S;
    let mut ctx = Context::open(caller, config, Role::Lead, Box::new(|_| {}))?;
    if args.statusline {
        return hook::status_line(&ctx, input).map(Some);
    }
    let wrap = |advice| json!({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": advice}});
    Ok(hook::answer(&mut ctx, input)?.map(|advice| wrap(advice).to_string()))
}

/// Runs the user's own status line, which gets the same input and prints for itself.
fn run_users_status_line(line: &str, input: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    child::users_shell(line).stdin(file).status()?;
    Ok(())
}
