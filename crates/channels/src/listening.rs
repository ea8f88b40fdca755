//! A tenant's channels listen only while a press may come, so an idle tenant holds no connection.

use std::time::Duration;

use futures_util::future::join_all;
use visto_core::{Period, Refusal, tenant::Tenant};
use visto_gate::{Gate, Holding};

use crate::channel::{Channel, Context};

/// After a card's last change, so that a late press is still told what became of the request.
const LINGER: Period = Period::seconds(5);
const LEASE_CHECK: Duration = Duration::from_millis(250);
/// How many looks at the lease come to one at the database.
const CHECKS_PER_QUERY: u32 = 12;

/// Follows each job of a channel, which may have posted a card.
pub async fn keep_up(gate: &Gate, channel: &Channel) -> Result<(), Refusal> {
    match channel.tenant.as_ref().filter(|_| channel.service.listens()) {
        Some(tenant) => gate.cards().keep_listening(&tenant.id, LINGER).await,
        None => Ok(()),
    }
}

/// Gives when the job is to run again, if at all. That is at once for new settings, and for another node.
pub async fn listen(context: &Context, tenant: &Tenant, holding: &Holding) -> Option<Period> {
    let channels: Vec<_> = context.channels.all().iter().filter(|channel| channel.service.listens()).collect();
    let names: Vec<_> = channels.iter().map(|channel| channel.name()).collect();
    if names.is_empty() {
        return None;
    }
    let listen = async {
        join_all(channels.iter().map(|channel| channel.service.listen(context, channel))).await;
        std::future::pending().await
    };
    let watch = async {
        let (gate, is_held, mut checks) = (&context.gate, holding.liveness(), 0);
        while is_held() && context.rest(LEASE_CHECK).await {
            checks = (checks + 1) % CHECKS_PER_QUERY;
            if checks == 0 {
                if gate.cards().goes_on_listening(&holding.lease, &names).await == Ok(false) {
                    break;
                }
                // A node that reads no request would not otherwise hear of a change.
                let _ = gate.catalog_of_tenant(&tenant.id).await;
            }
            if gate.is_current(tenant).await == Ok(false) {
                break;
            }
        }
    };
    tokio::select! {
        () = listen => None,
        () = watch => Some(Period::ZERO),
    }
}
