//! Prometheus metrics. Counters are this process's own; gauges are read from the database at each scrape.

use std::sync::{Arc, atomic::AtomicU64};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
        info::Info,
    },
    registry::Registry,
};
use visto_core::{
    Refusal,
    change::Change,
    request::{Outcome, State},
};
use visto_gate::{Gate, Observer};

use crate::tallies::Tallies;

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const DECISION_SECONDS: [f64; 10] = [10.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 28_800.0, 86_400.0, 259_200.0];
/// Events, and the results that they count as.
const CONTINUATIONS: [(&str, &str); 5] = [
    ("continued", "continued"),
    ("no_branch", "no_branch"),
    ("continuation_failed", "retry"),
    ("continuation_overtaken", "overtaken"),
    ("abandoned", "abandoned"),
];

/// Stands for the names that tenants choose, which have no bound.
const TENANTS_OWN: &str = "(tenant)";

type Labels<const N: usize> = [(&'static str, String); N];

/// This process's counters.
pub struct Metrics {
    requests: Family<Labels<1>, Counter>,
    outcomes: Family<Labels<2>, Counter>,
    decision_seconds: Family<Labels<1>, Histogram>,
    retries: Family<Labels<1>, Counter>,
    continuations: Family<Labels<1>, Counter>,
    reloads: Family<Labels<1>, Counter>,
    tallies: Tallies,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            outcomes: Family::default(),
            decision_seconds: Family::new_with_constructor(|| Histogram::new(DECISION_SECONDS)),
            retries: Family::default(),
            continuations: Family::default(),
            reloads: Family::default(),
            tallies: Tallies::default(),
        }
    }
}

fn label(name: &'static str, value: &str) -> Labels<1> {
    [(name, value.into())]
}

fn outcome_of(action: &str, outcome: Outcome) -> Labels<2> {
    [("action", action.into()), ("outcome", outcome.as_str().into())]
}

impl Observer for Metrics {
    fn committed(&self, Change { request, news, .. }: &Change) {
        let is_tenants = request.tenant.as_ref().is_some_and(|tenancy| tenancy.owns_action);
        let action = if is_tenants { TENANTS_OWN } else { &request.action };
        if let Some(outcome) = news.outcome {
            self.outcomes.get_or_create(&outcome_of(action, outcome)).inc();
        }
        for event in &news.events {
            match &**event {
                "proposed" => drop(self.requests.get_or_create(&label("action", action)).inc()),
                "approval_given" | "approved" | "rejected" | "changes_requested" => {
                    let first = request.decisions.iter().position(|decision| decision.via.is_review());
                    if let Some([only]) = first.map(|first| &request.decisions[first..]) {
                        let seconds = (only.at - request.created_at).to_duration().as_secs_f64();
                        self.decision_seconds.get_or_create(&label("action", action)).observe(seconds);
                    }
                }
                "attempt_failed" => {
                    let destination = request.sealed().destination.as_ref().map_or("", |pin| &pin.name);
                    self.retries
                        .get_or_create(&label("destination", if is_tenants { TENANTS_OWN } else { destination }))
                        .inc();
                }
                event => {
                    if let Some((_, result)) = CONTINUATIONS.iter().find(|(name, _)| *name == event) {
                        self.continuations.get_or_create(&label("result", result)).inc();
                    }
                }
            }
        }
    }
}

impl Metrics {
    pub fn count_reload(&self, is_applied: bool) {
        self.reloads.get_or_create(&label("result", if is_applied { "applied" } else { "refused" })).inc();
    }

    pub(crate) async fn scrape(&self, gate: &Arc<Gate>) -> String {
        self.start_at_zero(gate);
        let mut all = Registry::with_prefix("visto");
        all.register("build", "The version of this node", Info::new(label("version", env!("CARGO_PKG_VERSION"))));
        all.register("requests", "Requests proposed, without repeats", self.requests.clone());
        all.register("outcomes", "Outcomes reached", self.outcomes.clone());
        all.register("decision_seconds", "From a proposal to a person's first decision", self.decision_seconds.clone());
        all.register("retries", "Attempts at sending that failed and will be repeated", self.retries.clone());
        all.register("continuations", "What came of continuations", self.continuations.clone());
        all.register("reloads", "Reloads of the configuration", self.reloads.clone());
        let counted = ConstGauge::new(gate.capacity.used() as i64);
        all.register("memory_counted_bytes", "What bodies, answers and sends hold of the memory budget", counted);
        let up = Gauge::<i64>::default();
        up.set(add_gauges(gate, &self.tallies, &mut all).await.is_ok().into());
        all.register("database_up", "Whether this scrape could read the database", up);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &all);
        text
    }

    /// Prometheus sees no increase in a series that begins at 1.
    fn start_at_zero(&self, gate: &Gate) {
        let catalog = gate.catalog();
        for action in catalog.declared_actions().into_iter().map(|action| &action.name) {
            drop(self.requests.get_or_create(&label("action", action)));
            drop(self.decision_seconds.get_or_create(&label("action", action)));
            Outcome::ALL.iter().for_each(|outcome| drop(self.outcomes.get_or_create(&outcome_of(action, *outcome))));
        }
        for destination in catalog.destinations() {
            drop(self.retries.get_or_create(&label("destination", &destination.identity.name)));
        }
        CONTINUATIONS.iter().for_each(|(_, result)| drop(self.continuations.get_or_create(&label("result", result))));
        ["applied", "refused"].iter().for_each(|result| drop(self.reloads.get_or_create(&label("result", result))));
    }
}

async fn add_pause_gauges(gate: &Arc<Gate>, tallies: &Tallies, all: &mut Registry) -> Result<(), Refusal> {
    let pauses = gate.pauses().await?;
    let (held, age) = match pauses.all.first() {
        Some(oldest) => (tallies.held(gate).await?, (gate.now().await? - oldest.at).0.max(0) / 1000),
        None => (0, 0),
    };
    all.register("pauses", "Pauses in force", ConstGauge::new(pauses.all.len() as i64));
    all.register("oldest_pause_seconds", "For how long the oldest pause has been in force", ConstGauge::new(age));
    all.register("held_requests", "Approved requests that a pause holds", ConstGauge::new(held));
    Ok(())
}

async fn add_gauges(gate: &Arc<Gate>, tallies: &Tallies, all: &mut Registry) -> Result<(), Refusal> {
    let waiting = Family::<Labels<1>, Gauge>::default();
    for state in State::ALL.iter().filter(|state| !state.is_closed()) {
        let count = tallies.in_state(gate, *state).await?;
        waiting.get_or_create(&label("state", state.as_str())).set(count);
    }
    let lags = Family::<Labels<1>, Gauge<f64, AtomicU64>>::default();
    let catalog = gate.catalog();
    let sends = catalog.destinations().iter().map(|destination| format!("send:{}", destination.identity.name));
    let idle = sends.chain(["pull".into(), "push".into()]).map(|lane| (lane, Default::default()));
    for (lane, lag) in idle.chain(gate.lags().await?) {
        // Agents' lanes are named by ids, which would say nothing and be many.
        let lane = lane.split(':').next().filter(|kind| matches!(*kind, "pull" | "push")).unwrap_or(&lane);
        let lane = &match lane.split_once(':').filter(|(_, name)| name.contains('@')) {
            Some((kind, _)) => format!("{kind}:{TENANTS_OWN}"),
            None => lane.into(),
        };
        let gauge = lags.get_or_create(&label("lane", lane));
        gauge.set(gauge.get().max(lag.to_duration().as_secs_f64()));
    }
    add_pause_gauges(gate, tallies, all).await?;
    all.register("waiting_requests", "Requests that have not closed", waiting);
    all.register("outbox_lag_seconds", "For how long a lane's oldest job has been due", lags);
    Ok(())
}
