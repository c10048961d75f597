//! Commands of a plan's runner, of its workers' follow-ups, and of a job that drafts one.

use lanelog::commands::{follow_ups, plans};

use super::*;

impl Step {
    pub(super) fn on_plan(&self, state: &State, serial: usize, anyone: &Process) -> Decision {
        if self.dice[0] > 50 {
            let job = JobQueued { access: Access::Read, ..self.job(serial, None) };
            let opened = TaskOpened { brief: None, ..self.opened(serial) };
            return jobs::queue_draft(state, opened, job, None, anyone);
        }
        let tasks = || state.board.tasks.values().filter(|it| it.project == self.project());
        let (file, retry) = ("plan.yaml".into(), self.dice[1] > 30);
        let frozen = PlanVersion {
            file,
            tickets: None,
            digest: digest(0),
            tasks: 3,
            max_parallel: None,
            retry,
            budget: None,
        };
        let freeze = |which| {
            plans::freeze(state, which, (frozen, Members::new()), TaskOptions::default(), anyone)
        };
        let Some(plan) = tasks().find(|it| it.plan().is_some()) else {
            return freeze(TaskRef::New(TaskOpened {
                slug: "plan".parse().unwrap(),
                ..self.opened(serial)
            }));
        };
        if let Some(held) = plan.open_follow_ups().next() {
            if self.dice[2] < 15 {
                return follow_ups::decline(state, &plan.id, held.id, Text::default());
            }
            let key = self.opened(serial).slug;
            let extension = follow_ups::Extension { before: digest(0), digest: digest(0), key };
            return follow_ups::accept(
                state,
                &plan.id,
                (held.id, Text::default()),
                extension,
                anyone,
            );
        }
        let Some(runner) = &plan.driver else { return freeze(TaskRef::Open(plan.id.clone())) };
        let (id, by) = (&plan.id, if self.stranger { anyone } else { &runner.process });
        let pause = Pause { reason: Text::default(), until: None, fix: Some(Text::default()) };
        match self.dice[1] % 10 {
            0 => plans::give_up(state, id, self.opened(serial).slug, Text::default(), by),
            // Left to chance, hardly any member would have a job.
            5 | 6 if state.members(plan).next().is_some() => {
                let mut state = state.clone();
                let member = state.members(plan).next().map(|task| task.id.clone());
                let queued = JobQueued { task: member, ..self.job(serial, None) };
                let job = queued.job.clone();
                state.apply(second(NOW), &Event::JobQueued(queued));
                follow_ups::propose(&state, &job, &[Text::new(&serial.to_string())])
            }
            4 => plans::restart(state, id, self.opened(serial).slug, by),
            1 | 2 => plans::pause(state, id, self.one_of(2, &[None, Some(pause)]), by),
            3 => plans::finish(
                state,
                id,
                1,
                (self.one_of(2, &[Outcome::Landed, Outcome::Stopped]), None),
                by,
            ),
            _ => {
                let on = tasks().filter(|it| it.desk().is_some()).map(|it| it.id.clone()).collect();
                let drive = self.drive(TaskRef::New(self.opened(serial)), by.clone());
                let stack = Some(Stack { base: oid(0), on });
                plans::enter(
                    state,
                    plans::InPlan {
                        plan: id.clone(),
                        after: Vec::new(),
                        upstream: [].into(),
                        stack,
                    },
                    drive,
                )
            }
        }
    }
}
