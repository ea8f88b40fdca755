//! The HTTP server: the API and the inbox in front of one gate.

mod connections;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::net::TcpListener;

use crate::{
    api,
    gate::Gate,
    identity::{Issuer, SignIn},
    inbox,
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

/// Serves until `stop` ends, then finishes the attempts in flight.
pub async fn serve(
    listener: TcpListener,
    app: App,
    cors_origins: &[String],
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let gate = app.gate.clone();
    let router = api::router(cors_origins).merge(inbox::router(&app)).fallback(inbox::no_such_page).with_state(app);
    gate.start();
    let http = tokio::spawn(connections::serve(listener, router, gate.stopping.clone()));

    stop.await;
    tracing::info!("stopping once the attempts in flight have finished");
    gate.stop().await;
    let _ = tokio::time::timeout(LAST_ANSWERS, http).await;
    // A call that was still arriving may have left work behind.
    gate.stop().await;
    gate.store.driver().close().await;
    Ok(())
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
