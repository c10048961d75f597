//! Names of variables and databases, and the placeholders that stand for them.

/// Fills in `${NAME}` and `$NAME`. Returns None if a name has no value.
pub(super) fn expand<'a>(
    template: &str,
    value: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        filled.push_str(before);
        let (name, after) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => after.split_at(after.find(|c| !is_name_char(c)).unwrap_or(after.len())),
        };
        filled.push_str(if name.is_empty() { "$" } else { value(name)? });
        rest = after;
    }
    Some(filled + rest)
}

/// Returns a name that needs no quotes in SQL, and cannot pass for an option.
pub(super) fn database_name(template: &str, values: &[(&str, &str)]) -> Option<String> {
    let value_of =
        |wanted: &str| values.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
    let name = expand(template, value_of)?;
    Some(name.to_lowercase().replace(|c| !is_name_char(c), "_"))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
