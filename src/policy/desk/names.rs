//! Names of variables and databases, and the placeholders that stand for them.

/// Fills in `${NAME}` and `$NAME`. None if one has no value.
pub(super) fn expand<'a>(
    template: &str,
    value: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        filled.push_str(before);
        let bare = after.split_at(after.find(|c| !is_name_char(c)).unwrap_or(after.len()));
        let (name, after) =
            after.strip_prefix('{').map_or(Some(bare), |inner| inner.split_once('}'))?;
        filled.push_str(if name.is_empty() { "$" } else { value(name)? });
        rest = after;
    }
    Some(filled + rest)
}

/// A name that needs no quotes in SQL, and cannot pass for an option.
pub(super) fn database_name(template: &str, values: &[(&str, &str)]) -> Option<String> {
    let name = expand(template, |name| values.iter().find(|it| it.0 == name).map(|it| it.1))?;
    Some(name.to_lowercase().replace(|c| !is_name_char(c), "_"))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
