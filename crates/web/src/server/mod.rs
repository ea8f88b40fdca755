//! Accepts connections, and bounds what slow, idle and oversized clients can hold.

mod body;
mod tls;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::Request,
    http::{HeaderValue, header},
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
use visto_gate::MAX_FILE_BYTES;

use self::body::Drained;
pub use self::tls::{Tls, TlsError};
use crate::api::{
    Problem, {self},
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
/// Bodies up to this size are bounded well enough by the number of connections.
const SMALL_BODY: u64 = 16 << 10;
/// What all larger bodies in progress may come to. One of unknown length counts as the API's largest.
const LARGE_BODIES: usize = 128 << 20;
/// How long a call may keep its share of that.
const LARGE_BODY_TIME: Duration = Duration::from_secs(120);

/// What a reload replaces.
pub struct Front {
    pub router: Router,
    /// For the connections that are accepted from now on.
    pub tls: Option<Tls>,
}

/// The task ends once `stopping` is cancelled and the open connections have answered their calls.
pub fn spawn(listener: TcpListener, front: Arc<RwLock<Front>>, stopping: CancellationToken) -> JoinHandle<()> {
    tokio::spawn(serve(listener, front, stopping))
}

async fn serve(mut listener: TcpListener, front: Arc<RwLock<Front>>, stopping: CancellationToken) {
    // The usual soft limit of 1,024 files is far below the number of long polls that a node can hold.
    let _ = rlimit::increase_nofile_limit(2 * MOST_CONNECTIONS as u64);
    let (connections, places) = (TaskTracker::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS + TURNED_AWAY)));
    let calls = Calls { front, room: Arc::new(Semaphore::new(LARGE_BODIES)) };
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, _) = Listener::accept(&mut listener).await;
            let _ = stream.set_nodelay(true);
            #[cfg(target_os = "linux")]
            let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, UNREAD_MILLISECONDS);
            let (is_full, calls) = (places.available_permits() < TURNED_AWAY, calls.clone());
            let tls = calls.front.read().tls.clone();
            let service = hyper::service::service_fn(move |call: Request<_>| {
                let is_proxied = call.uri().path().starts_with(api::proxy::PREFIX);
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
    /// In bytes, for large bodies.
    room: Arc<Semaphore>,
}

impl Calls {
    async fn answer(self, call: Request<Drained>, is_full: bool) -> Response {
        if is_full {
            return turn_away("This node has too many connections.");
        }
        let router = TowerToHyperService::new(self.front.read().router.clone());
        let size = call.body().size_hint().exact().unwrap_or(api::MAX_BODY_BYTES as u64);
        // A body past the largest limit is refused unread.
        if size <= SMALL_BODY || size > MAX_FILE_BYTES as u64 {
            return router.call(call).await.into_response();
        }
        let Ok(_share) = self.room.try_acquire_many(size as u32) else {
            return turn_away("This node is taking in too many large bodies at once.");
        };
        let answer = tokio::time::timeout(LARGE_BODY_TIME, router.call(call)).await;
        answer.map_or_else(|_| turn_away("The body took too long to arrive."), IntoResponse::into_response)
    }
}

fn turn_away(detail: &str) -> Response {
    let mut response = Problem(Refusal::unavailable(detail)).into_response();
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}
