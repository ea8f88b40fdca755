//! The refresh token grant. All nodes share its access tokens too, since a renewal may end the earlier ones.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use visto_core::{Period, Refusal, Timestamp};
use visto_gate::{RENEWAL_TIME, TokenSlot};

use super::{NoToken, endpoint::Endpoint};

pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
struct Tokens {
    refresh_token: String,
    /// By what each was asked for, with the end of its use.
    access_tokens: BTreeMap<String, (String, Timestamp)>,
}

/// `first` is the refresh token in the configuration, which serves until the provider has replaced it.
pub(super) async fn access_token(
    endpoint: &Arc<Endpoint>,
    slot: &TokenSlot,
    first: &str,
    refused: Option<&str>,
) -> Result<(String, Duration), NoToken> {
    let no_database = |refusal: Refusal| NoToken::because(refusal.detail);
    let (purpose, began) = (endpoint.purpose(), Instant::now());
    while began.elapsed() < RENEWAL_TIME.to_duration() {
        let stored = slot.read::<Tokens>().await.map_err(no_database)?;
        let (now, unused) = (stored.now, || Tokens { refresh_token: first.into(), access_tokens: BTreeMap::new() });
        let mut tokens = stored.value.clone().unwrap_or_else(unused);
        tokens.access_tokens.retain(|_, (token, until)| now < *until && Some(token.as_str()) != refused);
        let of_use = |mut tokens: Tokens| {
            tokens.access_tokens.remove(&purpose).map(|(token, until)| (token, (until - now).to_duration()))
        };
        if let Some(found) = of_use(tokens.clone()) {
            return Ok(found);
        }
        let (endpoint, purpose) = (endpoint.clone(), purpose.clone());
        let exchange = async move {
            let got = endpoint.exchange(Some(&tokens.refresh_token)).await?;
            tokens.access_tokens.insert(purpose, (got.access_token, now + Period(got.lasts.as_millis() as i64)));
            Ok::<_, NoToken>(Tokens { refresh_token: got.refresh_token.unwrap_or(tokens.refresh_token), ..tokens })
        };
        match slot.renew(&stored, exchange).await.map_err(no_database)?.transpose()?.and_then(of_use) {
            Some(renewed) => return Ok(renewed),
            None => tokio::time::sleep(LOOK_AGAIN).await,
        }
    }
    Err(NoToken::because("Another node has not finished renewing it."))
}
