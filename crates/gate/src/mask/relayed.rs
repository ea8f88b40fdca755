//! Masks bytes, for answers that a caller of the proxy gets whole. Their length stays the same.

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use memchr::memmem;
use visto_core::delivery::{Answer, Relay};

use super::Mask;

impl Mask {
    /// One that hides the secrets of both.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    /// An answer to store until its caller comes for it.
    pub fn kept(&self, headers: Vec<(String, String)>, body: Vec<u8>) -> Answer {
        let mut masked = body.clone();
        self.cover(&body, &mut masked);
        let (text, is_base64) = match String::from_utf8(masked) {
            Ok(text) => (text, false),
            Err(error) => (STANDARD.encode(error.as_bytes()), true),
        };
        Answer { relay: Some(Box::new(Relay { headers: self.headers(headers), is_base64 })), ..Answer::whole(text) }
    }

    pub fn headers(&self, headers: Vec<(String, String)>) -> Vec<(String, String)> {
        headers.into_iter().map(|(name, value)| (name, self.text(value))).collect()
    }

    /// It holds back only an end that may be the start of a secret, so an event in a stream is not delayed.
    pub fn stream(
        self,
        body: BoxStream<'static, Result<Vec<u8>, String>>,
    ) -> BoxStream<'static, Result<Vec<u8>, String>> {
        let (mut plain, mut masked) = (Vec::new(), Vec::new());
        let pieces = body.map(Some).chain(stream::iter([None])).map(move |piece| {
            let Some(piece) = piece else { return Ok(std::mem::take(&mut masked)) };
            let piece = piece.map_err(|why| {
                masked.clear();
                self.text(why)
            })?;
            plain.extend_from_slice(&piece);
            masked.extend_from_slice(&piece);
            self.cover(&plain, &mut masked);
            let settled = plain.len() - self.open_end(&plain);
            plain.drain(..settled);
            Ok(masked.drain(..settled).collect())
        });
        pieces.boxed()
    }

    fn cover(&self, plain: &[u8], masked: &mut [u8]) {
        for secret in &self.0 {
            memmem::find_iter(plain, secret).for_each(|at| masked[at..at + secret.len()].fill(b'*'));
        }
    }

    /// The length of the longest end of `bytes` that begins a secret.
    fn open_end(&self, bytes: &[u8]) -> usize {
        let of =
            |secret: &String| (1..secret.len()).rev().find(|length| bytes.ends_with(&secret.as_bytes()[..*length]));
        self.0.iter().filter_map(of).max().unwrap_or(0)
    }
}
