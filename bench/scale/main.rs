//! Shows that cost does not grow with what is stored. `cargo xtask bench` runs it; docs/performance.md has the method.
//!
//! The arguments name the databases. `STORED` sets how many requests wait; as many are closed, and the rest scales with it.
//! `TENANTS` sets how many tenants are held against ten. With `STORED=0`, that trial is the only one.
//! The argument `hook` times only a coding agent's hook, and `restate` makes only the comparison with Restate.

mod comparison;
mod crowds;
mod hook;
mod receiver;
mod restate;
mod side;
mod site;
mod stock;
mod tenants;
mod trials;

use anyhow::Result;

use crate::site::Site;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    if std::env::args().any(|word| word == "restate") {
        return comparison::beside_restate().await;
    }
    hook::added_time()?;
    if std::env::args().any(|word| word == "hook") {
        return Ok(());
    }
    let stored = std::env::var("STORED").map_or(Ok(1_000_000), |count| count.parse())?;
    let tenants = std::env::var("TENANTS").map_or(Ok(10_000), |count| count.parse())?;
    let databases = ["sqlite", "postgres"];
    let named: Vec<_> = databases.into_iter().filter(|name| std::env::args().any(|word| word == *name)).collect();
    rlimit::increase_nofile_limit(32_000)?;
    for database in if named.is_empty() { databases.into() } else { named } {
        println!("# {database}");
        tenants::against_few(database == "postgres", tenants).await?;
        if stored > 0 {
            run(database == "postgres", stored).await?;
        }
    }
    Ok(())
}

async fn run(on_postgres: bool, stored: usize) -> Result<()> {
    let mut site = Site::create(on_postgres).await?;
    let stock = stock::fill(&site, stored).await?;
    site.restart().await?;
    println!("Indexed for search and surveyed: {:.0?}, {} MiB at most", site.catch_up().await?, site.peak_mebibytes()?);
    println!("Ready with {stored} waiting and as many closed: {:.0?}", site.restart().await?);
    println!("Idle: {}", site.at_rest().await?);
    trials::against_empty(&site, on_postgres).await?;
    trials::lists(&site, &stock).await?;
    trials::mass_expiry(&site, stored / 10, stock.per_second).await?;
    trials::hanging_destination(&site, stored / 20).await?;

    site.restart().await?;
    site.catch_up().await?;
    crowds::listeners(&site, &stock).await?;
    for bytes in [600, 6000, 60_000] {
        site.restart().await?;
        trials::content_size(&site, bytes).await?;
    }
    site.restart().await?;
    crowds::slow_and_oversized(&site).await
}
