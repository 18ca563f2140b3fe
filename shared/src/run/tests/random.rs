//! Random graphs under random events, with repeats, commands and restarts.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::condition::{Condition, Macro};
use crate::project::{Flow, Node};
use crate::properties::{Location, Origin, Property};

#[derive(Clone, Debug)]
struct Sketch {
    /// Bit N makes the Nth node of its flow a parent.
    parents: u8,
    condition: Option<&'static str>,
    retries: u8,
    embeds: bool,
    is_disabled: bool,
}

fn sketches() -> impl Strategy<Value = Vec<Vec<Sketch>>> {
    let conditions = prop::sample::select(vec!["all_done", "one_failed", "one_success", "all_failed", "1 > 2"]);
    let node = (
        any::<u8>(),
        prop::option::weighted(0.3, conditions),
        0..3u8,
        prop::bool::weighted(0.25),
        prop::bool::weighted(0.1),
    );
    let node = node.prop_map(|(parents, condition, retries, embeds, is_disabled)| Sketch {
        parents,
        condition,
        retries,
        embeds,
        is_disabled,
    });
    prop::collection::vec(prop::collection::vec(node, 1..7), 1..4)
}

/// Each flow may embed the one before it, and the last is run.
fn build(flows: &[Vec<Sketch>]) -> (Arc<Plan>, Vec<String>) {
    let mut project = Project::default();
    for (level, sketches) in flows.iter().enumerate() {
        let first = project.nodes.len();
        for (at, sketch) in sketches.iter().enumerate() {
            let settings = [("retries", sketch.retries), ("retry.backoff", sketch.parents % 2 * 50)];
            project.nodes.push(Node {
                name: format!("{}{at}", if sketch.is_disabled { "off" } else { "n" }).into(),
                job_type: "command".into(),
                location: Location { file: "main.flow".into(), line: 1 },
                depends_on: (0..at)
                    .filter(|parent| sketch.parents >> parent & 1 == 1)
                    .map(|parent| first + parent)
                    .collect(),
                condition: sketch.condition.map(|text| Condition::parse(text).unwrap()),
                embeds: level.checked_sub(1).filter(|_| sketch.embeds),
                properties: settings
                    .iter()
                    .map(|(key, value)| Property::new(*key, value.to_string(), Origin::Edit))
                    .collect(),
                scope: None,
                directory: "".into(),
            });
        }
        let is_end = |node: &usize| project.nodes.iter().all(|other| !other.depends_on.contains(node));
        project.flows.push(Flow { ends: (first..project.nodes.len()).filter(is_end).collect(), ..Flow::default() });
    }
    project.runnable.insert("main".into(), flows.len() - 1);
    let plan = Plan::new(project.into(), "main").unwrap();
    let disabled =
        plan.nodes().filter(|&node| plan.definition(node).name.starts_with("off")).map(|node| plan.id(node)).collect();
    (plan.into(), disabled)
}

/// What the workers have been given and have said.
#[derive(Default)]
struct Fleet {
    ever_bound: HashSet<(NodeId, u32)>,
    succeeded: HashSet<NodeId>,
    live: Vec<(NodeId, u32)>,
    said: Vec<Event>,
    was_reopened: bool,
}

impl Fleet {
    fn bind(&mut self, run: &mut Scenario) {
        let Some(node) = run.run.next_job() else { return };
        let plan = run.run.plan().clone();
        let number = run.run.attempt(node).number;
        assert!(self.ever_bound.insert((node, number)), "an attempt started twice");
        assert!(self.live.iter().all(|&(other, _)| other != node), "two attempts overlap");
        assert!(!self.succeeded.contains(&node), "a job ran again after it succeeded");
        assert!(self.live.len() < 3, "the run's limit was passed");
        for step in std::iter::once(node).chain(plan.containers(node)) {
            assert!(!plan.definition(step).name.starts_with("off"), "a disabled job started");
            for &parent in plan.parents(step) {
                let status = run.run.attempt(parent).status;
                if plan.status_macro(step) == Macro::AllSuccess {
                    assert!(
                        status.is_success() || self.was_reopened && status == Disabled,
                        "a job started after a parent that is {status}"
                    );
                } else {
                    // A pause can hold up the second cancelling of a branch that was not taken.
                    assert!(
                        status.is_finished() || self.was_reopened && run.run_status() == Paused,
                        "a job started while a parent is {status}"
                    );
                }
            }
        }
        run.run.bind(node, Binding::default());
        run.store();
        self.live.push((node, number));
    }

    fn finish(&mut self, run: &mut Scenario, pick: usize) {
        if self.live.is_empty() {
            return;
        }
        let (node, attempt) = self.live.swap_remove(pick % self.live.len());
        let outcome = match pick % 7 {
            0 => Outcome::failed("it broke"),
            1 => Outcome::Lost { reason: "gone".into() },
            2 | 3 if run.run.attempt(node).status == Killing => Outcome::Killed,
            _ => Outcome::Succeeded { outputs: Values::new() },
        };
        if matches!(outcome, Outcome::Succeeded { .. }) {
            self.succeeded.insert(node);
        }
        let at = run.now;
        self.said.extend([Event::Started { node, attempt, at }, Event::Finished { node, attempt, at, outcome }]);
        self.said.iter().rev().take(1 + pick % 2).rev().for_each(|event| run.apply(event.clone()).unwrap());
    }

    fn step(&mut self, run: &mut Scenario, action: u8, pick: usize) {
        let job = run.run.plan().id(NodeId((pick % run.run.plan().size()) as u32));
        match action {
            0..35 => self.bind(run),
            35..65 => self.finish(run, pick),
            65..73 if !self.said.is_empty() => {
                let before = run.effects.len();
                run.apply(self.said[pick % self.said.len()].clone()).unwrap();
                assert_eq!(run.effects.len(), before, "a repeated report changed something");
            }
            73..80 => run.run = run.restored(),
            80..84 => run.wait(30),
            84..86 => drop(run.ask(Command::Pause)),
            86..90 => drop(run.ask(Command::Resume)),
            90..94 => self.was_reopened |= run.ask(Command::RetryFailed).is_ok(),
            94..97 => self.was_reopened |= run.ask(Command::MarkDone { job, note: String::new() }).is_ok(),
            97..99 => drop(run.ask(Command::KillJob { job })),
            99 if pick.is_multiple_of(2) => drop(run.ask(Command::Cancel)),
            99 => {
                run.apply(Event::Abandoned { reason: "gone".into() }).unwrap();
                self.live.clear();
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_starts_before_its_dependencies_and_every_run_ends(
        flows in sketches(),
        action in prop::sample::select(vec![FailureAction::FinishCurrent, FailureAction::FinishPossible, FailureAction::CancelImmediately]),
        steps in prop::collection::vec((0..100u8, 0..1000usize), 0..120),
    ) {
        let (plan, disabled) = build(&flows);
        let options = RunOptions { disabled, params: values(&[("flow.num.job.threads", "3")]), ..on_failure(action) };
        let (mut run, mut fleet) = (Scenario::of(plan.clone(), options, Site::default()), Fleet::default());
        steps.into_iter().for_each(|(action, pick)| fleet.step(&mut run, action, pick));

        let _ = run.ask(Command::Resume);
        for _ in 0..plan.size() + 4 {
            if !run.run.is_finished() {
                run.wait(50);
                fleet.bind(&mut run);
                fleet.finish(&mut run, 6);
            }
        }
        prop_assert!(run.run.is_finished() && fleet.live.is_empty(), "the run is stuck as {}", run.run_status());
        prop_assert!(plan.nodes().all(|node| run.run.attempt(node).status.is_finished()));
        prop_assert!(run.stored.values().all(|attempt| attempt.status.is_finished()));
        let has_unhandled_failure = plan.jobs().any(|node| run.run.attempt(node).status == Failed && !run.run.is_handled(node));
        prop_assert!(!has_unhandled_failure || run.run_status() != Succeeded, "green although a job failed");
        prop_assert!(has_unhandled_failure || run.run.spec().abandoned.is_some() || run.run_status() != Failed, "failed although no job did");
    }
}
