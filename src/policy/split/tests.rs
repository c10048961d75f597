use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::events::Scope;
use crate::platform::git::{Change, RepoPath};
use crate::policy::lanes::{Case, Held, Mode, Policy, judge};

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Repeats the paths for each of the names, with that name in the place of `NAME`.
fn for_each(names: &str, paths: &str) -> Vec<String> {
    names.split(' ').flat_map(|name| words(&paths.replace("NAME", name))).collect()
}

fn for_each_number(count: usize, paths: &str) -> Vec<String> {
    (0..count).flat_map(|number| words(&paths.replace('N', &number.to_string()))).collect()
}

fn lane_names(draft: &Draft) -> String {
    let mut names: Vec<&str> = draft.lanes.iter().map(|lane| lane.name.as_str()).collect();
    names.sort_unstable();
    names.join(" ")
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
    draft.load().unwrap_or_else(|why| panic!("{why}\n{}", draft.yaml()))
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

const DOZEN: &str = "accounts auth billing cart catalog categories gift_cards orders payments reviews search status";
const LAYERS: &str = "backend/app/api/NAME.py backend/app/domains/NAME/service.py backend/app/domains/NAME/flows.py \
    backend/app/schemas/NAME.py frontend/src/features/NAME/index.tsx";
const SPINE: &str = "README.md backend/pyproject.toml backend/app/main.py frontend/package.json frontend/src/App.tsx";

#[test]
fn a_dozen_features_across_layers_are_a_dozen_lanes_with_little_history_or_more() {
    let files = [for_each(DOZEN, LAYERS), words(SPINE)].concat();
    let young = Survey { files: &files, packages: &words("backend frontend"), ..Survey::default() };
    assert_eq!(
        lane_names(&propose(&young)),
        "accounts auth billing cart catalog categories gift-cards orders payments platform reviews search status"
    );
    let commit = |name| Touched { paths: for_each(name, LAYERS), ..Touched::default() };
    let commits: Vec<Touched> = DOZEN.split(' ').cycle().take(60).map(commit).collect();
    for survey in [young, Survey { commits: &commits, ..young }] {
        for name in DOZEN.split(' ') {
            let paths = for_each(name, LAYERS).join(" ");
            assert_eq!(lanes(&survey, &paths), [name; 5].join(" ").replace('_', "-"));
        }
    }
}

#[test]
fn a_feature_is_found_however_each_layer_spells_it() {
    let files = words(
        "server/auth/tokens.py web/hooks/useAuth.ts web/store/authStore.ts server/api/payments.py server/db/payment.py \
         server/api/payment_hooks.py web/pages/PaymentPage.tsx server/api/author.py server/main.py",
    );
    assert_eq!(
        lanes(
            &Survey { files: &files, ..Survey::default() },
            "web/hooks/useAuth.test.ts server/api/payment_hooks.py web/pages/PaymentPage.tsx server/api/author.py"
        ),
        "auth payments payments platform"
    );
}

#[test]
fn a_feature_may_add_its_first_tests_and_documents_and_a_dependency() {
    let files = [for_each(DOZEN, LAYERS), words(SPINE)].concat();
    let survey = Survey { files: &files, ..Survey::default() };
    assert_eq!(
        lanes(
            &survey,
            "backend/tests/test_payment_retry.py tests/test_gift_cards.py docs/gift-cards.md docs/categories.md"
        ),
        "payments gift-cards gift-cards categories"
    );
    assert_eq!(
        lanes(&survey, "backend/pyproject.toml frontend/package.json README.md"),
        "any any any"
    );
}

#[test]
fn new_tests_and_documents_are_expected_where_the_others_are_and_named_as_they_are() {
    let others = "tests/unit/test_cart.py tests/cart/test_totals.py frontend/e2e/CartPage.spec.ts docs/guides/cart.md docs/index.md";
    let files = [for_each(DOZEN, LAYERS), words(others)].concat();
    let survey = Survey { files: &files, ..Survey::default() };
    assert_eq!(lanes(&survey, others), "cart cart cart cart platform");
    assert_eq!(
        lanes(
            &survey,
            "tests/unit/test_orders.py tests/orders/test_new.py frontend/e2e/OrderList.spec.ts docs/guides/orders.md"
        ),
        "orders orders orders orders"
    );
}

#[test]
fn a_test_beside_other_code_is_not_taken_for_its_name() {
    let others = "tools/export/main.py tools/export/tests/test_cart.py";
    let files = [for_each(DOZEN, LAYERS), words(others)].concat();
    assert_eq!(lanes(&Survey { files: &files, ..Survey::default() }, others), "platform platform");
}

#[test]
fn the_two_sides_inside_src_are_two_lanes() {
    let files = words("README.md src/backend/api.py src/frontend/app.js");
    let paths = ["src/backend/api.py", "src/frontend/app.js"];
    for draft in [propose(&Survey { files: &files, ..Survey::default() }), Draft::generic()] {
        let policy = load(&draft);
        let lanes = paths.map(|path| policy.lane_needed(path).flatten().unwrap().as_str());
        assert_eq!(lanes, ["backend", "frontend"]);
    }
}

#[test]
fn a_library_keeps_its_name_its_tests_and_its_documents_and_its_manifest_is_open() {
    let modules = "src/marvellous/NAME.py tests/test_marvellous/test_NAME.py docs/NAME.rst";
    let others = "src/marvellous/__init__.py docs/index.rst docs/conf.py pyproject.toml uv.lock .github/workflows/tests.yaml";
    let files = [for_each("signer timed encoding serializer", modules), words(others)].concat();
    let kinds = [
        ("a", "pyproject.toml .github/workflows/tests.yaml"),
        ("a", ".github/workflows/tests.yaml"),
        ("a", "docs/index.rst docs/conf.py"),
        ("a", "docs/index.rst docs/signer.rst"),
        (
            "a",
            "src/marvellous/signer.py src/marvellous/timed.py src/marvellous/encoding.py src/marvellous/serializer.py",
        ),
        (
            "a",
            "src/marvellous/__init__.py src/marvellous/signer.py tests/test_marvellous/test_timed.py",
        ),
    ];
    for commits in [Vec::new(), history(&kinds, 20)] {
        let survey = Survey { files: &files, commits: &commits, ..Survey::default() };
        assert_eq!(
            lanes(
                &survey,
                "src/marvellous/signer.py docs/serializer.rst docs/signer.rst tests/test_marvellous/test_new.py tests/test_new.py pyproject.toml uv.lock"
            ),
            "marvellous marvellous marvellous marvellous marvellous any any"
        );
    }
}

#[test]
fn where_manifests_are_many_only_those_that_several_lanes_need_are_open() {
    let files = [
        words("package.json web/package.json"),
        for_each("cart search", "api/NAME.py web/NAME/page.tsx"),
    ]
    .concat();
    assert_eq!(
        lanes(&Survey { files: &files, ..Survey::default() }, "package.json web/package.json"),
        "any any"
    );
    let files = for_each("mail pay", "svc/NAME/go.mod svc/NAME/main.go");
    assert_eq!(
        lanes(&Survey { files: &files, ..Survey::default() }, "svc/mail/go.mod svc/pay/go.mod"),
        "mail pay"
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
        (
            &words("lib/money/ svc/pay/ {docs/,tests/}money* {docs/,tests/}pay*"),
            &words("@shop/pay")
        )
    );
}

#[test]
fn only_what_no_lane_could_own_is_open() {
    let mut kinds = FEATURES.repeat(3);
    let with_main = FEATURES.map(|(_, paths)| format!("{paths} api/main.py Cargo.lock"));
    kinds.extend(
        with_main.iter().map(|it| ("a", it.as_str())).chain([("a", "README.md")].repeat(3)),
    );
    let commits = history(&kinds, 20);
    let zones = |files: &[String]| -> Vec<(String, Mode)> {
        let draft = propose(&Survey { files, commits: &commits, ..Survey::default() });
        draft.zones.iter().map(|zone| (zone.paths.join(" "), zone.mode)).collect()
    };
    let expected = [
        ("db/migrations/", Mode::AppendOnly),
        ("Cargo.lock", Mode::Open),
        ("CHANGELOG.md", Mode::Open),
        ("web/client.gen.ts", Mode::Open),
    ];
    let mut expected = expected.map(|(paths, mode)| (paths.to_owned(), mode)).to_vec();
    assert_eq!(zones(&words(SHOP)), expected);

    // The hub is opened only in a repository that is large enough to stay within its share of open files.
    expected.push(("api/main.py".to_owned(), Mode::Open));
    assert_eq!(zones(&[words(SHOP), for_each_number(100, "web/public/N.png")].concat()), expected);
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

/// The layout gives at most 30 features and 12 areas, and lanes for the docs and for the rest.
const MOST_FROM_LAYOUT: usize = 44;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn any_repository_gets_a_lane_file_that_loads_and_owns_every_file(
        names in prop::collection::vec("(policy|null|error|tests|docs|api|cart|carts?\\.py|test_cart\\.py|Cart\\.md|package\\.json|1|migrations|0001|a\\.lock|generated|[a-cA-Cé修 .:#*?,!'\"(){}\\[\\]@&|>%~`\\\\-]{1,4})", 2..16),
        paths in prop::collection::vec(prop::collection::vec(any::<Index>(), 1..4), 1..40),
        commits in prop::collection::vec(prop::collection::vec(any::<Index>(), 1..4), 0..80),
    ) {
        let files = valid_files(&names, &paths);
        prop_assume!(!files.is_empty());
        let commit = |picks: &Vec<Index>| Touched { paths: pick(&files, picks), ..Touched::default() };
        let commits: Vec<Touched> = commits.iter().map(commit).collect();
        let policy = load(&propose(&Survey { files: &files, commits: &commits, ..Survey::default() }));
        let most_lanes = if commits.len() < LITTLE_HISTORY { MOST_FROM_LAYOUT } else { 20 };
        prop_assert!(policy.lanes.len() <= most_lanes);
        prop_assert!(files.iter().all(|file| policy.lane_needed(file) != Some(None)));
    }
}

#[test]
fn a_task_may_add_a_test_or_a_document_of_any_name_and_change_no_other_lanes() {
    let files =
        [for_each(DOZEN, LAYERS), words("backend/tests/test_auth.py docs/auth.md")].concat();
    let policy = load(&propose(&Survey { files: &files, ..Survey::default() }));
    let scope = Scope { lanes: vec!["cart".parse().unwrap()], ..Scope::default() };
    let is_allowed = |path: &str, added| {
        let changes = &[Change { path: RepoPath::new(path.as_bytes()), added }];
        let case =
            Case { scope: &scope, changes, held: &Held::default(), permits: &[], quality: None };
        judge(&policy, &case).unwrap().violations.is_empty()
    };
    assert!(
        is_allowed("backend/tests/test_retry.py", true) && is_allowed("docs/how/retry.md", true)
    );
    assert!(
        !is_allowed("backend/tests/test_auth.py", false) && !is_allowed("backend/retry.py", true)
    );
}

#[test]
fn a_features_pages_are_its_own_inside_another_large_feature() {
    let files = [
        for_each("sites sessions items", "api/NAME/route.ts queries/NAME/get.ts"),
        for_each_number(45, "pages/sites/partN.tsx"),
        for_each_number(200, "lib/fileN.ts"),
        words("pages/sites/[id]/sessions/List.tsx api/[slug]/route.ts pages/[slug]/page.tsx"),
    ]
    .concat();
    let survey = Survey { files: &files, ..Survey::default() };
    let paths = "pages/sites/part1.tsx pages/sites/[id]/sessions/List.tsx api/items/route.ts";
    assert_eq!(lanes(&survey, paths), "sites sessions items");
    assert!(!lane_names(&propose(&survey)).contains("slug"));
}
