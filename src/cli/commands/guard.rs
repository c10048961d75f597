//! The `guard` command, which is the hook that the agent CLIs call, and `guard check`.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::ui::output::{self, Output, Report};
use crate::cli::ui::page::{BAD, BUSY, DIM, GOOD, Page, plain, styled};
use crate::cli::{enter, open};
use crate::effects::trust::{frozen, hook};
use crate::error::{Exit, Result};
use crate::events::{Confinement, JobId};
use crate::limits;
use crate::platform::{files, signals};
use crate::policy::argv::quote;
use crate::policy::guard::{Action, Call, Denial, rules};
use crate::runtime::Caller;

/// Allow or deny a worker's tool call; lanelog sets this up as a hook for each job
///
/// It reads the call on stdin. It exits 0 to allow it, and 2 with a reason to deny it. Outside a job it
/// allows every call.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  lanelog guard check -- 'git push'"
)]
pub struct Args {
    /// The file of rules that lanelog wrote for the job [default: that of the job it runs in]
    #[arg(long, value_name = "FILE")]
    fence: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether a worker would be allowed to run a command, and if not, why
    ///
    /// It runs nothing, and exits 0 if the command is allowed and 3 if not.
    #[command(
        after_help = "Example:\n  lanelog guard check --cd ../shop.desks/coupon -- 'rm -rf ../other'"
    )]
    Check {
        /// The worktree [default: the current one]
        #[arg(long, value_name = "DIR")]
        cd: Option<PathBuf>,
        /// The command as one string, or as its words; `-` reads stdin
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
}

pub fn guard(args: Args, caller: Caller, out: &mut Output) -> Result<Exit> {
    if let Some(Command::Check { cd, command }) = args.command {
        return check(&command, enter(caller, cd.as_deref())?, out);
    }
    signals::exit_on_abort(Exit::Usage as i32);
    let answer = || {
        let input = files::read_capped(std::io::stdin(), limits::HOOK_BYTES)
            .map_err(|why| rules::BROKEN.denial(why))?;
        match args.fence.or_else(|| own_policy_file(&caller)) {
            Some(file) => hook::answer(&file, &input),
            None => hook::parse(&input, &caller.cwd).map(drop),
        }
    };
    // An agent CLI blocks the call only on exit 2, so even a panic must end as a denial.
    let answered = std::panic::catch_unwind(std::panic::AssertUnwindSafe(answer));
    let Err(denial) = answered.unwrap_or_else(|_| rules::BROKEN.deny("the guard panicked")) else {
        return Ok(Exit::Ok);
    };
    output::to_stderr(&plain(denial).into());
    Ok(Exit::Usage)
}

/// Returns the guard's policy file for the latest attempt of the job that this process runs in.
/// `LANELOG_JOB` holds the job's id; any other value is taken as the file's path.
fn own_policy_file(caller: &Caller) -> Option<PathBuf> {
    let named = caller.env.get(Caller::JOB)?.to_string_lossy();
    let Ok(folder) = named.parse::<JobId>().map(|job| caller.home.job(&job)) else {
        return Some((*named).into());
    };
    let mut attempts = (2..=limits::ATTEMPTS).rev().map(|number| folder.attempt(number).fence());
    Some(attempts.find(|file| file.exists()).unwrap_or(folder.fence()))
}

#[derive(Serialize)]
struct GuardVerdict {
    verdict: &'static str,
    ok: bool,
    rule: Option<&'static str>,
    what: Option<String>,
    why: Option<&'static str>,
    instead: Option<String>,
    confinement: Confinement,
}

fn check(words: &[String], caller: Caller, out: &mut Output) -> Result<Exit> {
    let command = match words {
        [dash] if dash == "-" => {
            let bytes = files::read_capped(std::io::stdin(), limits::GUARD_COMMAND_BYTES)
                .unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        }
        [line] => line.clone(),
        words => words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "),
    };
    let ctx = open(caller)?;
    let (policy, boundary) = frozen::preview(&ctx)?;
    let call = Call {
        tool: "Bash".to_owned(),
        cwd: ctx.caller.cwd.to_string_lossy().into_owned(),
        action: Action::Shell(command),
    };
    let confinement = policy.confinement.clone();
    signals::exit_on_abort(Exit::Refused as i32);
    let denial: Option<Denial> = hook::judge(policy, call, || Ok(boundary)).err();
    let checked = GuardVerdict {
        verdict: if denial.is_some() { "deny" } else { "allow" },
        ok: denial.is_none(),
        rule: denial.as_ref().map(|it| it.rule.id),
        why: denial.as_ref().map(|it| it.rule.why),
        instead: denial.as_ref().map(|it| it.instead().to_owned()),
        what: denial.map(|it| it.what),
        confinement,
    };
    out.report(&checked, if checked.ok { Exit::Ok } else { Exit::Refused })
}

impl Report for GuardVerdict {
    fn page(&self) -> Page {
        let verdict = styled(if self.ok { GOOD } else { BAD }.bold(), self.verdict);
        let mut page = Page::from(
            verdict.plain(self.rule.map(|rule| format!("  {rule}")).unwrap_or_default()),
        );
        page.optional_field("what", self.what.as_ref());
        page.optional_field("why", self.why);
        page.field("sandbox", styled(DIM, &self.confinement));
        if let Some(instead) = &self.instead {
            page.labelled(BUSY, "instead", instead);
        }
        page
    }
}
