//! Finds the name that a mistyped one was meant to be.

/// The known name that is most like a mistyped one.
pub fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let closeness =
        |known: &&str| strsim::normalized_damerau_levenshtein(known, &typed.to_lowercase());
    known.min_by(|one, other| closeness(other).total_cmp(&closeness(one)))
}
