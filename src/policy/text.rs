//! Turns the bytes of a settings file into text.

/// Returns the text without its byte-order mark, or None if it is not UTF-8 text.
pub fn decode(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
    Some(text.trim_start_matches('\u{feff}'))
}
