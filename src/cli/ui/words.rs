//! Formats numbers, times and lists for people.

use std::time::Duration;

use crate::platform::clock::Timestamp;

/// Returns a number with its noun, as in `1 file` or `2 files`.
pub fn count<N: std::fmt::Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    format!("{n} {noun}{}", if n == N::from(1) { "" } else { "s" })
}

/// Joins the items with commas.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    join(items, ", ")
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

pub fn yes_or_no(is_yes: bool) -> &'static str {
    if is_yes { "yes" } else { "no" }
}

/// Formats how long something took, as in `0.4s`, `12s`, `3m05s` or `1h20m`.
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

/// Turns a stored name such as `limit_hit` into `limit hit`.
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

/// Escapes text so that Markdown shows it as it is, even in a table.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.replace('\n', " ").chars() {
        if r"\`*_[]<>|&~@#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Formats a length of time roughly, as in `45s`, `12m`, `1h59m` or `2d7h`.
pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d{}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// Says how far off a time is, as in `in 12m`, or that it has passed.
pub fn until(then: Timestamp) -> String {
    let now = Timestamp::now();
    if then <= now {
        "passed".to_owned()
    } else {
        format!("in {}", span(then.since(now).as_secs()))
    }
}

/// Shortens a large number, as in `950`, `12.3k` or `4.5M`.
pub fn thousands(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
