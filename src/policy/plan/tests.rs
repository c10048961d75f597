use proptest::prelude::*;

use super::*;
use crate::error::{Code, Result};
use crate::events::EngineName;
use crate::policy::lanes::{LANE_FILE, Layout, Sources};

/// Calls `use_them` with a project that has two lanes, and a neighbour `../app` that has the lane `ui`.
pub(super) fn in_shop<T>(earlier: &Plan, use_them: impl FnOnce(&Surroundings) -> T) -> T {
    let policy = |lanes| {
        let sources = Sources::new(&Layout::new(None).unwrap(), Default::default());
        sources.with(LANE_FILE, lanes).load().unwrap()
    };
    use_them(&Surroundings {
        policy: &policy("lanes: {cart: {allow: cart/}, search: {allow: search/}}"),
        engines: &[EngineName::claude(), EngineName::codex()],
        usual_engine: None,
        engine_of: &|model| (model == "opus").then(EngineName::claude),
        read_brief: &|path| match path {
            "a.md" => Ok(b"From a file".to_vec()),
            _ => Err(std::io::Error::other(format!("cannot read {path}"))),
        },
        find_repo: &|path| match path {
            "." => Ok(None),
            "../app" => {
                let policy = policy("lanes: {ui: {allow: ui/}, cart: {allow: cart/}}").into();
                Ok(Some(OtherRepo { root: "app".into(), policy }))
            }
            _ => Err(Code::NoRepository.because("there is no repository").hint("name one")),
        },
        earlier,
        is_taken: &|name| name.as_str() == "taken",
    })
}

pub(super) fn read(text: &str) -> Result<Plan> {
    in_shop(&Plan::default(), |around| load("plan.yaml", text.as_bytes(), around))
}

fn read_checklist(text: &str) -> Result<Plan> {
    in_shop(&Plan::default(), |around| load("TODO.md", text.as_bytes(), around))
}

/// Returns a text such as `a, b<a`, for a task `b` that comes after `a`.
fn outline(plan: &Plan) -> String {
    let task = |task: &Planned| {
        let after: String = task.after.iter().map(|key| format!("<{key}")).collect();
        format!("{}{after}", task.key)
    };
    Vec::from_iter(plan.tasks.iter().map(task)).join(", ")
}

#[test]
fn tasks_may_be_a_list_and_need_only_a_brief() {
    let plan = read(
        "tasks:\n- Add a table\n- {id: use, brief: Use it, after: Add a table, done: [It works, So do tests]}\n\
         - {name: add-table, brief: More}\n- brief: Taken\n  after: use",
    )
    .unwrap();
    assert_eq!(outline(&plan), "add-table-2, use<add-table-2, add-table, taken-2<use");
    assert_eq!(plan.tasks[1].brief, "Use it\n\n## Done when\n\n- It works\n- So do tests\n");
    assert_eq!(read("tasks: {a: Do it}").unwrap().tasks[0].brief, "Do it");
    let twice = read("tasks:\n- {name: a, brief: A}\n- {name: a, brief: B}").unwrap_err();
    assert!(twice.to_string().contains("plan.yaml:3:10: the task on line 2 is named `a` too"));
}

const CHECKLIST: &str = "\
# Coupons

Some words first.

- [x] Agree on the design
  - [ ] Write the design down
- [ ] Add a table
  It has two columns:

  ```sql
  - [ ] not a task
  lane: none
  ```
  - [ ] with an index
    allow: search/
  lane: cart
* [ ] Use the table
  - after: Add a table, write-design-down, Agree on the design

After: every order shows its coupon.

- A plain note
- [ ] ~~Drop the table~~
  - [ ] and its index

<!--
- [ ] Commented out
-->

## In order

1. [ ] First
2. [X] Second
3. [ ] Third
   repo: ../app
   Lane: ui
";

#[test]
fn a_checklists_unticked_items_are_tasks_and_the_text_under_each_is_its_brief() {
    let plan = read_checklist(CHECKLIST).unwrap();
    assert_eq!(
        outline(&plan),
        "write-design-down, add-table, use-table<add-table<write-design-down, first, third<first"
    );
    let parts =
        plan.tasks.iter().map(|task| task.brief.split_once("\n\nThis is listed under: ").unwrap());
    let (briefs, places): (Vec<&str>, Vec<&str>) = parts.unzip();
    assert_eq!([places[0], places[4]], ["Coupons > Agree on the design", "Coupons > In order"]);
    let table = "Add a table\nIt has two columns:\n\n```sql\n- [ ] not a task\nlane: none\n```\n- [ ] with an index\n  allow: search/";
    let used = "Use the table\n\nAfter: every order shows its coupon.";
    assert_eq!(briefs, ["Write the design down", table, used, "First", "Third"]);
    assert_eq!(plan.tasks[1].scope.lanes[0].as_str(), "cart");
    assert_eq!(plan.tasks[4].scope.lanes[0].as_str(), "ui");
    assert_eq!(plan.tasks[4].repo, Some("app".into()));
    for saved in [
        CHECKLIST.replace('\n', "\r\n"),
        CHECKLIST.replace('\n', "\r"),
        format!("\u{feff}{}", CHECKLIST.replace("- [ ] ", "-\u{a0}[\u{a0}]\u{a0}")),
    ] {
        assert_eq!(read_checklist(&saved).unwrap(), plan);
    }
}

#[test]
fn an_item_that_is_mistyped_is_never_dropped_in_silence() {
    for item in
        ["-[ ] B", "- [] B", "[ ] B", "- [ ]B", "- [~] B", "• [ ] B", "☐ B", "### [ ] B", "- [?] B"]
    {
        let error = read_checklist(&format!("- [ ] A\n{item}\n")).unwrap_err().to_string();
        assert!(error.contains("TODO.md:2:1: this is not quite an item"), "{item}: {error}");
    }
    for (text, cause) in [
        ("- [ ] ~~Redis~~ -> use Postgres", "only partly struck out"),
        ("<details><summary>Later</summary>\n- [ ] B", "for code or HTML"),
        ("## Next\n\n    - [ ] B", "for code or HTML"),
        ("```sql\nselect 1\n\n- [ ] B", "for code or HTML"),
    ] {
        let error = read_checklist(&format!("- [ ] A\n\n{text}\n")).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    assert!(read_checklist("Notes").unwrap_err().to_string().contains("has no checklist"));
    assert_eq!(read_checklist("- [x] A\n- [1] B\n").unwrap().tasks, []);
}

#[test]
fn a_numbered_list_keeps_its_order_across_text_and_phases() {
    let interrupted = "1. [ ] One\n\nSome words.\n\n2. [ ] Two\n\n# Other\n\n1. [ ] Alone";
    assert_eq!(outline(&read_checklist(interrupted).unwrap()), "one, two<one, alone");
    let phases = "1. First\n   - [ ] X\n   - [ ] Y, z\n2. Empty\n3. Last\n   - [ ] V\n   - [ ] W\n     after: Y, z";
    assert_eq!(outline(&read_checklist(phases).unwrap()), "x, y-z, v<x<y-z, w<y-z");
}

#[test]
fn an_item_like_one_that_was_ticked_is_new_work() {
    let again = |earlier: &Plan, text: &str| {
        in_shop(earlier, |it| load("TODO.md", text.as_bytes(), it)).unwrap()
    };
    let mistyped = read_checklist("- [ ] Fix teh parser\n- [ ] Add get\n- [ ] Do 1").unwrap();
    let corrected = again(&mistyped, "- [ ] Fix the parser.\n- [ ] Add set\n- [ ] Do 12");
    assert_eq!(outline(&corrected), "fix-teh-parser, add-set, do-12");
    let first = read_checklist("- [ ] Write tests").unwrap();
    let second = again(&first, "- [x] Write tests\n- [ ] Write tests");
    assert_eq!(outline(&second), "write-tests-2");
    assert_eq!(again(&second, "- [x] Write tests\n- [ ] Write tests"), second);
}

#[test]
fn a_task_keeps_its_name_when_others_go_and_a_new_one_never_takes_an_old_name() {
    let item = |place| format!("- [ ] Fix the broken login page test {place}\n");
    let first = read_checklist(&(item("on Linux") + &item("on macOS"))).unwrap();
    let edited = item("on Windows") + &item("on macOS") + "  It needs a Mac.\n";
    let second = in_shop(&first, |around| load("TODO.md", edited.as_bytes(), around)).unwrap();
    assert_eq!(outline(&first), "fix-broken-login-page, fix-broken-login-page-2");
    assert_eq!(outline(&second), "fix-broken-login-page-3, fix-broken-login-page-2");
}

#[test]
fn a_task_in_another_repository_has_that_ones_lanes() {
    let plan = read(
        "tasks:\n  a: {brief: A, lane: cart, repo: .}\n  b: {brief: B, lane: cart, repo: ../app}",
    )
    .unwrap();
    assert_eq!(plan.tasks[0].clash(&plan.tasks[1]), None);
    let error =
        read("tasks:\n  a: {brief: A, lane: search, repo: ../app}\n  b: {brief: B, repo: ../ap}");
    let error = error.unwrap_err().to_string();
    assert!(
        error.contains("there is no lane `search`") && error.contains("../ap: there is no repo")
    );
}

#[test]
fn a_file_that_was_pasted_from_a_page_is_refused_with_the_cause() {
    for (text, cause) in [
        ("```yaml\ntasks: {a: A}\n```", "lines of backticks"),
        ("defaults:\n  fix:\u{a0}2\ntasks: {a: A}", "no-break space"),
        ("tasks:\n  a:\n    brief: A\n    lane:\u{a0}cart\n    fix: 1", "no-break space"),
        ("tasks:\n  a:\n    brief:\u{a0}A", "a plain space after each colon"),
        ("tasks:\n- lane:cart\n  brief:A", "a plain space after each colon"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_list_of_mistakes_is_cut_with_a_count() {
    let tasks: String = (0..200).map(|n| format!("  t{n}: {{brief: x, after: u{n}}}\n")).collect();
    let error = read(&format!("tasks:\n{tasks}")).unwrap_err().to_string();
    assert!(error.ends_with("\nand 160 more") && error.len() < 4000, "{error}");
}

#[test]
fn a_task_takes_what_it_leaves_out_from_the_defaults() {
    let plan = read(
        "defaults: {engine: codex, fix: 3, lane: cart}\ntasks:\n  a: {brief_file: a.md}\n  \
         b: {brief: B, after: [a, a], engine: auto, model: opus, fix: 0, lane: [], allow: search/x/, review: true}",
    )
    .unwrap();
    let [a, b] = &plan.tasks[..] else { panic!() };
    assert_eq!(
        (&*a.brief, a.order.fix, a.order.engine.clone(), a.scope.lanes.len()),
        ("From a file", 3, Some(EngineName::codex()), 1)
    );
    assert_eq!(
        (b.after.len(), b.order.fix, b.order.engine.clone(), b.order.review),
        (1, 0, Some(EngineName::claude()), true)
    );
    assert_eq!((b.scope.lanes.len(), b.scope.around[0].as_str()), (0, "search"));
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    let text = "\
defaults: {engine: codx, gate: make}
tasks:
  a: {brief: A, after: c, lane: carts}
  b: {brief: B, after: [a, zebra], fix: many}
  c: {brief: C, after: b, reveiw: true}
  d: {lane: cart search}
  a: {brief: Again}
  e: {brief_file: gone.md, after: e, model: --yolo}
  Not A Name: {brief: ' ', allow: '!x'}
  f: [Do it]
  g: {brief: G, brief_file: a.md, seat: SR9}
  h: {brief: Add coupons, review, needs: a, lane: cart, allow: search/x/}
  i:
    brief: Fix issue #12 in the cart
";
    insta::assert_snapshot!(read(text).unwrap_err().to_string());
    for empty in ["", "tasks:", "tasks: {}", "tasks: []", "- a"] {
        assert!(read(empty).unwrap_err().to_string().contains("1 mistake"), "{empty}");
    }
}

#[test]
fn a_plan_may_be_one_long_chain_up_to_its_limit() {
    let chain = |n| {
        (1..n).fold("tasks:\n  t0: {brief: x}\n".to_owned(), |text, n| {
            text + &format!("  t{n}: {{brief: x, after: t{}}}\n", n - 1)
        })
    };
    assert_eq!(Graph::of(&read(&chain(2000)).unwrap()).chain[0], 2000);
    assert!(read(&chain(2001)).unwrap_err().to_string().contains("limit of 2,000 tasks"));
}

#[test]
fn the_longest_chain_goes_first_and_a_lane_takes_turns() {
    let plan = read("tasks:\n  x: {brief: x, lane: cart}\n  a: {brief: x, lane: cart}\n  b: {brief: x, after: a}\n  y: {brief: x}").unwrap();
    let turns = Graph::of(&plan).forecast(&plan, 5);
    assert_eq!(Vec::from_iter(turns.iter().map(|turn| turn.step)), [2, 1, 2, 1]);
    assert_eq!(turns[0].behind, Some((1, "lane cart".to_owned())));
}

#[test]
fn tasks_that_wait_for_one_engine_leave_room_for_another() {
    let mut slots = Slots::new(2);
    let claude = EngineName::claude();
    let codex = EngineName::codex();
    slots.take(&claude, 1);
    assert_eq!((slots.room_on(&claude), slots.room_on(&codex)), (Room::InLine, Room::Free));
    slots.take(&claude, 1);
    assert_eq!((slots.room_on(&claude), slots.room_on(&codex)), (Room::None, Room::Free));
    slots.take(&codex, 4);
    assert_eq!(slots.room_on(&codex), Room::InLine);
}

#[test]
fn a_plan_has_one_name_however_it_is_spelt() {
    for (typed, name) in [
        ("plan", "plan"),
        ("Q3 shop", "plan-q3-shop"),
        ("plan-shop", "plan-shop"),
        ("shop.plan", "plan-shop"),
        ("計画", "plan"),
    ] {
        assert_eq!(slug(typed).as_str(), name);
    }
}

proptest! {
    #[test]
    fn a_forecast_keeps_every_dependency_lane_and_slot(tasks in prop::collection::vec((0..3usize, any::<u32>()), 1..20), slots in 1..5usize) {
        let line = |(n, (lane, after)): (usize, &(usize, u32))| {
            let after = (n + 1..tasks.len()).filter(|later| after >> later & after >> (later + 7) & 1 == 1).map(|later| format!("t{later}"));
            format!("  t{n}: {{brief: x, lane: [{}], after: [{}]}}\n", ["", "cart", "search"][*lane], Vec::from_iter(after).join(","))
        };
        let plan = read(&format!("tasks:\n{}", tasks.iter().enumerate().map(line).collect::<String>())).unwrap();
        let graph = Graph::of(&plan);
        let steps = Vec::from_iter(graph.forecast(&plan, slots).iter().map(|turn| turn.step));
        for (n, step) in steps.iter().enumerate() {
            let with = Vec::from_iter((0..steps.len()).filter(|other| *other != n && steps[*other] == *step));
            prop_assert!(*step > 0 && with.len() < slots && graph.after(n).all(|earlier| steps[earlier] < *step && graph.chain[earlier] > graph.chain[n]));
            prop_assert!(tasks[n].0 == 0 || with.iter().all(|other| tasks[*other].0 != tasks[n].0));
        }
    }
}
