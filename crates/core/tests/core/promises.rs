//! Promises 1 to 4, over random sequences of commands, against a model that knows nothing of the state machine.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::json;
use visto_core::{
    Period, Timestamp,
    authority::{Caller, Person},
    delivery::{ClaimResult, Resolution, SendResult},
    lifecycle::{Command, Operation},
    request::{State, Verdict},
};

use crate::bench::{Bench, agent, person};

#[derive(Debug, Clone)]
enum Step {
    Pass(i64),
    /// To the millisecond, since that is where a `<` and a `<=` differ.
    PassToDeadline,
    Tick,
    Decide {
        who: usize,
        verdict: Verdict,
        on_old_digest: bool,
    },
    Revoke(usize),
    Revise {
        text: &'static str,
        renews: bool,
    },
    Withdraw,
    Begin,
    /// Ends one of the attempts or claims that are under way, not always the latest.
    Finish {
        which: usize,
        result: SendResult,
    },
    Resolve {
        who: usize,
        resolution: Resolution,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let results = [
        SendResult::Accepted,
        SendResult::NotDone,
        SendResult::NotDone,
        SendResult::Refused,
        SendResult::Conflict,
        SendResult::InDoubt,
        SendResult::InDoubt,
    ];
    let decide = |verdicts: &'static [Verdict]| {
        (0..CALLERS, select(verdicts), prop::bool::weighted(0.2))
            .prop_map(|(who, verdict, on_old_digest)| Step::Decide { who, verdict, on_old_digest })
    };
    prop_oneof![
        8 => (0..6000_i64).prop_map(Step::Pass),
        1 => Just(Step::PassToDeadline),
        2 => Just(Step::Tick),
        20 => decide(&[Verdict::Approve]),
        1 => decide(Verdict::ALL),
        1 => (0..3_usize).prop_map(Step::Revoke),
        4 => (select(&["first", "second", "third", " "][..]), any::<bool>()).prop_map(|(text, renews)| Step::Revise { text, renews }),
        1 => Just(Step::Withdraw),
        14 => Just(Step::Begin),
        12 => (0..3_usize, select(results.to_vec())).prop_map(|(which, result)| Step::Finish { which, result }),
        4 => (0..CALLERS, select(Resolution::ALL)).prop_map(|(who, resolution)| Step::Resolve { who, resolution }),
    ]
}

/// Three people with the permission, four without it, and the agent.
const CALLERS: usize = 8;

fn people() -> Vec<Person> {
    let entitled = ["one", "two", "three"].map(|name| person(name, &["approve"]));
    let admin = Person { admin: true, ..person("admin", &[]) };
    entitled
        .into_iter()
        .chain([
            admin,
            person("auditor", &["audit"]),
            person("other", &["other"]),
            person("scoped", &["approve@north"]),
        ])
        .collect()
}

#[derive(Default)]
struct Model {
    needed: usize,
    /// Those whose approval of each digest was accepted, and who held the permission then.
    approvers: BTreeMap<String, BTreeSet<usize>>,
    /// The same for a retry, by digest and attempt.
    askers: BTreeMap<(String, u32), BTreeSet<usize>>,
    digests: Vec<String>,
    /// Attempts or claims whose result is not yet reported: lease and digest.
    under_way: Vec<(u128, String)>,
    /// An attempt has arrived or may have, and no person has said otherwise.
    may_have_arrived: bool,
    first_attempt: BTreeMap<String, Timestamp>,
}

impl Model {
    /// The gate has just said "go".
    fn go(&mut self, bench: &Bench, lease: u128) {
        let digest = bench.digest();
        assert!(
            self.approvers.get(&digest).is_some_and(|who| who.len() >= self.needed),
            "1, 2: sent without approvals of this digest"
        );
        assert!(
            bench.now < bench.request.sealed().expires_at + bench.action.grace,
            "3: begun at or after the deadline"
        );
        let first = *self.first_attempt.entry(digest.clone()).or_insert(bench.now);
        let is_deduplicated =
            bench.request.is_sent_by_gate() && bench.dedupes_for.is_some_and(|window| bench.now < first + window);
        let is_first = !self.may_have_arrived && self.under_way.is_empty();
        assert!(is_first || is_deduplicated, "4: repeated though it may have arrived");
        self.under_way.push((lease, digest));
    }

    fn take(&mut self, bench: &mut Bench, step: Step, number: u128) {
        let caller =
            |bench: &Bench, who: usize| bench.people.get(who).cloned().map_or(Caller::Agent(agent()), Caller::Person);
        let is_entitled = |bench: &Bench, who: usize| who < 3 && !bench.people[who].grants.is_empty();
        match step {
            Step::Pass(milliseconds) => drop(bench.pass(Period(milliseconds))),
            Step::PassToDeadline => bench.now = bench.now.max(bench.request.deadline().unwrap_or(bench.now)),
            Step::Tick => drop(bench.run(Command::Tick)),
            Step::Revoke(who) => bench.people[who].grants.clear(),
            Step::Revise { text, renews } => drop(bench.revise(text, renews.then_some(Period::seconds(30)))),
            Step::Withdraw => drop(bench.as_agent(Operation::Withdraw { reason: None })),
            Step::Decide { who, verdict, on_old_digest } => {
                let digest =
                    self.digests.iter().rev().nth(usize::from(on_old_digest)).cloned().unwrap_or("sha256:0".into());
                let (was, current) = (bench.request.state, bench.digest());
                match bench.decide_on(caller(bench, who), verdict, &digest) {
                    Ok(false) => {
                        assert!(is_entitled(bench, who), "1: decided without the permission");
                        assert_eq!(digest, current, "2: decided on another revision");
                        if verdict == Verdict::Approve {
                            assert!(
                                bench.now < bench.request.sealed().expires_at,
                                "3: approved at or after the deadline"
                            );
                            let approvers = self.approvers.entry(digest).or_default();
                            approvers.retain(|earlier| is_entitled(bench, *earlier));
                            approvers.insert(who);
                        }
                    }
                    _ => assert!(
                        matches!(bench.request.state, State::Expired | State::Unknown) || bench.request.state == was
                    ),
                }
            }
            Step::Begin if bench.request.is_sent_by_gate() => drop(bench.begin(number).then(|| self.go(bench, number))),
            Step::Begin => {
                let claim = Operation::Claim {
                    digest: bench.digest(),
                    claim_id: number.to_string(),
                    lease: Period::seconds(5),
                };
                if bench.as_agent(claim).is_ok() {
                    self.go(bench, number);
                }
            }
            Step::Finish { .. } if self.under_way.is_empty() => {}
            Step::Finish { which, result } => {
                let (lease, digest) = self.under_way.remove(which % self.under_way.len());
                self.may_have_arrived |= matches!(result, SendResult::Accepted | SendResult::InDoubt);
                let claimed = match result {
                    SendResult::Accepted => ClaimResult::Sent,
                    SendResult::InDoubt => ClaimResult::Unknown,
                    _ => ClaimResult::Failed,
                };
                match bench.request.is_sent_by_gate() {
                    true => bench.finish(lease, digest, result),
                    false => drop(bench.as_agent(Operation::Result {
                        claim_id: lease.to_string(),
                        result: claimed,
                        response: None,
                    })),
                }
            }
            Step::Resolve { who, resolution } => {
                let resolve =
                    Operation::Resolve { resolution, attempt: bench.request.delivery.attempts, comment: None };
                if bench.run(Command::Operate(caller(bench, who), resolve)) == Ok(false) {
                    assert!(is_entitled(bench, who), "1: resolved without the permission");
                    let mut is_settled = true;
                    if resolution == Resolution::Retry {
                        let askers = self.askers.entry((bench.digest(), bench.request.delivery.attempts)).or_default();
                        askers.retain(|earlier| is_entitled(bench, *earlier));
                        askers.insert(who);
                        is_settled = askers.len() >= self.needed;
                        assert_eq!(bench.request.state == State::Approved, is_settled, "1: a retry was miscounted");
                    }
                    if is_settled {
                        (self.may_have_arrived, self.under_way) = (resolution == Resolution::Sent, Vec::new());
                    }
                }
            }
        }
        if self.digests.last() != Some(&bench.digest()) {
            assert!(!self.digests.contains(&bench.digest()), "2: an earlier digest came back");
            self.digests.push(bench.digest());
        }
        let admits_it = matches!(bench.request.state, State::Sending | State::Sent | State::Unknown);
        assert!(
            admits_it || (!self.may_have_arrived && self.under_way.is_empty()),
            "4: {} though it may have arrived",
            bench.request.state
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn promises_one_to_four_hold_over_any_commands(
        needed in 1..3_usize,
        (has_undo, has_grace, deduplicates, agent_acts) in (any::<bool>(), any::<bool>(), any::<bool>(), prop::bool::weighted(0.3)),
        steps in prop::collection::vec(step(), 10..70),
    ) {
        let period = |is_set, text| if is_set { text } else { "0s" };
        let send = if agent_acts { json!(null) } else { json!({ "via": "crm" }) };
        let mut bench = Bench::new(json!({ "approvals": needed, "undo_window": period(has_undo, "2s"), "grace": period(has_grace, "5s"), "send": send }));
        (bench.people, bench.dedupes_for) = (people(), deduplicates.then_some(Period::seconds(15)));
        let mut model = Model { needed, digests: vec![bench.digest()], ..Model::default() };
        for (number, step) in steps.into_iter().enumerate() {
            model.take(&mut bench, step, number as u128);
        }
        prop_assert!(bench.request.history.read(&bench.request.id, &bench.links, &bench.secret).is_some());
    }
}
