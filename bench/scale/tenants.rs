//! What many tenants cost, beside ten.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use indicatif::ProgressBar;
use serde_json::json;
use visto_client::{Client, Decide, Json, Proposal, TenantSettings, Verdict};
use visto_core::authority::Person;

use crate::{
    site::Site,
    stock::{USUAL_BYTES, offer},
    trials::percentile,
};

const FEW: usize = 10;
const CLIENTS: usize = 32;
/// A machine's speed drifts, so the two installations take turns this often, and the medians are compared.
const ROUNDS: usize = 3;
const FIGURES: [&str; 5] =
    ["Start-up, ms", "Idle memory, MiB", "PUT, ms", "Cycle alone, ms", "Cycle among 32 clients, ms"];

struct Installation {
    site: Site,
    admin: Client,
    tenants: usize,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl Installation {
    async fn create(on_postgres: bool, tenants: usize) -> Result<Self> {
        let mut site = Site::create(on_postgres).await?;
        let (operator, email) = (site.gate.operator(), "admin@example.com");
        operator.add_person(&Person { admin: true, ..Person::listed(email.into(), Vec::new()) }).await?;
        let admin = Client::new(site.gate.catalog().public_url(), &operator.token_for(email).await?)?;
        site.restart().await?;
        let (mut made, bar) = (Self { site, admin, tenants }, ProgressBar::new(tenants as u64));
        let puts = stream::iter(0..tenants).map(|number| made.put(number)).buffer_unordered(CLIENTS);
        puts.inspect(|_| bar.inc(1)).try_collect::<Vec<_>>().await?;
        bar.finish_and_clear();
        made.site.stop();
        Ok(made)
    }

    /// Each has a key, a threshold and an action of its own, and each call changes the key.
    async fn put(&self, number: usize) -> Result<Duration> {
        let headers = json!({ "Authorization": format!("Bearer {:x}", rand::random::<u128>()) });
        let booking = json!({ "url": format!("{}/quick", self.site.receiver.url), "headers": headers });
        let node = json!({ "permission": "approve", "title": "Go on with {{ name }}?", "fields": { "name": { "type": "string" } } });
        let settings = TenantSettings {
            label: Some(format!("Clinic {number}")),
            vars: Some(Json::from_value(&json!({ "threshold": number }))?),
            destinations: Some(Json::from_value(&json!({ "booking": booking }))?),
            actions: Some(Json::from_value(&json!({ "node": node }))?),
            ..TenantSettings::default()
        };
        let started = Instant::now();
        self.admin.put_tenant(&format!("clinic/{number}"), &settings).await?;
        Ok(started.elapsed())
    }

    /// From the proposal to the arrival, for any tenant. Among many, the server has seldom used that one lately.
    async fn cycle(&self) -> Result<Duration> {
        let ((name, content), site) = (offer(USUAL_BYTES), &self.site);
        let scope = Some(format!("clinic/{}", rand::random_range(0..self.tenants)));
        let proposal = Proposal { key: Some(name.clone()), scope, ..Proposal::new("booking", Json::parse(&content)?) };
        let (arrived, started) = (site.receiver.expect(name), Instant::now());
        let request = site.as_agent.propose(&proposal).await?;
        site.reviewer.client.decide(&request.id, &Decide::new(Verdict::Approve, request.digest)).await?;
        Ok(arrived.await? - started)
    }

    async fn measure(&mut self, length: Duration) -> Result<[f64; FIGURES.len()]> {
        let mut starts = Vec::new();
        for _ in 0..5 {
            starts.push(self.site.restart().await?);
        }
        tokio::time::sleep(length).await;
        let memory = self.site.resident_mebibytes()? as f64;
        let cycles = median(CLIENTS, length, async || self.cycle().await).await?;
        let cycle = median(1, length, async || self.cycle().await).await?;
        let put = median(1, length, async || self.put(rand::random_range(0..self.tenants)).await).await?;
        self.site.stop();
        Ok([milliseconds(percentile(starts, 50)), memory, put, cycle, cycles])
    }
}

async fn median(clients: usize, length: Duration, work: impl AsyncFn() -> Result<Duration>) -> Result<f64> {
    let end = Instant::now() + length;
    let client = async |_| {
        let mut times = Vec::new();
        while Instant::now() < end {
            times.push(work().await?);
        }
        anyhow::Ok(times)
    };
    Ok(milliseconds(percentile(try_join_all((0..clients).map(client)).await?.concat(), 50)))
}

pub async fn against_few(on_postgres: bool, many: usize) -> Result<()> {
    // Long enough for most of them to have been used.
    let length = Duration::from_millis((many as u64 / 2).clamp(500, 5000));
    let mut both = [Installation::create(on_postgres, FEW).await?, Installation::create(on_postgres, many).await?];
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (installation, rounds) in both.iter_mut().zip(&mut rounds) {
            rounds.push(installation.measure(length).await?);
        }
    }
    for (index, what) in FIGURES.iter().enumerate() {
        let [few, all] = rounds.each_ref().map(|rounds| {
            let mut figures: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        });
        println!("{what}: {few:.2} with {FEW} tenants, {all:.2} with {many}; {:.2} times", all / few);
    }
    Ok(())
}
