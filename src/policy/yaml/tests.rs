use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
#[serde(default)]
struct Sample {
    words: List,
    size: Whole<1, 9>,
    flag: bool,
    note: Field<Verbatim>,
    inner: Named<Field<String>>,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            words: List::default(),
            size: Whole(5),
            flag: false,
            note: Field::default(),
            inner: Named::default(),
        }
    }
}

fn messages(mistakes: Mistakes) -> Vec<String> {
    mistakes.found.iter().map(ToString::to_string).collect()
}

/// Returns `words`, each parsed as a path pattern, and the mistakes.
fn words(text: &str) -> (Vec<String>, Vec<String>) {
    let mut mistakes = Mistakes::default();
    let sample: Sample = read(text.as_bytes(), &mut mistakes).unwrap_or_default();
    let words: Vec<crate::policy::lanes::Pattern> = sample.words.parse(&mut mistakes);
    (words.into_iter().map(|word| word.text).collect(), messages(mistakes))
}

#[test]
fn text_that_looks_like_a_number_or_a_boolean_keeps_its_spelling() {
    let text = "\u{feff}# é\r\nx-a: &a 0x1F\r\nx-b: &b {words: [007, 1.10, no, 1e999, +1, *a, 1_0]}\r\n<<: *b\r\n";
    let (read, mistakes) = words(text);
    assert_eq!(mistakes, [""; 0]);
    assert_eq!(read, ["007", "1.10", "no", "1e999", "+1", "0x1F", "1_0"]);

    let text = "inner: {007: a, 7: b, yes: c}";
    let sample: Sample = super::read(text.as_bytes(), &mut Mistakes::default()).unwrap();
    let names: Vec<&str> = sample.inner.entries.iter().map(|entry| entry.name.as_str()).collect();
    assert_eq!(names, ["007", "7", "yes"]);
}

#[test]
fn only_unquoted_text_is_refused_for_running_over_lines() {
    for text in
        ["words: \"a\n  b\"", "words: >-\n  a\n  b\n", "words: >-\n  a\n  b", "words: a b\n---\n"]
    {
        assert_eq!(words(text), (vec!["a b".to_owned()], Vec::new()), "{text}");
    }
    assert!(words("words: a\n  b").1[0].contains("several lines run together"));
}

#[test]
fn a_merge_key_may_be_quoted() {
    assert_eq!(words(r#"{"<<": [{"words": "a"}, {"words": "b"}]}"#).0, ["a"]);
    assert_eq!(words(r#"{"<<": {"words": "a"}, "words": "b"}"#).0, ["b"]);
}

#[test]
fn a_tag_is_never_dropped_in_silence() {
    for text in ["words: ! grep x", "words: !a b", "words: !!str a", "words: [!a/b]"] {
        assert!(words(text).1.concat().contains("`!` starts a YAML tag"), "{text}");
    }
}

#[test]
fn a_plain_field_that_is_blank_or_bad_takes_its_default() {
    let mut mistakes = Mistakes::default();
    let sample: Sample = read(b"size: ''\nflag: Yes\nnote: |\n  a\n<<:\n", &mut mistakes).unwrap();
    assert_eq!((sample.size.0, sample.flag), (5, true));
    assert_eq!(sample.note.get(&mut mistakes).unwrap().0, "a\n");
    assert_eq!(messages(mistakes), [""; 0]);

    assert_eq!(
        words("size: 10\nflag: maybe\nwrods: a").1,
        [
            ":1:7: `10` cannot be used here; write a whole number from 1 to 9",
            ":2:7: `maybe` is not a choice here; write true or false",
            ":3:1: unknown key `wrods`; write `words`",
        ]
    );
}

#[test]
fn nesting_may_reach_the_limit() {
    let check = || {
        let nested = |depth| format!("x-a: {}{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(words(&nested(63)).1, [""; 0]);
        assert!(words(&nested(64)).1[0].contains("limit of 64 levels"));
    };
    // Unoptimized, serde-saphyr needs 3 MiB of stack at that depth, and a test's thread has 2.
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}
