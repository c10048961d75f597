//! Go modules.

use super::{Row, Source};

const TEST: &str = r#"package shop

import (
	"strings"
	"testing"
)

func TestGreeting(t *testing.T) {
	if !strings.HasPrefix(Greeting(), "hello") {
		t.Fatal(Greeting())
	}
}
"#;

pub const GO: Row = Row {
    source: Source {
        path: "shop.go",
        plain: "package shop\n\nfunc Greeting() string { return \"hello\" }\n",
        with_package: r#"package shop

import "example.test/{package}"

func Greeting() string { return {package}.Word() }
"#,
    },
    files: &[("go.mod", "module example.test/shop\n\ngo 1.21\n"), ("shop_test.go", TEST)],
    bin: None,
    venv: None,
    first_install: "go get example.test/spare",
    install: "go mod download",
    gate: "go test ./...",
    add: "go get example.test/{package}",
    remove: "go mod tidy",
    manifests: &["go.mod", "go.sum"],
    shutdown: None,
};
