//! Finds the name that a mistyped one was meant to be.

/// Returns the known name that is most like the typed one, however unlike they are.
pub fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(name, &typed);
    known.min_by(|one, other| likeness(other).total_cmp(&likeness(one)))
}

/// Returns the nearest known name, if it is at most two slips of the finger from the typed one.
pub fn likely_meant<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let slips = |name: &str| strsim::damerau_levenshtein(name, &typed.to_lowercase());
    // Two slips turn any name of two letters into any other.
    nearest(typed, known).filter(|name| slips(name) <= 2 && slips(name) < typed.chars().count())
}

/// Whether one text corrects the other: they differ only in capitals and punctuation, and in one letter that is
/// added, dropped or swapped with its neighbour. A letter in place of another may make another word, as in get and set.
pub fn is_correction(one: &str, other: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let digits = |text: &str| text.replace(|c: char| !c.is_numeric(), "");
    let sorted = |text: &str| {
        let mut letters = Vec::from_iter(text.chars());
        letters.sort_unstable();
        letters
    };
    let one = letters(one);
    let other = letters(other);
    one.len().abs_diff(other.len()) <= 1
        && !one.is_empty()
        && digits(&one) == digits(&other)
        && (one.len() != other.len() || sorted(&one) == sorted(&other))
        && strsim::damerau_levenshtein(&one, &other) <= 1
}
