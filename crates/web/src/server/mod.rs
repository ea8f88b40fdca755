//! Accepts connections, and bounds what slow, idle and oversized clients can hold.

mod body;
mod metered;
mod tls;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{HeaderValue, Uri, header},
    response::{IntoResponse, Response},
    serve::Listener,
};
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::RwLock;
use tokio::{net::TcpListener, sync::Semaphore, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_core::Refusal;
use visto_gate::capacity::Capacity;

use self::body::Drained;
pub use self::tls::{Tls, TlsError};
use crate::{
    api::{self, Problem},
    app::App,
    prefix,
};

/// Calls on connections past this many get 503.
const MOST_CONNECTIONS: usize = 16_000;
/// This many more are accepted so that they can be told. The rest wait in the system's queue.
const TURNED_AWAY: usize = 1000;
/// For a call's head, counted from the answer before it. Load balancers commonly keep a connection idle for 60 s.
const HEAD_TIME: Duration = Duration::from_secs(75);
const HEAD_TIME_WHEN_FULL: Duration = Duration::from_secs(2);
/// The system cuts a client that takes none of its answer for this long, which frees the answer.
#[cfg(target_os = "linux")]
const UNREAD_MILLISECONDS: u32 = 30_000;
const MOST_HEAD_BYTES: usize = 64 << 10;

/// What a reload replaces.
pub struct Front {
    router: Router,
    prefix: String,
    /// For the connections that are accepted from now on.
    tls: Option<Tls>,
}

impl Front {
    /// `router` is that of `app`.
    pub fn new(router: Router, app: &App, tls: Option<Tls>) -> Self {
        Self { router, prefix: app.prefix().into(), tls }
    }

    fn is_for_proxy(&self, uri: &Uri) -> bool {
        let stripped = if self.prefix.is_empty() { None } else { prefix::strip(&self.prefix, uri) };
        stripped.as_ref().unwrap_or(uri).path().starts_with(api::proxy::PREFIX)
    }
}

/// The task ends once `stopping` is cancelled and the open connections have answered their calls.
pub fn spawn(
    listener: TcpListener,
    front: Arc<RwLock<Front>>,
    capacity: Capacity,
    stopping: CancellationToken,
) -> JoinHandle<()> {
    tokio::spawn(serve(listener, Calls { front, capacity }, stopping))
}

async fn serve(mut listener: TcpListener, calls: Calls, stopping: CancellationToken) {
    // The usual soft limit of 1,024 files is far below the number of long polls that a node can hold.
    let _ = rlimit::increase_nofile_limit(2 * MOST_CONNECTIONS as u64);
    let (connections, places) = (TaskTracker::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS + TURNED_AWAY)));
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, _) = Listener::accept(&mut listener).await;
            let _ = stream.set_nodelay(true);
            #[cfg(target_os = "linux")]
            let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, UNREAD_MILLISECONDS);
            let (is_full, calls) = (places.available_permits() < TURNED_AWAY, calls.clone());
            let tls = calls.front.read().tls.clone();
            let service = hyper::service::service_fn(move |call: Request<_>| {
                let is_proxied = calls.front.read().is_for_proxy(call.uri());
                let answer = calls.clone().answer(call.map(|body| Drained(Body::new(body))), is_full);
                // Boxed, so that a connection between calls holds no room for one.
                Box::pin(async move {
                    let response = answer.await;
                    Ok::<_, Infallible>(if is_proxied { api::proxy::for_any_client(response) } else { response })
                })
            });
            let stopping = stopping.child_token();
            connections.spawn(async move {
                let _place = place;
                let Some(Some(stream)) = stopping.run_until_cancelled(tls::open(stream, tls)).await else { return };
                let mut connection = pin!(
                    http1::Builder::new()
                        .timer(TokioTimer::new())
                        .header_read_timeout(if is_full { HEAD_TIME_WHEN_FULL } else { HEAD_TIME })
                        .max_buf_size(MOST_HEAD_BYTES)
                        .serve_connection(TokioIo::new(stream), service)
                );
                if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            });
        }
    };
    stopping.run_until_cancelled(accept).await;
    drop(listener);
    connections.close();
    connections.wait().await;
}

#[derive(Clone)]
struct Calls {
    front: Arc<RwLock<Front>>,
    capacity: Capacity,
}

impl Calls {
    async fn answer(self, call: Request<Drained>, is_full: bool) -> Response {
        if is_full {
            return turn_away(Refusal::unavailable("This node has too many connections."));
        }
        let router = TowerToHyperService::new(self.front.read().router.clone());
        let (account, is_repeatable) = (self.capacity.for_call(), call.method().is_safe());
        let (head, body) = call.into_parts();
        let (body, cut) = metered::body(Body::new(body), &account);
        let call = pin!(router.call(Request::from_parts(head, body)));
        let response = account.clone().run(call).await.into_response();
        match cut.and_then(|cut| cut.get().cloned()) {
            Some(refusal) => turn_away(refusal),
            None => metered::answer(response, &account, is_repeatable).unwrap_or_else(turn_away),
        }
    }
}

fn turn_away(refusal: Refusal) -> Response {
    let mut response = Problem(refusal).into_response();
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}
