//! npm, pnpm, yarn and bun.

use super::{Row, Source};

const SOURCE: Source = Source {
    path: "index.js",
    plain: "exports.greeting = () => \"hello\";\n",
    with_package: "exports.greeting = require(\"{package}\").word;\n",
};

pub const MANIFEST: &str = r#"{
  "name": "shop",
  "version": "1.0.0",
  "private": true,
  "scripts": {
    "test": "node test.js"
  },
  "dependencies": {
    "spare": "^1.0.0"
  }
}
"#;

pub const TEST: &str =
    "require(\"node:assert\").match(require(\"./index.js\").greeting(), /^hello/);\n";

pub const NPM: Row = Row {
    source: SOURCE,
    files: &[("package.json", MANIFEST), ("test.js", TEST), (".gitignore", "node_modules/\n")],
    bin: None,
    venv: None,
    first_install: "npm install",
    install: "npm ci",
    gate: "npm test",
    add: "npm install {package}",
    remove: "npm rm spare",
    manifests: &["package.json", "package-lock.json"],
    shutdown: None,
};

pub const PNPM_10: Row = Row {
    bin: Some("pnpm10/node_modules/.bin"),
    first_install: "pnpm install",
    install: "pnpm install --frozen-lockfile",
    gate: "pnpm test",
    add: "pnpm add {package}",
    remove: "pnpm remove spare",
    manifests: &["package.json", "pnpm-lock.yaml"],
    ..NPM
};

pub const PNPM_12: Row = Row { bin: Some("pnpm12/node_modules/.bin"), ..PNPM_10 };

pub const YARN_1: Row = Row {
    bin: Some("yarn1/bin"),
    first_install: "yarn install",
    install: "yarn install --frozen-lockfile",
    gate: "yarn test",
    add: "yarn add {package}",
    remove: "yarn remove spare",
    manifests: &["package.json", "yarn.lock"],
    ..NPM
};

/// By default this makes no `node_modules`, and loads packages from its cache through `.pnp.cjs`.
pub const YARN_4: Row = Row {
    files: &[("package.json", MANIFEST), ("test.js", TEST), (".gitignore", ".yarn/\n.pnp.*\n")],
    bin: Some("yarn4/node_modules/.bin"),
    install: "yarn install --immutable",
    ..YARN_1
};

pub const BUN: Row = Row {
    first_install: "bun install",
    install: "bun install --frozen-lockfile",
    gate: "bun run test",
    add: "bun add {package}",
    remove: "bun remove spare",
    manifests: &["package.json", "bun.lock"],
    ..NPM
};
