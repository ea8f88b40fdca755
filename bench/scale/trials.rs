//! What is timed through the client.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use visto_client::{Decide, Json, ListRequests, Proposal, Request, Revise, State, Verdict};
use visto_core::{Period, lifecycle::Expiry};

use crate::{
    site::{Reviewer, Site},
    stock::{
        Lot, Stock, USUAL_BYTES, offer, {self},
    },
};

const CLIENTS: usize = 32;
const PAUSE: Duration = Duration::from_millis(10);

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<Duration> {
    let started = Instant::now();
    work.await.map(|_| started.elapsed())
}

async fn median<T>(work: impl AsyncFn() -> Result<T>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..21 {
        times.push(timed(work()).await?);
    }
    Ok(percentile(times, 50))
}

pub async fn propose(site: &Site, bytes: usize) -> Result<(String, Request)> {
    let (name, content) = offer(bytes);
    let proposal = Proposal { key: Some(name.clone()), ..Proposal::new("quick", Json::parse(&content)?) };
    Ok((name, site.as_agent.propose(&proposal).await?))
}

/// Proposes, approves, and gives the time from the approval to the arrival.
async fn cycle(site: &Site, bytes: usize) -> Result<Duration> {
    let (name, request) = propose(site, bytes).await?;
    let (arrived, started) = (site.receiver.expect(name), Instant::now());
    site.reviewer.client.decide(&request.id, &Decide::new(Verdict::Approve, request.digest)).await?;
    Ok(arrived.await? - started)
}

/// How many cycles the clients make in so many seconds, each starting the next when its last has arrived.
async fn cycles(site: &Site, bytes: usize, seconds: u64) -> Result<u32> {
    let end = Instant::now() + Duration::from_secs(seconds);
    let client = async |_| {
        let mut done = 0;
        while Instant::now() < end {
            done += cycle(site, bytes).await.map(|_| 1)?;
        }
        anyhow::Ok(done)
    };
    Ok(try_join_all((0..CLIENTS).map(client)).await?.iter().sum())
}

/// A machine's speed drifts, so the two take turns.
pub async fn against_empty(full: &Site, on_postgres: bool) -> Result<()> {
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..3 {
        let mut empty = Site::create(on_postgres).await?;
        empty.restart().await?;
        rates[0].push(throughput(&empty).await?);
        drop(empty);
        rates[1].push(throughput(full).await?);
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    let [empty, full] = rates;
    println!("Cycles per second: empty {empty:.0?}, full {full:.0?}; medians {:.0} %", 100.0 * full[1] / empty[1]);
    Ok(())
}

async fn throughput(site: &Site) -> Result<f64> {
    cycles(site, USUAL_BYTES, 2).await?;
    let started = Instant::now();
    Ok(f64::from(cycles(site, USUAL_BYTES, 10).await?) / started.elapsed().as_secs_f64())
}

async fn page(site: &Site, reviewer: &Reviewer, path: &str) -> Result<Duration> {
    let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?;
    median(async || {
        let answer = http
            .get(format!("{}{path}", site.gate.catalog().public_url()))
            .header("cookie", &reviewer.cookie)
            .send()
            .await?;
        ensure!(answer.status() == 200, "{path} answered {}", answer.status());
        Ok(answer.bytes().await?)
    })
    .await
}

pub async fn lists(site: &Site, stock: &Stock) -> Result<()> {
    for (grant, least) in [("approve@rare", stock.rare.len()), ("approve@tenant/7", 1), ("approve", 50)] {
        let reviewer = Reviewer::add(&site.gate, grant).await?;
        let list = async |state| {
            let found = reviewer.client.list(&ListRequests { state, ..ListRequests::default() }).await?.items.len();
            ensure!(found >= least, "{grant} lists only {found}");
            Ok(())
        };
        let (all, pending) =
            (median(async || list(None).await).await?, median(async || list(Some(State::Pending)).await).await?);
        println!(
            "Lists of {grant}: all {all:.1?}, pending {pending:.1?}, inbox {:.1?}",
            page(site, &reviewer, "/").await?
        );
    }
    for (which, id) in [("first", stock.waiting[0].to_string()), ("last", propose(site, USUAL_BYTES).await?.1.id)] {
        println!("Page of the {which} request: {:.1?}", page(site, &site.reviewer, &format!("/requests/{id}")).await?);
    }
    Ok(())
}

pub async fn mass_expiry(site: &Site, count: usize, stocked_per_second: f64) -> Result<()> {
    let gate = &site.gate;
    let deadline = gate.now().await? + Period::seconds(5 + (2.0 * count as f64 / stocked_per_second) as i64);
    stock::add(site, count, Lot { expiry: Some(Expiry::At(deadline)), ..Lot::default() }).await?;
    tokio::time::sleep((deadline - gate.now().await?).to_duration() + PAUSE).await;

    let (started, mut times) = (Instant::now(), Vec::new());
    while gate.has_overdue().await? {
        times.push(timed(propose(site, USUAL_BYTES)).await?);
        tokio::time::sleep(PAUSE).await;
    }
    let (calls, p99) = (times.len(), percentile(times, 99));
    println!(
        "{count} with one deadline expired in {:.1?}; p99 of {calls} proposals meanwhile: {p99:.1?}",
        started.elapsed()
    );
    Ok(())
}

pub async fn hanging_destination(site: &Site, queued: usize) -> Result<()> {
    let delay = async || {
        let mut times = Vec::new();
        for _ in 0..200 {
            times.push(cycle(site, USUAL_BYTES).await?);
            tokio::time::sleep(PAUSE).await;
        }
        anyhow::Ok(percentile(times, 50))
    };
    let before = delay().await?;
    let approved = Some(visto_core::request::Verdict::Approve);
    stock::add(site, queued, Lot { action: Some("hanging"), verdict: approved, ..Lot::default() }).await?;
    println!(
        "Approval to arrival, p50: {before:.2?}; with {queued} sends queued for a hanging destination: {:.2?}",
        delay().await?
    );
    Ok(())
}

pub async fn content_size(site: &Site, bytes: usize) -> Result<()> {
    let before = site.processor_time()?;
    let done = cycles(site, bytes, 3).await?;
    let (each, peak) = ((site.processor_time()? - before) / done, site.peak_mebibytes()?);

    let (_, request) = propose(site, bytes).await?;
    let path = format!("/requests/{}", request.id);
    page(site, &site.reviewer, &path).await?;
    let content = Json::parse(&request.content.as_str().replace("week", "year"))?;
    site.as_agent.revise(&request.id, &Revise { digest: request.digest, content, ..Revise::default() }).await?;
    let diff = page(site, &site.reviewer, &path).await?;
    println!(
        "Content of {bytes} bytes: {each:.1?} of the server's time a cycle, {peak} MiB at most, page with a diff {diff:.1?}"
    );
    Ok(())
}
