//! A receiver's answer, on its way to a caller of the proxy.

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use visto_core::Refusal;
use visto_store::capacity::{self, Account, Held, SMALL_ANSWER_BYTES};

use crate::mask::Mask;

/// What the buffers of the receiver's connection grow to while the caller does not read.
const STREAM_BYTES: usize = 1 << 20;

pub struct Relayed {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// An error is the last item, and means that the answer broke off.
    pub body: BoxStream<'static, Result<Vec<u8>, String>>,
}

impl Relayed {
    /// Each piece of the body is copied several times on its way, so none should be longer than this.
    pub const PIECE_BYTES: usize = 32 << 10;

    /// One that is in memory. It counts against the budget until its caller has read it.
    pub(crate) fn whole(status: u16, mut headers: Vec<(String, String)>, body: Vec<u8>) -> Result<Self, Refusal> {
        let room = capacity::hold_answer(body.len())?;
        headers.push(("content-length".into(), body.len().to_string()));
        let pieces = (0..body.len()).step_by(Self::PIECE_BYTES).map(move |start| {
            let _room = &room;
            Ok(body[start..body.len().min(start + Self::PIECE_BYTES)].to_vec())
        });
        Ok(Self { status, headers, body: stream::iter(pieces).boxed() })
    }

    pub fn masked(self, mask: Mask) -> Self {
        Self { status: self.status, headers: mask.headers(self.headers), body: mask.stream(self.body) }
    }

    /// Counts one that is streamed against the budget, as soon as it is known to be large.
    pub(crate) async fn counted(self) -> Result<Self, Refusal> {
        let Self { status, headers, body } = self;
        let length = headers.iter().find(|(name, _)| name == "content-length");
        let is_large = length.and_then(|(_, length)| length.parse::<usize>().ok()) > Some(SMALL_ANSWER_BYTES);
        let account = Account::current();
        let room = if is_large { Some(account.clone().take(STREAM_BYTES).await?) } else { None };
        let body = stream::try_unfold(Counted { body, account, passed: 0, room }, Counted::next);
        Ok(Self { status, headers, body: body.boxed() })
    }
}

struct Counted {
    body: BoxStream<'static, Result<Vec<u8>, String>>,
    account: Account,
    passed: usize,
    room: Option<Held>,
}

impl Counted {
    async fn next(mut self) -> Result<Option<(Vec<u8>, Self)>, String> {
        let Some(piece) = self.body.try_next().await? else { return Ok(None) };
        self.passed = self.passed.saturating_add(piece.len());
        if self.room.is_none() && self.passed > SMALL_ANSWER_BYTES {
            let room = self.account.clone().take(STREAM_BYTES).await;
            self.room = Some(room.inspect_err(visto_store::Error::log).map_err(|error| error.to_string())?);
        }
        Ok(Some((piece, self)))
    }
}
