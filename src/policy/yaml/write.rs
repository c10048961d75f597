//! Writes text as YAML that reads back as the same text.

/// Writes a key whose value is the text, as a block of lines.
pub fn block(indent: &str, key: &str, text: &str) -> String {
    format!("{indent}{key}: |\n{}", lines(&format!("{indent}  "), text))
}

pub fn comment(indent: &str, text: &str) -> String {
    lines(&format!("{indent}# "), text)
}

fn lines(prefix: &str, text: &str) -> String {
    let is_unfit_for_yaml =
        |c: char| (c.is_control() && c != '\t') || "\u{feff}\u{fffe}\u{ffff}".contains(c);
    let mut yaml = String::new();
    for line in text.replace(|c| c != '\n' && is_unfit_for_yaml(c), " ").trim().lines() {
        yaml += format!("{prefix}{line}").trim_end();
        yaml += "\n";
    }
    yaml
}
