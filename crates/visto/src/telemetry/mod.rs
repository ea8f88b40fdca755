//! Logs and metrics. They name requests, actions and agents, and never hold what anyone wrote.

pub mod log;
pub mod metrics;

use visto_core::change::Change;

/// Tells of a change that has been committed.
pub fn observe(change: &Change) {
    metrics::count(change);
    let (request, action, agent) = (change.request.id.as_str(), &*change.request.action, &*change.request.agent_name);
    let (state, news) = (change.request.state.as_str(), &change.news);
    if !news.events.is_empty() {
        tracing::debug!(request, action, agent, state, events = news.events.join(","), "a request changed");
    }
    if let Some(outcome) = news.outcome {
        tracing::info!(request, action, agent, state, outcome = outcome.as_str(), "a request has an outcome");
    }
}
