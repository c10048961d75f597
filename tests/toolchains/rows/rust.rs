//! Cargo.

use super::{Row, Source};

const MANIFEST: &str = r#"[package]
name = "shop"
version = "1.0.0"
edition = "2021"

[dependencies]
spare = "1"
"#;

const TEST: &str = r#"#[test]
fn greets() {
    assert!(shop::greeting().starts_with("hello"), "{}", shop::greeting());
}
"#;

pub const CARGO: Row = Row {
    source: Source {
        path: "src/lib.rs",
        plain: "pub fn greeting() -> &'static str {\n    \"hello\"\n}\n",
        with_package: "pub fn greeting() -> &'static str {\n    {package}::word()\n}\n",
    },
    files: &[("Cargo.toml", MANIFEST), ("tests/greets.rs", TEST), (".gitignore", "/target\n")],
    bin: None,
    venv: None,
    first_install: "cargo build",
    install: "cargo fetch --locked",
    gate: "cargo test",
    add: "cargo add {package}",
    remove: "cargo remove spare",
    manifests: &["Cargo.toml", "Cargo.lock"],
    shutdown: None,
};

const MANIFEST_WITH_SIBLING: &str = r#"[package]
name = "shop"
version = "1.0.0"
edition = "2021"

[dependencies]
sibling = { path = "../sibling" }
"#;

/// This depends on a crate that lies beside the repository, and on nothing else.
pub const CARGO_WITH_SIBLING: Row = Row {
    files: &[
        ("Cargo.toml", MANIFEST_WITH_SIBLING),
        ("tests/greets.rs", TEST),
        (".gitignore", "/target\n"),
        ("../sibling/Cargo.toml", "[package]\nname = \"sibling\"\nversion = \"1.0.0\"\n"),
        ("../sibling/src/lib.rs", "pub fn word() -> &'static str {\n    \"hello, sibling\"\n}\n"),
    ],
    ..CARGO
};
