use super::division::Places;
use super::*;
use crate::policy::lanes::ProjectFile;
use crate::policy::yaml::Mistakes;

fn settings() -> Settings {
    ProjectFile::default().backlog(&mut Mistakes::default())
}

fn ticket(body: &str) -> Ticket {
    Ticket::read(RawTicket { body: body.to_owned(), ..RawTicket::default() }, &settings())
}

#[test]
fn paths_are_read_from_a_form_however_it_is_written() {
    for (body, paths) in [
        (
            "### Allowed File Paths\r\n\r\n- [x] `./api/__init__.py` (and tests)\r\n* web/**/*.tsx\r\n\r\n### Notes\r\nother/file",
            "api/__init__.py web/**/*.tsx",
        ),
        ("**Target files:** `a/b`, `c\\d`", "a/b c/d"),
        ("## 2. Paths\n```\n# not/a/heading\n**/cart/**\n```\n<!-- e.g.\nsrc/x -->", "**/cart/**"),
        ("## Files\n_No response_\nn/a\n../../etc/passwd\nwhatever seems right\n$(rm -rf ~)", ""),
        ("## Filesystem\nsrc/a\n<!-- never closed\n## Files\nsrc/b", ""),
    ] {
        assert_eq!(ticket(body).paths.join(" "), paths, "{body}");
    }
    assert_eq!(ticket("## Files\nwhatever seems right").ignored, ["whatever seems right"]);
}

#[test]
fn a_lane_comes_from_the_form_and_is_never_a_reserved_one() {
    for (body, lane) in [
        ("### Lane\n\nCheckout Flow", Some("checkout-flow")),
        ("### Lane\n\n_No response_", None),
        ("**Lane**: policy", None),
        ("### Lane\n$(id)", None),
    ] {
        assert_eq!(ticket(body).lane.as_ref().map(|lane| lane.as_str()), lane, "{body}");
    }
}

#[test]
fn only_declared_paths_may_be_new_and_only_paths_that_exist_are_advised() {
    let files = ["api/cart.py", "web/cart/page.tsx"].map(str::to_owned);
    let places = Places::new(&files);
    assert_eq!(
        places.of(&ticket("## Paths\nweb/cart/**/*.tsx\napi/coupons.py\n*.md")),
        ["api/coupons.py", "web/cart/"]
    );
    assert_eq!(
        places.of(&ticket("It fails in api/cart.py. See https://example.com/a and api/gone.py")),
        ["api/cart.py"]
    );
    let advised =
        places.advised("Here you go:\n- #7: `web/cart`\n7 /etc/passwd\n8 api/new.py\n7 web/cart/");
    assert_eq!(Vec::from_iter(advised), [(7, vec!["web/cart/".to_owned()])]);
}

#[test]
fn features_are_the_top_bullets_of_their_sections() {
    let spec = "# Shop\n- no\n## Features\n- **Cart** - add things\n  - nested\n1. [Search](x.md): by name\n```\n- code\n```\n\
                ### Out of scope\n- Loyalty\n### Later\n* Gift cards\n## Install\n- no";
    assert_eq!(coverage::features(spec, &settings()), ["Cart", "Search", "Gift cards"]);
}

#[test]
fn a_file_is_a_ticket_unless_it_is_closed() {
    let read = |text| {
        RawTicket::from_file("tickets/07-gift-cards.md", 7, text)
            .map(|raw| (raw.title, raw.labels.concat()))
    };
    assert_eq!(
        read("\u{feff}---\r\nlane: cart\r\n---\r\n# Gift cards\r\n"),
        Some(("Gift cards".into(), "lane: cart".into()))
    );
    assert_eq!(
        (read("").unwrap().0, read("---\nstatus: Done\n---\n")),
        ("07 gift cards".into(), None)
    );
}
