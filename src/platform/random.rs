//! Random text for ids.

/// Returns the given number of random lowercase hex digits.
pub fn hex(digits: usize) -> String {
    // Ids need to differ, not to be secret, so a weaker seed is better than no id.
    let mut rng = match getrandom::u64() {
        Ok(seed) => fastrand::Rng::with_seed(seed),
        Err(_) => fastrand::Rng::new(),
    };
    (0..digits).map(|_| rng.digit(16)).collect()
}
