//! What is known of a server's tools. It is asked whenever that matters, and its last list stands while it is down.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use visto_core::{
    Code, Json, Period, Refusal,
    action::Tool,
    delivery::{Report, SendResult},
    json::excerpt,
};

use super::{Upstream, masking::mask_definition, pages::TOOLS, session::Session};

/// How long a caller waits for a list, counted from when the server was asked.
const PATIENCE: Duration = Duration::from_secs(1);
/// The same for a server that has neither answered nor failed yet, and so is likely to be starting. Some clients
/// give up after 5 s.
const FIRST_PATIENCE: Duration = Duration::from_secs(4);
/// How often a server is asked while a client listens for changes. Many servers tell of none.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub type Tools = IndexMap<String, Arc<Tool>>;

#[derive(Default)]
pub(super) struct ToolList {
    tools: Mutex<Option<Arc<Tools>>>,
    /// How often they have changed.
    changes: AtomicU64,
    round: Mutex<Option<Round>>,
    /// Why the last round brought no list.
    trouble: Mutex<Option<String>>,
}

/// One asking, which all callers of the moment share.
#[derive(Clone)]
pub(super) struct Round {
    started: Instant,
    over: CancellationToken,
}

impl Upstream {
    pub(super) fn tools(&self) -> Option<Arc<Tools>> {
        self.list.tools.lock().clone()
    }

    pub fn tool(&self, name: &str) -> Option<Arc<Tool>> {
        self.tools()?.get(name).cloned()
    }

    /// Refuses if there is no telling which tools it has.
    pub fn check_listed(&self) -> Result<(), Refusal> {
        if self.tools().is_some() {
            return Ok(());
        }
        let detail = format!("The MCP server `{}` has not listed its tools yet. Try again later.", self.name());
        Err(Refusal { retry_after: Some(Period::seconds(5)), ..Refusal::new(Code::Unavailable, detail) })
    }

    /// Brings the list up to date, if the server answers soon.
    pub async fn refresh(self: &Arc<Self>) {
        let Round { started, over } = self.round();
        let _ = timeout_at(started + PATIENCE, over.cancelled()).await;
        if self.tools().is_none() && self.list.trouble.lock().is_none() {
            let _ = timeout_at(started + FIRST_PATIENCE, over.cancelled()).await;
        }
    }

    /// Asks for the list if it may be stale, without waiting. Gives a count that grows with each change.
    pub fn poll_tools(self: &Arc<Self>) -> u64 {
        let last = self.list.round.lock().clone();
        if let Some(last) = last.filter(|round| round.over.is_cancelled())
            && (self.endpoint.hint().swap(false, Relaxed) || last.started.elapsed() > POLL_INTERVAL)
        {
            self.round();
        }
        self.list.changes.load(Relaxed)
    }

    pub(super) fn round(self: &Arc<Self>) -> Round {
        let mut current = self.list.round.lock();
        if let Some(round) = current.as_ref().filter(|round| !round.over.is_cancelled()) {
            return round.clone();
        }
        let round = current.insert(Round { started: Instant::now(), over: CancellationToken::new() }).clone();
        let (upstream, over) = (self.clone(), round.over.clone().drop_guard());
        tokio::spawn(async move {
            upstream.ask_for_tools().await;
            drop(over);
        });
        round
    }

    async fn ask_for_tools(&self) {
        // This node has just started or cannot reach the server, and another node may know more.
        if (self.tools().is_none() || self.list.trouble.lock().is_some())
            && let Some(cache) = self.cache.get()
            && let Some(stored) = cache.get(&self.identity).await
        {
            self.adopt(stored);
        }
        let trouble = self.list().await.err().map(|report| self.problem(report));
        let earlier = std::mem::replace(&mut *self.list.trouble.lock(), trouble.clone());
        if let Some(problem) = trouble.filter(|problem| Some(problem) != earlier.as_ref()) {
            tracing::warn!(destination = self.name(), problem, "an MCP server did not list its tools");
        }
    }

    /// The tools as they are right now, and the session that listed them.
    pub async fn list(&self) -> Result<(Arc<Session>, Arc<Tools>), Report> {
        let list = |session: Arc<Session>| async move {
            let listed = TOOLS.read(&session).await;
            if listed.as_ref().is_err_and(|report| report.result == SendResult::InDoubt) {
                session.close();
            }
            listed.map(|listed| (session, listed))
        };
        let (session, mut listed) = self.ask(list).await?;
        listed.retain(|tool| session.can_call(tool));
        let (tools, is_news) =
            self.adopt(listed.into_iter().map(|definition| mask_definition(&self.mask, definition)).collect());
        if let Some(cache) = self.cache.get().filter(|_| is_news) {
            let definitions: Vec<_> = tools.values().map(|tool| tool.definition.clone()).collect();
            cache.put(&self.identity, &definitions).await;
        }
        Ok((session, tools))
    }

    /// Makes these the known tools, and says whether they differ. Only a changed schema is compiled again.
    fn adopt(&self, definitions: Vec<Json>) -> (Arc<Tools>, bool) {
        let known = self.tools();
        let read = |definition: Json| {
            let earlier = known.as_ref().and_then(|known| known.get(definition.get("name")?.as_str()?));
            let same = earlier.filter(|tool| tool.definition == definition).cloned();
            same.or_else(|| Tool::read(definition).map(Arc::new))
        };
        let tools: Arc<Tools> =
            Arc::new(definitions.into_iter().filter_map(read).map(|tool| (tool.name.clone(), tool)).collect());
        let is_same = known.is_some_and(|known| {
            known.len() == tools.len() && known.values().zip(tools.values()).all(|(old, new)| Arc::ptr_eq(old, new))
        });
        if !is_same {
            self.report(&tools);
            *self.list.tools.lock() = Some(tools.clone());
            self.list.changes.fetch_add(1, Relaxed);
        }
        (tools, !is_same)
    }

    /// Tells the operator what there is, and where the configuration does not fit it.
    fn report(&self, tools: &Tools) {
        let destination = self.name();
        tracing::info!(destination, tools = ?tools.keys().collect::<Vec<_>>(), "an MCP server's tools are known");
        let Some(exposure) = self.exposure() else { return };
        for tool in exposure.pass_through.iter().chain(&exposure.hide).filter(|tool| !tools.contains_key(*tool)) {
            tracing::warn!(destination, tool, "the configuration names a tool that the server does not list");
        }
        for tool in tools.values().filter(|tool| !exposure.passes(&tool.name)) {
            match (exposure.name_of(&tool.name), tool.flaw()) {
                (Err(why), _) => tracing::info!(destination, "the tool {} is not offered: {why}", excerpt(&tool.name)),
                (_, Some(flaw)) => {
                    tracing::warn!(destination, flaw, "the tool {} is not offered, for its schema", tool.name)
                }
                _ => {}
            }
        }
    }
}
