//! Tells a client that listens when its list of tools has changed: by a reload, at a server, in its agent's limits, or
//! in its tenant's settings.

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use axum::{
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use serde_json::json;
use visto_connect::mcp::wire::TOOLS_CHANGED;
use visto_core::{
    Code, Refusal,
    authority::{Agent, Caller, Scope},
    json::to_bytes,
    secret::sha256,
};
use visto_gate::Edition;

use super::{tools, visit};
use crate::{api::authenticate_for_mcp, app::App};

/// Between looks at what this node knows, which cost nothing.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// Between reads of the agent and the tenant, which any node can change.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Watch {
    app: App,
    headers: HeaderMap,
    /// The one that the client named.
    scope: Option<Scope>,
    /// Weak, since a reload waits for all who hold the catalog.
    catalog: Weak<Edition>,
    changes: u64,
    checked: Instant,
    fingerprint: String,
}

/// Of the list that the client would get.
async fn fingerprint(app: &App, agent: &Agent, named: Option<&Scope>) -> Result<String, Refusal> {
    let catalog = visit::catalog(&app.gate, agent, visit::scope_of(agent, named.cloned()).as_ref()).await?;
    let mut tools = tools::list(&catalog, agent);
    tools.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(sha256(&to_bytes(&tools)))
}

impl Watch {
    pub async fn new(app: &App, headers: &HeaderMap, agent: &Agent, scope: Option<Scope>) -> Result<Self, Refusal> {
        let catalog = app.gate.catalog();
        let (changes, fingerprint) = (catalog.poll_tools(), fingerprint(app, agent, scope.as_ref()).await?);
        let catalog = Arc::downgrade(&catalog);
        let (app, headers) = (app.clone(), headers.clone());
        Ok(Self { app, headers, scope, catalog, changes, checked: Instant::now(), fingerprint })
    }

    /// Waits for the next change. Gives false once the credential has ended or the gate stops.
    pub async fn changed(&mut self) -> bool {
        while !self.app.gate.is_stopping() {
            tokio::time::sleep(LOOK_INTERVAL).await;
            let catalog = self.app.gate.catalog();
            let is_reloaded = !self.catalog.ptr_eq(&Arc::downgrade(&catalog));
            if is_reloaded {
                catalog.refresh_tools().await;
            }
            let changes = catalog.poll_tools();
            if !is_reloaded && changes == self.changes && self.checked.elapsed() < CHECK_INTERVAL {
                continue;
            }
            let agent = match authenticate_for_mcp(&self.app, &self.headers).await {
                Ok(Caller::Agent(agent)) => agent,
                Err(refusal) if refusal.code == Code::Unavailable => continue,
                _ => break,
            };
            let Ok(now) = fingerprint(&self.app, &agent, self.scope.as_ref()).await else { continue };
            (self.catalog, self.changes, self.checked) = (Arc::downgrade(&catalog), changes, Instant::now());
            let earlier = std::mem::replace(&mut self.fingerprint, now);
            if earlier != self.fingerprint {
                return true;
            }
        }
        false
    }

    /// The stream that a client opens with GET after a handshake. It needs no session.
    pub fn into_stream(self) -> Response {
        let events = stream::unfold(self, async |mut watch| {
            let event = Event::default().data(json!({ "jsonrpc": "2.0", "method": TOOLS_CHANGED }).to_string());
            watch.changed().await.then_some((event, watch))
        });
        let events = stream::iter([Event::default().comment("listening")]).chain(events).map(Ok::<_, Infallible>);
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
    }
}
