//! Finds the name that a mistyped one was meant to be.

/// Returns the known name that is most like the typed one, however unlike they are.
pub fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(name, &typed);
    known.min_by(|one, other| likeness(other).total_cmp(&likeness(one)))
}

/// Returns the nearest known name, if it is at most two slips of the finger from the typed one.
pub fn likely_meant<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    nearest(typed, known)
        .filter(|name| strsim::damerau_levenshtein(name, &typed.to_lowercase()) <= 2)
}
