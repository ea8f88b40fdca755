//! Lets a message leave only while its deadline and its lease hold, and knows whether any of it has left.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use visto_core::delivery::{Report, SendResult};
use visto_gate::too_late;

/// A long body is given out in pieces, so that it stops when its time does.
const PIECE_BYTES: usize = 64 * 1024;

/// Shared between the caller and the task that writes to the connection.
#[derive(Clone)]
pub struct Departure(Arc<Shared>);

struct Shared {
    may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    progress: Mutex<Progress>,
}

#[derive(Default, Clone, Copy)]
struct Progress {
    has_left: bool,
    is_late: bool,
    is_called_off: bool,
}

impl Departure {
    pub fn new(may_transmit: Box<dyn Fn() -> bool + Send + Sync>) -> Self {
        Self(Arc::new(Shared { may_transmit, progress: Mutex::default() }))
    }

    /// For what is no approved message.
    pub fn at_any_time() -> Self {
        Self::new(Box::new(|| true))
    }

    /// To be asked just before each write. After one no, it never says yes.
    pub fn may_write(&self) -> bool {
        let mut progress = self.0.progress.lock();
        progress.is_late |= !(self.0.may_transmit)();
        let may_write = !progress.is_late && !progress.is_called_off;
        progress.has_left |= may_write;
        may_write
    }

    /// Forgets what has left, once the receiver has said that it did nothing with it.
    pub fn start_over(&self) {
        self.0.progress.lock().has_left = false;
    }

    /// Stops what is still waiting for its turn, and takes the doubt out of a report if nothing has left.
    pub fn settle(&self, report: Report) -> Report {
        let mut progress = self.0.progress.lock();
        progress.is_called_off = true;
        match (report.result, progress.has_left, progress.is_late) {
            (SendResult::InDoubt, false, true) => too_late(),
            (SendResult::InDoubt, false, false) => Report { result: SendResult::NotDone, ..report },
            (SendResult::InDoubt, true, true) => {
                Report::error(SendResult::InDoubt, "Cut off on its way: the deadline passed or the lease lapsed.")
            }
            _ => report,
        }
    }

    pub fn body(&self, bytes: Bytes) -> reqwest::Body {
        reqwest::Body::wrap(GuardedBody { rest: bytes, departure: self.clone(), head_may_leave: Default::default() })
    }
}

/// Drives `work` for as long as `may_go_on` says so. A future writes only while it is polled.
pub async fn only_while<T>(may_go_on: impl Fn() -> bool, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    std::future::poll_fn(|context| if may_go_on() { work.as_mut().poll(context).map(Some) } else { Poll::Ready(None) })
        .await
}

/// Once it has a connection, new or pooled, hyper asks a body whether it has ended and how long it is, buffers the
/// head, polls the body and only then writes. A body that fails there takes the head with it.
struct GuardedBody {
    rest: Bytes,
    departure: Departure,
    head_may_leave: std::sync::OnceLock<bool>,
}

impl http_body::Body for GuardedBody {
    type Data = Bytes;
    type Error = &'static str;

    fn is_end_stream(&self) -> bool {
        if self.head_may_leave.get().is_some() {
            return self.rest.is_empty();
        }
        self.head_may_leave.get_or_init(|| self.departure.may_write());
        false
    }

    fn size_hint(&self) -> SizeHint {
        // A body of no length is never polled, so one that must fail claims a byte.
        let least = u64::from(self.head_may_leave.get() == Some(&false));
        SizeHint::with_exact(least.max(self.rest.len() as u64))
    }

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let length = self.rest.len().min(PIECE_BYTES);
        Poll::Ready(if length == 0 && self.head_may_leave.get() == Some(&true) {
            None
        } else if self.departure.may_write() {
            Some(Ok(Frame::data(self.rest.split_to(length))))
        } else {
            Some(Err("the deadline passed or the lease lapsed first"))
        })
    }
}
