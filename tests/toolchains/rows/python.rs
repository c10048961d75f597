//! uv, pip and poetry. Each installs the project as editable, from `src/`, into `.venv`.

use super::{Row, Source};

const SOURCE: Source = Source {
    path: "src/shop/__init__.py",
    plain: "def greeting():\n    return \"hello\"\n",
    with_package: "import {package}\n\n\ndef greeting():\n    return {package}.word()\n",
};

pub const TEST: (&str, &str) = (
    "tests/test_shop.py",
    r#"from shop import greeting


def test_greeting():
    assert greeting().startswith("hello")
"#,
);

/// uv's `.venv` ignores itself, and pip's shows as untracked.
const IGNORE_ALL_BUT_VENV: (&str, &str) = (".gitignore", "__pycache__/\n");

pub const UV_MANIFEST: &str = r#"[project]
name = "shop"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["spare"]

[dependency-groups]
dev = ["pytest"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"#;

pub const UV: Row = Row {
    source: SOURCE,
    files: &[("pyproject.toml", UV_MANIFEST), TEST, IGNORE_ALL_BUT_VENV],
    bin: None,
    venv: Some(".venv"),
    first_install: "uv sync",
    install: "uv sync --locked",
    gate: "pytest",
    add: "uv add {package}",
    remove: "uv remove spare",
    manifests: &["pyproject.toml", "uv.lock"],
    shutdown: None,
};

const PIP_MANIFEST: &str = r#"[project]
name = "shop"
version = "1.0.0"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"#;

const PIP_INSTALL: &str = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -e .";

pub const PIP: Row = Row {
    files: &[
        ("pyproject.toml", PIP_MANIFEST),
        ("requirements.txt", "pytest\nspare==1.0.0\n"),
        TEST,
        IGNORE_ALL_BUT_VENV,
    ],
    first_install: PIP_INSTALL,
    install: PIP_INSTALL,
    add: "pip install {package} && echo {package}==1.0.0 >> requirements.txt",
    remove: "pip uninstall --yes spare && sed -i /^spare/d requirements.txt",
    manifests: &["requirements.txt"],
    ..UV
};

const PIP_INSTALL_WITH_PYTEST: &str = "python3 -m venv .venv && .venv/bin/pip install pytest -e .";

/// Only the user's virtualenv knows of pytest. This project declares no package at all.
pub const PIP_WITH_UNDECLARED_PYTEST: Row = Row {
    files: &[("pyproject.toml", PIP_MANIFEST), TEST, IGNORE_ALL_BUT_VENV],
    first_install: PIP_INSTALL_WITH_PYTEST,
    install: PIP_INSTALL_WITH_PYTEST,
    ..PIP
};

/// Poetry has no user setting for its index, so the project names it.
const POETRY_MANIFEST: &str = r#"[project]
name = "shop"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["spare"]

[tool.poetry]
packages = [{ include = "shop", from = "src" }]

[tool.poetry.group.dev.dependencies]
pytest = "*"

[[tool.poetry.source]]
name = "mirror"
url = "{registry}/python/"
priority = "primary"

[build-system]
requires = ["poetry-core"]
build-backend = "poetry.core.masonry.api"
"#;

const POETRY_INSTALL: &str =
    "python3 -m venv --without-pip .venv && . .venv/bin/activate && poetry install";

pub const POETRY: Row = Row {
    files: &[("pyproject.toml", POETRY_MANIFEST), TEST, (".gitignore", "__pycache__/\n.venv/\n")],
    first_install: POETRY_INSTALL,
    install: POETRY_INSTALL,
    add: "poetry add {package}",
    remove: "poetry remove spare",
    manifests: &["pyproject.toml", "poetry.lock"],
    ..UV
};
