use proptest::prelude::*;

use super::*;
use crate::error::Result;
use crate::events::EngineName;
use crate::policy::lanes::{LANE_FILE, Layout};

fn read(text: &str) -> Result<Plan> {
    let lanes = "lanes: {cart: {allow: cart/}, search: {allow: search/}}";
    let policy = crate::policy::lanes::Sources::new(&Layout::new(None)?, Default::default())
        .with(LANE_FILE, lanes)
        .load()?;
    let around = Surroundings {
        policy: &policy,
        engines: &[EngineName::claude(), EngineName::codex()],
        engine_of: &|model| (model == "opus").then(EngineName::claude),
        read_brief: &|path| match path {
            "a.md" => Ok(b"From a file".to_vec()),
            _ => Err(std::io::Error::other(format!("cannot read {path}"))),
        },
    };
    load("plan.yaml", text.as_bytes(), &around)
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
  f: Do it
  g: {brief: G, brief_file: a.md, seat: SR9}
  h: {brief: Add coupons, review, needs: a, lane: cart, allow: search/x/}
  i:
    brief: Fix issue #12 in the cart
";
    insta::assert_snapshot!(read(text).unwrap_err().to_string());
    for empty in ["", "tasks:", "tasks: {}", "tasks: [a]", "- a"] {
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
