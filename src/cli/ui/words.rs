//! Numbers and times, as people say them.

use std::time::Duration;

use crate::platform::clock::Timestamp;

/// `1 file`, `2 files`
pub fn count<N: std::fmt::Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    format!("{n} {noun}{}", if n == N::from(1) { "" } else { "s" })
}

pub fn duration(span: Duration) -> String {
    match span.as_secs() {
        0..10 => format!("{:.1}s", span.as_secs_f32()),
        s @ 10..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
    }
}

pub fn ago(then: Timestamp) -> String {
    match Timestamp::now().since(then).as_secs() / 60 {
        0 => "now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// `limit_hit` as `limit hit`.
pub fn spaced(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}

pub fn bytes(bytes: u64) -> String {
    match bytes {
        0..0x10_0000 => format!("{} KiB", bytes.div_ceil(1024)),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// Text that Markdown shows as it is, even in a table.
pub fn markdown(text: &str) -> String {
    let escaped = |c: char| r"\`*_[]<>|&~@#".contains(c).then_some('\\').into_iter().chain([c]);
    text.replace('\n', " ").chars().flat_map(escaped).collect()
}

/// `45s`, `12m`, `1h59m`, `2d7h`
pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d{}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn until(then: Timestamp) -> String {
    let now = Timestamp::now();
    if then <= now {
        "passed".to_owned()
    } else {
        format!("in {}", span(then.since(now).as_secs()))
    }
}

/// `950`, `12.3k`, `4.5M`
pub fn thousands(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
