//! Repositories that hold more than one package.

use super::{NPM, PNPM_10, PNPM_12, Row, Source, UV, node, python};

/// The tests are in `app`, which reaches this file through a link in `node_modules`. A link that led
/// to the main checkout would test the wrong code.
const LIBRARY_SOURCE: Source = Source { path: "packages/library/index.js", ..NPM.source };

const LIBRARY: (&str, &str) = (
    "packages/library/package.json",
    r#"{"name": "library", "version": "1.0.0", "dependencies": {"spare": "^1.0.0"}}"#,
);

const APP_TEST: (&str, &str) = (
    "packages/app/test.js",
    "require(\"node:assert\").match(require(\"library\").greeting(), /^hello/);\n",
);

pub const NPM_WORKSPACE: Row = Row {
    source: LIBRARY_SOURCE,
    files: &[
        ("package.json", r#"{"name": "shop", "private": true, "workspaces": ["packages/*"]}"#),
        (
            "packages/app/package.json",
            r#"{"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"library": "*"}}"#,
        ),
        LIBRARY,
        APP_TEST,
        (".gitignore", "node_modules/\n"),
    ],
    gate: "npm test --workspace app",
    add: "npm install --workspace library {package}",
    remove: "npm rm --workspace library spare",
    manifests: &["packages/library/package.json", "package-lock.json"],
    ..NPM
};

pub const PNPM_10_WORKSPACE: Row = Row {
    source: LIBRARY_SOURCE,
    files: &[
        ("package.json", r#"{"name": "shop", "private": true}"#),
        ("pnpm-workspace.yaml", "packages:\n  - packages/*\n"),
        (
            "packages/app/package.json",
            r#"{"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"library": "workspace:*"}}"#,
        ),
        LIBRARY,
        APP_TEST,
        (".gitignore", "node_modules/\n"),
    ],
    gate: "pnpm --filter app test",
    add: "pnpm --filter library add {package}",
    remove: "pnpm --filter library remove spare",
    manifests: &["packages/library/package.json", "pnpm-lock.yaml"],
    ..PNPM_10
};

pub const PNPM_12_WORKSPACE: Row = Row { bin: PNPM_12.bin, ..PNPM_10_WORKSPACE };

/// Neither toolchain has a file at the root, and the gate needs the packages of both.
pub const BACKEND_AND_FRONTEND: Row = Row {
    source: Source { path: "backend/src/shop/__init__.py", ..UV.source },
    files: &[
        ("backend/pyproject.toml", python::UV_MANIFEST),
        ("backend/tests/test_shop.py", python::TEST.1),
        ("frontend/package.json", node::MANIFEST),
        ("frontend/index.js", "exports.greeting = require(\"spare\").word;\n"),
        ("frontend/test.js", node::TEST),
        ("check.sh", "pytest backend && npm test --prefix frontend\n"),
        (".gitignore", "__pycache__/\nnode_modules/\n"),
    ],
    venv: Some("backend/.venv"),
    first_install: "(cd backend && uv sync) && (cd frontend && npm install)",
    install: "(cd backend && uv sync --locked) && (cd frontend && npm ci)",
    gate: "sh check.sh",
    add: "(cd backend && uv add {package})",
    remove: "(cd backend && uv remove spare)",
    manifests: &["backend/pyproject.toml", "backend/uv.lock"],
    ..UV
};
