//! An MCP client's code and tokens: its connection's seed and a number, under a keyed hash.

use crate::{
    Timestamp,
    secret::{Key, Secret, equal_in_constant_time},
    words,
};

words! {
    pub enum Kind {
        Code = "code",
        Refresh = "refresh",
        Access = "access",
    }
}

/// `number` is the turn, or an access token's end.
pub fn mint(key: &Key, kind: Kind, seed: &str, number: i64) -> String {
    let start = format!("visto_{kind}_{seed}_{number}");
    format!("{start}_{}", key.hash("mcp client", &[start.as_bytes()]))
}

/// What a token says of its connection.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub seed: &'a str,
    /// Of the secret key that the token was made with.
    pub retired_at: Option<Timestamp>,
}

/// The kind, the origin and the number of one that this gate made.
pub fn read<'a>(secret: &Secret, token: &'a str) -> Option<(Kind, Origin<'a>, i64)> {
    let (kind, rest) = token.strip_prefix("visto_")?.split_once('_')?;
    let (seed, number) = rest.rsplit_once('_')?.0.rsplit_once('_')?;
    let (kind, number) = (kind.parse().ok()?, number.parse().ok()?);
    let ring = secret.ring();
    let (_, retired_at) = ring.all().find(|(key, _)| equal_in_constant_time(token, mint(key, kind, seed, number)))?;
    Some((kind, Origin { seed, retired_at }, number))
}
