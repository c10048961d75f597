use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::policy::lanes::Mode;

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Makes a history that repeats the given commits, each an author and its paths, `times` times.
fn history(kinds: &[(&str, &str)], times: usize) -> Vec<Touched> {
    let commit = |(author, paths): &(&str, &str)| Touched {
        author: (*author).to_owned(),
        paths: words(paths),
    };
    kinds.iter().map(commit).cycle().take(kinds.len() * times).collect()
}

fn load(draft: &Draft) -> Policy {
    super::load(draft).unwrap_or_else(|why| panic!("{why}\n{}", draft.yaml()))
}

fn lanes(survey: &Survey, paths: &str) -> String {
    let policy = load(&propose(survey));
    let lane = |path| policy.lane_needed(path).map_or("any", |lane| lane.unwrap().as_str());
    paths.split(' ').map(lane).collect::<Vec<_>>().join(" ")
}

const SHOP: &str = "README.md CHANGELOG.md Cargo.lock api/main.py api/cart.py api/search.py api/billing.py db/migrations/0001.sql \
    web/cart/page.tsx web/search/page.tsx web/billing/page.tsx web/client.gen.ts docs/guide.md";
const FEATURES: [(&str, &str); 3] = [
    ("a", "api/cart.py web/cart/page.tsx"),
    ("a", "api/search.py web/search/page.tsx"),
    ("a", "api/billing.py web/billing/page.tsx"),
];

#[test]
fn what_changes_together_is_one_lane_across_layers() {
    let survey =
        Survey { files: &words(SHOP), commits: &history(&FEATURES, 40), ..Survey::default() };
    assert_eq!(
        lanes(&survey, "api/cart.py web/cart/new.tsx api/search.py web/search/page.tsx"),
        "cart cart search search"
    );
}

#[test]
fn with_no_history_names_that_recur_across_layers_make_the_lanes() {
    let survey = Survey { files: &words(SHOP), ..Survey::default() };
    assert_eq!(
        lanes(&survey, "api/cart.py web/cart/page.tsx api/billing.py web/billing/page.tsx"),
        "cart cart billing billing"
    );
}

#[test]
fn history_outweighs_names_and_recent_people_outweigh_old_commits_and_bots() {
    let files = words(SHOP);
    let crossed = [
        ("a", "api/cart.py web/search/page.tsx"),
        ("a", "api/search.py web/cart/page.tsx"),
        FEATURES[2],
    ];
    let bots = FEATURES.map(|(_, paths)| ("renovate[bot]", paths));
    for commits in [
        [history(&crossed, 200), history(&FEATURES, 300)].concat(),
        [history(&bots, 150), history(&crossed, 100)].concat(),
    ] {
        let owners = lanes(
            &Survey { files: &files, commits: &commits, ..Survey::default() },
            "api/cart.py web/search/page.tsx web/cart/page.tsx",
        );
        let [cart, with, apart] = owners.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        assert!(cart == with && cart != apart, "{owners}");
    }
}

#[test]
fn packages_and_code_owners_shape_a_young_repository() {
    let files = words(
        "go.work svc/mail/go.mod svc/mail/a.go svc/pay/go.mod svc/pay/a.go lib/money/a.go lib/text/a.go",
    );
    let owners = [("svc/pay", "@shop/pay"), ("lib/money", "@shop/pay")]
        .map(|(path, owner)| (path.to_owned(), words(owner)));
    let survey = Survey {
        files: &files,
        packages: &words("svc/mail svc/pay"),
        owners: &owners,
        ..Survey::default()
    };
    let draft = propose(&survey);
    let paying =
        draft.lanes.iter().find(|lane| lane.allow.contains(&"svc/pay/".to_owned())).unwrap();
    assert_eq!(
        (&paying.allow, &paying.codeowners),
        (&words("lib/money/ svc/pay/"), &words("@shop/pay"))
    );
}

#[test]
fn only_what_no_lane_could_own_is_open_and_a_hub_has_a_steward() {
    let mut kinds = FEATURES.repeat(3);
    let with_main = FEATURES.map(|(_, paths)| format!("{paths} api/main.py Cargo.lock"));
    kinds.extend(
        with_main
            .iter()
            .map(|it| ("a", it.as_str()))
            .chain([("a", "api/main.py README.md")].repeat(3)),
    );
    let draft = propose(&Survey {
        files: &words(SHOP),
        commits: &history(&kinds, 20),
        ..Survey::default()
    });
    let zones: Vec<_> = draft
        .zones
        .iter()
        .map(|zone| (zone.paths.join(" "), zone.mode, zone.steward.is_some()))
        .collect();
    let expected = [
        ("api/main.py", Mode::Escalate, true),
        ("db/migrations/", Mode::AppendOnly, false),
        ("Cargo.lock", Mode::Open, false),
        ("CHANGELOG.md", Mode::Open, false),
        ("web/client.gen.ts", Mode::Open, false),
    ];
    assert_eq!(zones, expected.map(|(paths, mode, steward)| (paths.to_owned(), mode, steward)));
}

#[test]
fn zones_whose_wildcards_would_tie_list_their_paths() {
    let zones = |names: &[&str]| {
        let in_each_package =
            |name| ["a", "b", "c", "d"].map(|package| format!("{package}/{name}"));
        let files: Vec<String> = names.iter().flat_map(in_each_package).collect();
        let draft = propose(&Survey { files: &files, ..Survey::default() });
        load(&draft);
        draft.zones.into_iter().map(|zone| zone.paths[0].clone()).collect::<Vec<_>>()
    };
    assert_eq!(zones(&["main.rs", "CHANGELOG.md"]), ["**/CHANGELOG.md"]);
    assert_eq!(
        zones(&["main.rs", "CHANGELOG.md", "generated/api.ts"]),
        ["a/CHANGELOG.md", "a/generated/"]
    );
}

#[test]
fn a_replaced_file_keeps_its_comments_once() {
    let old = "# Ask Ops first\nlanes:\n  a: {allow: a/}  # legacy\n#?   guess: {allow: b/}\n";
    let new = with_comments_of(old, "lanes: {}\n");
    assert_eq!(
        new,
        "lanes: {}\n\n# Comments from the file that this one replaced:\n# Ask Ops first\n# a: {allow: a/}  # legacy\n"
    );
    assert_eq!(with_comments_of(&new, "lanes: {}\n"), new);
}

fn pick(items: &[String], picks: &[Index]) -> Vec<String> {
    picks.iter().map(|index| index.get(items).clone()).collect()
}

/// Joins picked names into paths, and keeps those that git could hold together.
fn valid_files(names: &[String], paths: &[Vec<Index>]) -> Vec<String> {
    let all: Vec<String> = paths.iter().map(|picks| pick(names, picks).join("/")).collect();
    let is_folder = |path: &str| all.iter().any(|other| other.starts_with(&format!("{path}/")));
    let has_dots = |path: &str| path.split('/').any(|name| name == "." || name == "..");
    let mut files: Vec<String> =
        all.iter().filter(|path| !is_folder(path) && !has_dots(path)).cloned().collect();
    files.sort();
    files.dedup();
    files
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn any_repository_gets_a_lane_file_that_loads_and_owns_every_file(
        names in prop::collection::vec("(policy|null|error|1|migrations|0001|a\\.lock|generated|[a-cA-Cé修 .:#*?,!'\"(){}\\[\\]@&|>%~`\\\\-]{1,4})", 2..12),
        paths in prop::collection::vec(prop::collection::vec(any::<Index>(), 1..4), 1..40),
        commits in prop::collection::vec(prop::collection::vec(any::<Index>(), 1..4), 0..80),
    ) {
        let files = valid_files(&names, &paths);
        prop_assume!(!files.is_empty());
        let commit = |picks: &Vec<Index>| Touched { paths: pick(&files, picks), ..Touched::default() };
        let commits: Vec<Touched> = commits.iter().map(commit).collect();
        let policy = load(&propose(&Survey { files: &files, commits: &commits, ..Survey::default() }));
        prop_assert!(policy.lanes.len() <= 20 && files.iter().all(|file| policy.lane_needed(file) != Some(None)));
    }
}
