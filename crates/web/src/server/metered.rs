//! Counts bodies and answers against the node's memory budget, whatever route they are for.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::header,
    response::Response,
};
use futures_util::{TryStreamExt, future::BoxFuture};
use http_body::{Frame, SizeHint};
use tokio::time::Sleep;
use visto_core::Refusal;
use visto_gate::{
    MAX_FILE_BYTES,
    capacity::{Account, SMALL_ANSWER_BYTES, Unread},
};

/// Bodies up to this size are bounded well enough by the number of connections.
const SMALL_BODY: u64 = 16 << 10;
/// How long a larger body may take to arrive.
const BODY_TIME: Duration = Duration::from_secs(120);
/// Of a body that has arrived: its own, and two on its way to the database.
const COPIES: usize = 3;

/// Why a body was cut short. Its handler sees only that it was, so the server answers in the handler's place.
pub type Cut = Arc<OnceLock<Refusal>>;

/// Room is taken at the first read, by when the handler has said who is calling.
pub fn body(body: Body, account: &Account) -> (Body, Option<Cut>) {
    let declared = body.size_hint().exact();
    if declared.is_some_and(|size| size <= SMALL_BODY) {
        return (body, None);
    }
    let metered = Metered {
        body,
        account: account.clone(),
        // No route reads more, so such a body counts as far as it gets.
        declared: declared.filter(|size| *size <= MAX_FILE_BYTES as u64).unwrap_or(0) as usize,
        received: 0,
        covered: 0,
        has_ended: false,
        waiting: None,
        deadline: Box::pin(tokio::time::sleep(BODY_TIME)),
        cut: Cut::default(),
    };
    let cut = metered.cut.clone();
    (Body::new(metered), Some(cut))
}

struct Metered {
    body: Body,
    account: Account,
    declared: usize,
    received: usize,
    /// The room that has been asked for.
    covered: usize,
    has_ended: bool,
    waiting: Option<BoxFuture<'static, Result<(), Refusal>>>,
    deadline: Pin<Box<Sleep>>,
    cut: Cut,
}

impl Metered {
    fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        let wanted = match self.received {
            received if self.declared.max(received) as u64 <= SMALL_BODY => 0,
            received if self.has_ended => received * COPIES,
            received if self.declared == 0 => received.next_power_of_two(),
            _ => self.declared,
        };
        if wanted > self.covered {
            let (account, more) = (self.account.clone(), wanted - self.covered);
            self.waiting = Some(Box::pin(async move { Ok(account.keep(more).await?) }));
            self.covered = wanted;
        }
        let Some(waiting) = &mut self.waiting else { return Poll::Ready(Ok(())) };
        let room = ready!(waiting.as_mut().poll(context));
        self.waiting = None;
        Poll::Ready(room)
    }
}

impl HttpBody for Metered {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let refusal = loop {
            if let Some(refusal) = self.cut.get() {
                break refusal.clone();
            }
            if let Err(refusal) = ready!(self.poll_room(cx)) {
                break refusal;
            }
            if self.has_ended {
                return Poll::Ready(None);
            }
            if self.deadline.as_mut().poll(cx).is_ready() {
                break Refusal::unavailable("The body took too long to arrive.");
            }
            match ready!(Pin::new(&mut self.body).poll_frame(cx)) {
                Some(frame) => {
                    self.received += frame.as_ref().ok().and_then(Frame::data_ref).map_or(0, Bytes::len);
                    return Poll::Ready(Some(frame));
                }
                None => self.has_ended = true,
            }
        };
        Poll::Ready(Some(Err(axum::Error::new(self.cut.get_or_init(|| refusal).clone()))))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// An answer counts until the last of it has been written. A stream holds little at a time, and does not.
pub fn answer(mut response: Response, account: &Account, is_repeatable: bool) -> Result<Response, Refusal> {
    let Some(size) = response.body().size_hint().exact().filter(|size| *size > SMALL_ANSWER_BYTES as u64) else {
        return Ok(response);
    };
    let room = Arc::new(account.hold_answer(size as usize, is_repeatable).ok_or_else(|| match is_repeatable {
        true => Refusal::unavailable("This node has no memory to spare for so large an answer at the moment."),
        false => Refusal {
            detail: "The call was made, but its answer was dropped: too many answers to you are unread.".into(),
            ..Refusal::unavailable("")
        },
    })?);
    response.headers_mut().insert(header::CONTENT_LENGTH, size.into());
    let counted = move |bytes| Bytes::from_owner(Counted { bytes, _room: room.clone() });
    Ok(response.map(|body| Body::from_stream(body.into_data_stream().map_ok(counted))))
}

struct Counted {
    bytes: Bytes,
    _room: Arc<Unread>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
