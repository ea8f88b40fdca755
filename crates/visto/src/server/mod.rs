//! The HTTP server: the API and the inbox in front of one gate.

mod body;
mod connections;

use std::{mem::take, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use axum::Router;
use futures_util::{Stream, StreamExt};
use parking_lot::RwLock;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_store::Store;

use crate::{
    api, channels,
    config::Config,
    gate::Gate,
    identity::{Issuer, SignIn},
    inbox, mcp,
    telemetry::metrics,
};

/// How long open connections get to finish once the gate has.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// What every handler shares.
#[derive(Clone)]
pub struct App {
    pub gate: Arc<Gate>,
    pub issuers: Arc<[Issuer]>,
    pub sign_in: Arc<SignIn>,
}

/// All that one reading of the configuration makes. A reload replaces it whole, so no call sees parts of two.
pub struct Setup {
    pub gate: Arc<Gate>,
    router: Router,
}

impl Setup {
    pub fn new(store: Store, mut config: Config) -> Self {
        let (issuers, sign_in) = (take(&mut config.issuers).into(), take(&mut config.sign_in).into());
        let (cors_origins, metrics_token) = (take(&mut config.cors_origins), config.metrics_token.take());
        let app = App { gate: Gate::new(store, config.into(), rand::make_rng()), issuers, sign_in };
        let router = api::router(&cors_origins).merge(api::metrics::router(metrics_token)).merge(inbox::router(&app));
        Self {
            gate: app.gate.clone(),
            router: router
                .merge(mcp::router(&cors_origins))
                .merge(channels::router())
                .fallback(inbox::no_such_page)
                .with_state(app),
        }
    }
}

/// Serves until `stop` ends, then finishes the attempts in flight. Each of `reloads` takes over from the one before,
/// as a second node would, and connections stay open.
pub async fn serve(
    listener: TcpListener,
    Setup { mut gate, router }: Setup,
    reloads: impl Stream<Item = Setup>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (current, stopping, retiring) = (Arc::new(RwLock::new(router)), CancellationToken::new(), TaskTracker::new());
    gate.start();
    let http = tokio::spawn(connections::serve(listener, current.clone(), stopping.clone()));

    let mut reloads = pin!(reloads.take_until(stop));
    while let Some(next) = reloads.next().await {
        next.gate.start();
        *current.write() = next.router;
        let old = std::mem::replace(&mut gate, next.gate);
        old.hand_over(gate.clone());
        retiring.spawn(async move { old.stop().await });
        metrics::count_reload(true);
        tracing::info!("the configuration was reloaded");
    }
    tracing::info!("stopping once the attempts in flight have finished");
    stopping.cancel();
    retiring.close();
    tokio::join!(gate.stop(), retiring.wait());
    let _ = tokio::time::timeout(LAST_ANSWERS, http).await;
    // A call that was still arriving may have left work behind.
    gate.stop().await;
    gate.store.driver().close().await;
    Ok(())
}

/// Starts to listen for SIGHUP, and gives an item for each.
#[cfg(unix)]
pub fn reload_signals() -> Result<impl Stream<Item = ()>> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    Ok(futures_util::stream::poll_fn(move |context| hangups.poll_recv(context)))
}

#[cfg(not(unix))]
pub fn reload_signals() -> Result<impl Stream<Item = ()>> {
    Ok(futures_util::stream::pending())
}

/// Starts to listen for SIGTERM and Ctrl-C, and gives a future that ends at the first.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // A file that reaches its size limit is a full disk, not a reason to die.
    const SIGXFSZ: i32 = 25;
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
