//! A forge that fails or is asked too much, which only a stand-in can play.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::server::OnLine;
use crate::stand_in::{StandIn, Trouble};
use crate::support::*;
use crate::team::Team;

#[test]
fn github_is_followed_through_trouble() {
    nothing_is_missed_or_repeated(Team::on_github());
}

#[test]
fn gitlab_is_followed_through_trouble() {
    nothing_is_missed_or_repeated(Team::on_gitlab());
}

fn nothing_is_missed_or_repeated((team, forge): (Team, StandIn)) {
    let comment =
        |text| team.forge.review(1, "lead", "", &[OnLine { path: "menu", line: 1, text }]);
    team.follow_menu("--follow");

    forge.set_trouble(Some(Trouble::Outage));
    comment("In the outage");
    team.until_it_says("menu", "cannot be followed just now");
    forge.set_trouble(None);
    team.until_events("comment.replied", 1);

    forge.set_trouble(Some(Trouble::RateLimitUntil(Instant::now() + Duration::from_secs(6))));
    comment("Over the limit");
    team.until_events("comment.replied", 2);
    assert!(forge.seen().iter().filter(|it| [403, 429].contains(&it.status)).count() <= 1);

    forge.set_trouble(Some(Trouble::LostAnswers));
    comment("With its reply unconfirmed");
    team.until_events("comment.replied", 3);

    team.kill_follower();
    comment("With no follower");
    for view in [&["board"][..], &["inbox"], &["status", "menu"]] {
        team.run(view).ok().says("lanelog repair");
    }
    team.run(&["repair"]).ok();
    team.until_events("comment.replied", 4);
    assert_eq!(team.comments(&["state"]), json!(vec![["addressed"]; 4]));
    assert_eq!((team.told().len(), team.forge.comments_of_dev(1).len()), (4, 4));
}

#[test]
fn fifty_pull_requests_stay_under_a_fifth_of_githubs_hourly_limit() {
    const HOURLY_LIMIT: usize = 5_000;
    const TURNS: usize = 5;
    let (team, forge) = Team::on_github();
    let usual_pause = lanelog::policy::config::Forge::default().poll_s.get() as usize;
    let turns_in_an_hour = 3_600 / usual_pause;
    team.set("forge.poll_s", &usual_pause.to_string());
    for number in 0..50 {
        let name = format!("dish{number}");
        team.go(&name, &format!("touch {name}"), &["--pr", "--follow", "--bg"]).ok();
    }
    team.until_events("pr.observed", 50);
    team.set("forge.poll_s", "1");
    team.kill_follower();

    // Each turn starts with the list of changes. In its first, the new follower reads everything.
    let before = forge.seen().len();
    team.run(&["repair"]).ok();
    let starts = || {
        let seen = forge.seen().into_iter().enumerate().skip(before);
        seen.filter(|(_, it)| it.path.ends_with("/pulls")).map(|(at, _)| at).collect::<Vec<_>>()
    };
    for turn in 1..=TURNS + 1 {
        eventually("the next turn", || starts().len() > turn);
    }
    assert_eq!(team.processes_running("follow").len(), 1);
    let quiet = &forge.seen()[starts()[1]..starts()[TURNS + 1]];
    assert!(quiet.len() * turns_in_an_hour / TURNS < HOURLY_LIMIT / 5, "{quiet:#?}");
    // GitHub does not even count these.
    assert!(quiet.iter().all(|it| it.status == 304), "{quiet:#?}");
}
