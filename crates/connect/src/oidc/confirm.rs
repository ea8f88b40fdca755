//! Asks providers in the background whether people are still in their groups.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use visto_gate::{Confirmation, Confirmed, Denial, Gate, Vouched};

use super::{Endpoints, Provider};

/// For each provider.
const AT_ONCE: usize = 4;
const LONGEST_REST: Duration = Duration::from_secs(30);

/// Runs until `retired`. An exchange that has begun is finished, or its new refresh token would be lost.
pub async fn keep_confirming(gate: &Gate, providers: &[Provider], retired: &CancellationToken) {
    // Each has a loop of its own, so that one that is down holds up no other.
    join_all(providers.iter().map(|provider| keep_asking(gate, provider, providers, retired))).await;
}

async fn keep_asking(gate: &Gate, provider: &Provider, all: &[Provider], retired: &CancellationToken) {
    let rest = LONGEST_REST.min(provider.settings.grants_last.to_duration() / 16);
    while !retired.is_cancelled() {
        let due = gate.begin_confirmations(&provider.settings.issuer, AT_ONCE).await.unwrap_or_default();
        // Two clients may share an issuer, and a refresh token works only for the one that got it.
        let client_of = |asked: &Confirmation| {
            let gave_it = |other: &&Provider| {
                other.settings.issuer == provider.settings.issuer && other.settings.name == asked.provider()
            };
            all.iter().find(gave_it).unwrap_or(provider)
        };
        join_all(due.iter().map(|asked| client_of(asked).confirm(gate, asked))).await;
        if due.len() < AT_ONCE {
            retired.run_until_cancelled(tokio::time::sleep(rest)).await;
        }
    }
}

impl Provider {
    async fn confirm(&self, gate: &Gate, asked: &Confirmation) {
        gate.end_confirmation(asked, &self.ask(asked).await, self.settings.grants_last).await;
    }

    async fn ask(&self, asked: &Confirmation) -> Confirmed {
        let Ok(endpoints) = self.endpoints().await else { return Confirmed::Unanswered { new_refresh_token: None } };
        let form = vec![("grant_type", "refresh_token"), ("refresh_token", &asked.refresh_token)];
        let tokens = match self.exchange(endpoints, form).await {
            Ok(tokens) => tokens,
            // Any other refusal, such as of the client's secret, says nothing of the person.
            Err(Some(error)) if error == "invalid_grant" => return Confirmed::No,
            Err(error) => {
                let error = error.as_ref().and_then(Value::as_str);
                tracing::warn!(provider = self.settings.name, error, "a refresh token was not exchanged");
                return Confirmed::Unanswered { new_refresh_token: None };
            }
        };
        let refresh_token = self.refresh_token(&tokens);
        match self.vouch_again(endpoints, &tokens, asked.subject()).await {
            Ok(vouched) if vouched.subject == asked.subject() => Confirmed::Yes(Vouched { refresh_token, ..vouched }),
            Ok(_) | Err(Denial::WrongDomain | Denial::TooManyGroups) => Confirmed::No,
            Err(_) => Confirmed::Unanswered { new_refresh_token: refresh_token },
        }
    }

    /// The answer to a refresh need not have an ID token.
    async fn vouch_again(&self, endpoints: &Endpoints, tokens: &Value, subject: &str) -> Result<Vouched, Denial> {
        if tokens["id_token"].is_string() {
            return self.vouch(endpoints, tokens, &self.id_token(endpoints, tokens).await?).await;
        }
        let claims = self.userinfo(endpoints, tokens, subject).await;
        let claims = claims.ok_or_else(|| self.deny(Denial::Unreachable, "a refresh gave no ID token or userinfo"))?;
        Ok(self.vouched(subject, &claims))
    }
}
