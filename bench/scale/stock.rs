//! Stocks the database with real requests, through the gate's own road but without HTTP.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use anyhow::{Result, anyhow};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use visto_core::{
    Json,
    authority::Caller,
    id::RequestId,
    lifecycle::{Decide, Expiry, Proposal},
    request::{Verdict, Via},
};

use crate::site::Site;

pub const USUAL_BYTES: usize = 600;
const TENANTS: usize = 1000;
const AT_ONCE: usize = 256;
const TO_A_BATCH: usize = 1024;

pub struct Stock {
    /// The ten in the scope `rare`. They are older than all the others.
    pub rare: Vec<RequestId>,
    /// Some thousands of those that wait in the tenants' scopes.
    pub waiting: Vec<RequestId>,
    pub per_second: f64,
}

/// A fresh name, and an offer that bears it.
pub fn offer(bytes: usize) -> (String, String) {
    static ORDERS: AtomicU64 = AtomicU64::new(0);
    let name = format!("order-{:010}", ORDERS.fetch_add(1, Relaxed));
    let text: String = "Ten percent off your order, valid this week. ".chars().cycle().take(bytes - 65).collect();
    let content = format!(r#"{{"name":"{name}","to":"customer@example.com","text":"{text}"}}"#);
    (name, content)
}

#[derive(Default)]
pub struct Lot {
    pub action: Option<&'static str>,
    pub scope: Option<&'static str>,
    pub expiry: Option<Expiry>,
    pub verdict: Option<Verdict>,
}

pub async fn fill(site: &Site, stored: usize) -> Result<Stock> {
    let rare = add(site, 10, Lot { scope: Some("rare"), ..Lot::default() }).await?;
    add(site, stored, Lot { verdict: Some(Verdict::Reject), ..Lot::default() }).await?;
    let started = Instant::now();
    let mut waiting = add(site, stored - rare.len(), Lot::default()).await?;
    waiting.truncate(5000);
    Ok(Stock { rare, waiting, per_second: stored as f64 / started.elapsed().as_secs_f64() })
}

pub async fn add(site: &Site, count: usize, lot: Lot) -> Result<Vec<RequestId>> {
    let progress = ProgressBar::new(count as u64);
    let one = async |number: usize| {
        let scope = lot.scope.map_or_else(|| format!("tenant/{}", number % TENANTS), String::from);
        let (name, content) = offer(USUAL_BYTES);
        let proposal = Proposal {
            action: lot.action.unwrap_or("quick").into(),
            content: Json::parse(content.as_bytes())?,
            key: Some(name),
            scope: scope.parse().ok(),
            expiry: lot.expiry,
            ..Proposal::default()
        };
        let request = site.gate.propose(site.agent.clone(), proposal).await?.request;
        if let Some(verdict) = lot.verdict {
            let digest = request.digest().into();
            let decide = Decide { verdict, digest, comment: None, content: None, standing: None, via: Via::Api };
            site.gate.decide(Caller::Person(site.reviewer.person.clone()), request.id.clone(), decide).await?;
        }
        progress.inc(1);
        Ok::<_, visto_core::Refusal>(request.id)
    };
    let mut ids = Vec::new();
    while ids.len() < count {
        let numbers = stream::iter(ids.len()..count).take(TO_A_BATCH);
        let added: Result<Vec<_>, _> = numbers.map(&one).buffer_unordered(AT_ONCE).try_collect().await;
        // This gate runs no tasks, so nothing else would append its changes to the history.
        ids.extend(site.gate.take_up().await.and(added).map_err(|refusal| anyhow!(refusal.detail))?);
    }
    progress.finish_and_clear();
    Ok(ids)
}
