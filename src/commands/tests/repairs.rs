use super::kit::*;
use crate::commands::repairs;
use crate::limits;

fn running() -> Vec<Event> {
    events![reader_queued("job"), attempt_started("job", 1)]
}

#[test]
fn each_finding_about_the_processes_of_a_job_is_recorded_once() {
    let job: JobId = id("job");
    let state = given![running()];
    let orphaned = Event::JobOrphaned { job: job.clone() };
    let unresolved = Event::TreeUnresolved { job: job.clone() };
    let confirmed = Event::TreeConfirmedDead { job: job.clone() };
    records(repairs::orphaned(&state, &job), orphaned.clone());
    records(repairs::unresolved(&state, &job), unresolved.clone());
    records(repairs::confirm_dead(&state, &job), confirmed.clone());

    let state = after(&state, events![orphaned, unresolved, confirmed]);
    records_nothing(repairs::orphaned(&state, &job));
    records_nothing(repairs::unresolved(&state, &job));
    records_nothing(repairs::confirm_dead(&state, &job));
}

#[test]
fn a_job_that_has_ended_needs_no_repair() {
    let state = given![reader_queued("job"), ran("job", EndState::Done)];
    records_nothing(repairs::orphaned(&state, &id("job")));
    refuses(repairs::unresolved(&state, &id("job")), Code::Outdated, "ended already");
    refuses(repairs::confirm_dead(&state, &id("job")), Code::Outdated, "ended already");
}

#[test]
fn only_a_job_that_never_started_gets_a_new_supervisor() {
    let revive = |state: State| repairs::revive(&state, &id("job"), &me(), other());
    let revived = |supervisor| Event::JobRevived { job: id("job"), supervisor };
    records(revive(given![reader_queued("job")]), revived(other()));
    for since in [
        attempt_started("job", 1),
        events![Event::StopRequested { job: id("job") }],
        events![revived(other())],
        vec![revived(me()); limits::REVIVALS.into()],
    ] {
        refuses(revive(given![reader_queued("job"), since]), Code::Outdated, "another supervisor");
    }
}

#[test]
fn a_person_confirms_the_death_only_of_the_process_that_holds_the_task() {
    let confirm =
        |process| repairs::confirm_holder_dead(&given![driven("a", plain())], &id("a"), &process);
    records(confirm(me()), Event::HolderConfirmedDead { task: id("a"), process: me() });
    refuses(confirm(other()), Code::Outdated, "does not hold");
}

#[test]
fn a_job_is_archived_once_and_only_after_its_end() {
    let copy = |state: &State| [state.board.job(&id("job")).unwrap().clone()];
    let state = given![running()];
    refuses(repairs::archive(&state, &copy(&state)), Code::Outdated, "has not ended");
    let state = given![reader_queued("job"), ran("job", EndState::Done)];
    let archived = Event::JobArchived { job: id("job") };
    records(repairs::archive(&state, &copy(&state)), archived.clone());
    records_nothing(repairs::archive(&after(&state, archived), &copy(&state)));
}
