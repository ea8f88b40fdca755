//! The same approval cycle on Restate and on Visto, by turns.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::{
    restate::Restate,
    side::{Side, Visto},
    stock::{USUAL_BYTES, offer},
    trials::percentile,
};

const CLIENTS: usize = 32;
const TURNS: usize = 3;
const WARM_UP: Duration = Duration::from_secs(2);
const LOAD: Duration = Duration::from_secs(15);
const ONE_BY_ONE: usize = 200;
const FIGURES: [&str; 3] = ["Cycles per second", "Approval to arrival, p50, ms", "Memory after the load, MiB"];

/// Proposes, and gives the rest of the cycle, which tells the time from the approval to the arrival.
async fn propose(side: &impl Side) -> Result<impl Future<Output = Result<Duration>>> {
    let (name, content) = offer(USUAL_BYTES);
    let arrived = side.receiver().expect(name.clone());
    let ticket = side.propose((name, content)).await?;
    Ok(async move {
        let started = Instant::now();
        side.approve(ticket).await?;
        Ok(tokio::time::timeout(Duration::from_secs(30), arrived).await?? - started)
    })
}

async fn cycles_per_second(side: &impl Side, length: Duration) -> Result<f64> {
    let started = Instant::now();
    let client = async |_| {
        let mut done = 0;
        while started.elapsed() < length {
            done += propose(side).await?.await.map(|_| 1)?;
        }
        anyhow::Ok(done)
    };
    let done: u32 = try_join_all((0..CLIENTS).map(client)).await?.iter().sum();
    Ok(f64::from(done) / started.elapsed().as_secs_f64())
}

async fn measure(side: impl Side) -> Result<[f64; FIGURES.len()]> {
    cycles_per_second(&side, WARM_UP).await?;
    let strays = side.receiver().strays();
    let (rate, memory) = (cycles_per_second(&side, LOAD).await?, side.mebibytes()?);
    let (mut waiting, mut delays) = (Vec::new(), Vec::new());
    for _ in 0..ONE_BY_ONE {
        waiting.push(propose(&side).await?);
    }
    tokio::time::sleep(Duration::from_secs(2)).await;
    for approval in waiting {
        delays.push(approval.await?);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    ensure!(side.receiver().strays() == strays, "an offer arrived twice");
    Ok([rate, percentile(delays, 50).as_secs_f64() * 1000.0, memory as f64])
}

pub async fn beside_restate() -> Result<()> {
    let mut turns = Vec::new();
    for turn in 1..=TURNS {
        let restate = measure(Restate::start().await?).await?;
        let sides = [restate, measure(Visto::start(false).await?).await?, measure(Visto::start(true).await?).await?];
        println!("Turn {turn} of {TURNS}, for Restate, SQLite and PostgreSQL: {sides:.2?}");
        turns.push(sides);
    }
    for (index, what) in FIGURES.iter().enumerate() {
        let [restate, sqlite, postgres] = [0, 1, 2].map(|side| {
            let mut figures: Vec<_> = turns.iter().map(|turn| turn[side][index]).collect();
            figures.sort_by(f64::total_cmp);
            figures[TURNS / 2]
        });
        let beside = |figure: f64| format!("{figure:.2} ({:.2} times)", figure / restate);
        println!("{what}: Restate {restate:.2}, SQLite {}, PostgreSQL {}", beside(sqlite), beside(postgres));
    }
    Ok(())
}
