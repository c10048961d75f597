//! Runs independent work on several threads. If no thread can be started, the work runs in turn.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::thread;

/// Runs two functions at once, and returns both results.
pub fn both<A: Send, B>(one: impl Fn() -> A + Sync, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, &one);
        let second = other();
        let first = match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => one(),
        };
        (first, second)
    })
}

/// Applies `work` to each item, and returns the results in order. The work mostly waits for git, so
/// there are two threads for each core.
pub fn map<T: Sync, R: Send>(items: &[T], work: &(impl Fn(&T) -> R + Sync)) -> Vec<R> {
    share(items, work, 2 * thread::available_parallelism().map_or(1, NonZeroUsize::get))
}

fn share<T: Sync, R: Send>(items: &[T], work: &(dyn Fn(&T) -> R + Sync), threads: usize) -> Vec<R> {
    if threads < 2 || items.len() < 2 {
        return items.iter().map(work).collect();
    }
    let (first, second) = items.split_at(items.len() / 2);
    let (mut results, rest) =
        both(|| share(first, work, threads / 2), || share(second, work, threads / 2));
    results.extend(rest);
    results
}
