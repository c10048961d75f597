//! Random text for ids.

/// That many lowercase hex digits.
pub fn hex(digits: usize) -> String {
    // Ids need to differ, not to be secret, so a weaker seed is better than no id.
    let mut rng = getrandom::u64().map_or_else(|_| fastrand::Rng::new(), fastrand::Rng::with_seed);
    (0..digits).map(|_| rng.digit(16)).collect()
}
