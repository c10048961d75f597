//! Every bound, in one place. Past a limit on input, lanelog refuses at once and names it.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const BRIEF_BYTES: usize = 4 * MIB;
/// How long a message to a worker may be, and an answer to its question.
pub const SAID_BYTES: usize = 64 * KIB;
/// How many messages and answers one task may get.
pub const MESSAGES: usize = 1_000;
/// How long a worker's question may be, and each choice that it offers.
pub const QUESTION_CHARS: usize = 2_000;
pub const QUESTION_OPTIONS: usize = 10;
/// How many questions a worker may have open at once.
pub const OPEN_QUESTIONS: usize = 10;
pub const CONFIG_BYTES: usize = 4 * MIB;
pub const CONFIG_DEPTH: usize = 64;
/// How many of a file's mistakes are listed. The rest are counted.
pub const SHOWN_MISTAKES: usize = 40;
/// How many tasks may wait for one thing with their desks ready, so that no slot idles during an install.
/// Those further back have no desk, and their drivers sleep.
pub const READY_WAITERS: usize = 3;
/// How many tasks may wait to land without taking a writer slot. It is one batch, by default.
pub const LANDING_WITHOUT_SLOT: usize = 8;
pub const LANES: usize = 2_000;
pub const PLAN_TASKS: usize = 2_000;
/// How large all the briefs of one plan may be together.
pub const PLAN_BYTES: usize = 64 * MIB;
/// How often one run of a plan starts a task again that was cut off through no fault of its own.
pub const PLAN_RESTARTS: u32 = 5;
/// How many tasks a model may draft at once.
pub const DRAFT_TASKS: usize = 100;
/// How often a draft goes back to its engine with its mistakes.
pub const DRAFT_CORRECTIONS: usize = 2;
/// How many follow-ups one job may propose.
pub const FOLLOW_UPS: usize = 5;
pub const FOLLOW_UP_CHARS: usize = 8_000;
pub const UNFINISHED_JOBS: usize = 1_000;
/// How many attempts one job may make.
pub const ATTEMPTS: u8 = 2;
/// How many new supervisors a queued job may get.
pub const REVIVALS: u8 = 3;
/// How many more jobs one `go --wait-for-reset` starts after one has ended at a limit.
pub const RESETS: u32 = 8;
pub const SLUG_CHARS: usize = 60;

/// GitHub refuses a larger file.
pub const FILE_BYTES: u64 = 100 * MIB as u64;
/// Work that adds this many files is held for a person.
pub const NEW_FILES: usize = 200;
/// How much of a changed file is searched for a private key.
pub const KEY_SEARCH_BYTES: usize = MIB;
/// How long a gate's pass can be reused. It bounds what lanelog cannot see change, such as a server.
pub const PASS_SECONDS: u64 = 24 * 60 * 60;

/// A longer task reaches `AGENT_TASK` as its first line, since the kernel bounds a variable.
pub const TASK_VARIABLE_BYTES: usize = 64 * KIB;

pub const GUARD_COMMAND_BYTES: usize = 256 * KIB;
pub const GUARD_DEPTH: usize = 32;
/// How deeply parentheses and `case` commands may nest in one script. Each level can double the parser's time.
pub const GUARD_BRACKET_DEPTH: usize = 12;
/// How large a hook's whole input may be. It holds the text of any file that is being written.
pub const HOOK_BYTES: usize = 64 * MIB;
/// How many of an attempt's denials become events.
pub const DENIALS: usize = 100;

pub const LEDGER_LINE_BYTES: usize = MIB;
pub const SEGMENT_BYTES: u64 = 32 * MIB as u64;
/// How many records a command replays on top of the snapshot.
pub const SNAPSHOT_TAIL: u64 = 32;

/// A longer line of engine output is kept on disk, but not decoded.
pub const ENGINE_LINE_BYTES: usize = 8 * MIB;
/// An ACP agent may print this many lines that are no messages, before it gets its first prompt.
pub const ACP_STRAY_LINES: u64 = 100;
/// Under a budget, an ACP agent's turn is ended after this many tool calls with no word of their cost.
pub const ACP_UNPRICED_CALLS: u32 = 3;
/// That number is this one for an agent that has shown that it reports its cost while it works.
pub const ACP_UNPRICED_CALLS_IF_LIVE: u32 = 25;
/// So many further calls may start while lanelog waits for a moment at which none is running.
pub const ACP_OVERLAPPING_CALLS: u32 = 20;
/// A conversation with an ACP agent is deleted once it has not been used for this many days.
pub const ACP_CONVERSATION_DAYS: u64 = 30;
/// How much of `CLAUDE.md` or `AGENTS.md` goes into a prompt.
pub const INSTRUCTIONS_BYTES: usize = 256 * KIB;
/// How much of a log's end goes into a brief or an error.
pub const LOG_TAIL_BYTES: usize = 16 * KIB;
/// How much of a log's end is shown to a person.
pub const SHOWN_LOG_BYTES: usize = 1500;
/// A removed worktree with more files, or more bytes, than this is swept in the background.
pub const SWEPT_ENTRIES: usize = 2_000;
pub const SWEPT_BYTES: u64 = 64 * MIB as u64;
/// How many ignored files and folders a cleanup looks at for an edited env file or another worktree.
pub const IGNORED_ENTRIES: usize = 200;
/// The board mentions what is set aside once it takes this much space.
pub const SET_ASIDE_BYTES: u64 = 1024 * MIB as u64;
/// How long a commit message may be. A longer one from `--message` is refused, and a worker's is cut.
pub const COMMIT_MESSAGE_BYTES: usize = 16 * KIB;
/// How much of a final message `result` prints without `--full`.
pub const MESSAGE_BYTES: usize = 64 * KIB;

/// How many rows each section of the board has, without `--all`.
pub const BOARD_ROWS: usize = 30;
/// How many of a baton's notes of one kind, its answered holds and its finished jobs stay in view.
pub const BATON_LIST: usize = 30;
/// How many acceptance items a baton may have, and how many questions and approvals it may wait for.
pub const BATON_ITEMS: usize = 100;
pub const BOUND_SESSIONS: usize = 8;
pub const HANDOFF_BYTES: usize = 8 * KIB;
/// How much is read from each end of a session's transcript, and then from its end if that said too
/// little.
pub const TRANSCRIPT_END_BYTES: [u64; 2] = [256 * KIB as u64, 4 * MIB as u64];
/// How much of a diff goes into a reviewer's brief. The reviewer can ask git for the rest.
pub const REVIEW_DIFF_BYTES: usize = 96 * KIB;
pub const MANIFEST_BYTES: usize = 256 * MIB;
/// Where a sandbox has no mounts, a worktree's own cache starts as a copy of the user's if that takes no more than this.
pub const COPIED_CACHE_ENTRIES: usize = 20_000;
pub const COPIED_CACHE_BYTES: u64 = 512 << 20;
/// How long the user's tools may take to show where their registries are.
pub const PROBE_SECONDS: u64 = 20;

/// How many comments, findings and failed checks one task may get.
pub const COMMENTS: usize = 1_000;
/// How many lines one comment carries. A longer range keeps its start.
pub const COMMENT_LINES: usize = 200;
/// How large a diff the review screen opens.
pub const REVIEW_SCREEN_BYTES: usize = 64 * MIB;
/// How large one answer of a forge may be, how many pages one of its lists, and how many answers are remembered.
pub const FORGE_ANSWER_BYTES: usize = 64 * MIB;
pub const FORGE_PAGES: usize = 200;
pub const FORGE_ANSWERS: usize = 2_000;
