//! A call's body, which is read to its end even when the answer has no need of it.

use std::{
    mem::take,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::body::{Body, Bytes, HttpBody};
use futures_util::StreamExt;
use http_body::{Frame, SizeHint};

const DRAIN_TIME: Duration = Duration::from_secs(5);

/// hyper closes a connection whose body is dropped unread. A client that writes all of a body before it reads would
/// then see a reset in place of a refusal, and others would lose their next call. So the rest is read and thrown away
/// for a moment, while the answer goes out.
pub struct Drained(pub Body);

impl Drop for Drained {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = take(&mut self.0).into_data_stream();
            tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move { while let Some(Ok(_)) = rest.next().await {} }));
        }
    }
}

impl HttpBody for Drained {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(cx));
        if !matches!(frame, Some(Ok(_))) {
            self.0 = Body::empty();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
