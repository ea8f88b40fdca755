//! The signals that stop the program, and the one that reloads it.

use anyhow::Result;
use futures_util::Stream;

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
