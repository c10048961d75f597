//! `top`: the board, live.
//!
//! This file owns the terminal and the loop. `screen` is what is shown and `draw` lays it out; `keys`
//! changes it; `detail` fills the lower pane; `action` runs the commands that the keys stand for.

mod action;
mod detail;
mod draw;
mod keys;
mod screen;

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};

use screen::Screen;

use super::ui::output::Output;
use super::ui::page::{Line, NOTE, styled};
use crate::error::{Code, Exit, IoContext, Result};
use crate::events::Role;
use crate::platform::clock::Deadline;
use crate::platform::env::Env;
use crate::platform::{signals, wakeup};
use crate::runtime::{Caller, Context};

/// A worker's output is no event, so it is looked at this often while there is any.
const WHILE_WORKING: Duration = Duration::from_millis(500);
/// Nor are the clock, a new reading, or the death of a process.
const WHILE_IDLE: Duration = Duration::from_secs(15);
/// A burst of events or keys is drawn once.
const FRAME: Duration = Duration::from_millis(30);

/// Follow every task live, with keys to read, answer, stop and land
///
/// Press ? there for the keys. Each key runs a command that you could type, and quitting stops no work.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lanelog top")]
pub struct Args {}

enum Message {
    Input(Event),
    InputClosed,
    Notice(Line),
    Finished(action::Outcome),
}

#[derive(Clone)]
struct Post(Sender<Message>);

impl Post {
    /// False once nobody listens.
    fn send(&self, message: Message) -> bool {
        self.0.send(message).map(|()| wakeup::ring()).is_ok()
    }
}

pub fn check_terminal(env: &Env, out: &Output) -> Result<()> {
    let is_dumb = env.get("TERM").is_some_and(|term| term == "dumb");
    if io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb && !out.json {
        return Ok(());
    }
    let json = if out.json { " --json" } else { "" };
    Err(Code::Usage
        .because("`top` needs a terminal to draw on; `board` prints the same facts once")
        .hint(format!("lanelog board{json}")))
}

pub fn top(caller: Caller, out: &Output) -> Result<Exit> {
    check_terminal(&caller.env, out)?;
    let (sender, messages) = mpsc::channel();
    let (post, (_, config)) = (Post(sender), caller.config_file.load()?);
    let warnings = post.clone();
    let warn = move |warning: &str| _ = warnings.send(Message::Notice(styled(NOTE, warning)));
    let mut screen = Screen::new(Context::open(caller, config, Role::Lead, Box::new(warn))?, &post);

    signals::catch_interrupts();
    let mut terminal = Terminal::enter().cannot("draw on", Path::new("the terminal"))?;
    std::thread::spawn(move || {
        while event::read().is_ok_and(|event| post.send(Message::Input(event))) {}
        post.send(Message::InputClosed)
    });
    let (mut wakeup, mut due) = (screen.ctx.wakeup(), Deadline::after(Duration::ZERO));
    loop {
        let seq = screen.ctx.store.seq();
        screen.ctx.store.refresh()?;
        let mut has_changed = due.passed() || screen.ctx.store.seq() != seq;
        if seq == 0 && screen.ctx.store.seq() > 0 {
            // There was no folder to watch until now.
            wakeup = screen.ctx.wakeup();
        }
        if has_changed {
            screen.look();
            due = Deadline::after(if screen.has_workers() { WHILE_WORKING } else { WHILE_IDLE });
        }
        for message in messages.try_iter() {
            has_changed = true;
            due =
                if matches!(message, Message::Finished(_)) { Deadline::after(FRAME) } else { due };
            if screen.take(message).is_break() {
                return Ok(Exit::Ok);
            }
        }
        // Under `nohup` no signal says that the terminal has been closed.
        if signals::interrupted() || !io::stdin().is_terminal() {
            return Ok(Exit::Ok);
        } else if has_changed {
            screen.fill_detail();
            let drawn = terminal.0.draw(|frame| draw::screen(frame, &mut screen));
            drawn.cannot("draw on", Path::new("the terminal"))?;
            std::thread::sleep(FRAME);
        }
        wakeup.sleep(due.left());
    }
}

/// It is put back as it was when this is dropped, on a panic too.
///
/// ratatui's own ways to do that print what fails, which is a panic once the terminal has been closed.
struct Terminal(ManuallyDrop<DefaultTerminal>);

impl Terminal {
    fn enter() -> io::Result<Self> {
        let terminal =
            Self(ManuallyDrop::new(DefaultTerminal::new(CrosstermBackend::new(io::stdout()))?));
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // Otherwise each letter of pasted text would act as a key.
        let _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(terminal)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            restore();
        }
    }
}

fn restore() {
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}
