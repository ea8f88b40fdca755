//! Thousands of connections at once. They are bare sockets, which cost this side little.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};
use visto_client::{Decide, Verdict};

use crate::{
    site::{Reviewer, Site},
    stock::{Stock, USUAL_BYTES},
    trials::propose,
};

const WATCHERS: usize = 5000;

async fn call(site: &Site, line: &str, credential: &str, rest: &str) -> Result<TcpStream> {
    let mut socket = TcpStream::connect(&site.address).await?;
    let head = format!("{line} HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer {credential}\r\n");
    socket.write_all(format!("{head}{rest}").as_bytes()).await?;
    // Paced, so that the system's queue of new connections does not overflow.
    if rand::random_ratio(1, 4) {
        sleep(Duration::from_millis(1)).await;
    }
    Ok(socket)
}

/// What has come since the last look.
fn news(socket: &TcpStream) -> String {
    let mut bytes = [0; 8192];
    socket.try_read(&mut bytes).map_or(String::new(), |length| String::from_utf8_lossy(&bytes[..length]).into())
}

pub async fn listeners(site: &Site, stock: &Stock) -> Result<()> {
    let concerned = Reviewer::add(&site.gate, "approve@rare").await?;
    let other = Reviewer::add(&site.gate, "approve@tenant/7").await?;
    let mut sockets = Vec::new();
    for number in 0..WATCHERS {
        let watcher = if number < 10 { &concerned } else { &other };
        sockets.push(call(site, "GET /v1/watch", &watcher.token, "\r\n").await?);
    }
    for id in stock.rare.iter().chain(&stock.waiting).take(WATCHERS) {
        sockets.push(call(site, &format!("GET /v1/requests/{id}?wait=60"), &site.key, "\r\n").await?);
    }
    println!("{} long polls and watchers: {}", sockets.len(), site.at_rest().await?);

    let request = site.as_agent.get(stock.rare[0].as_str()).await?;
    sockets.iter().for_each(|socket| drop(news(socket)));
    concerned.client.decide(&request.id, &Decide::new(Verdict::Reject, request.digest)).await?;
    sleep(Duration::from_secs(1)).await;
    let woken = sockets.iter().filter(|socket| news(socket).contains("req_")).count();
    println!("Woken by a decision that concerns 10 watchers and one poll: {woken}");
    Ok(())
}

pub async fn slow_and_oversized(site: &Site) -> Result<()> {
    let mut sockets = Vec::new();
    for number in 0..2000 {
        // Half announce the most that is allowed and stop just short of it; the others announce too much.
        let (announced, sent) = if number % 2 == 0 { (2 << 20, (2 << 20) - 1) } else { (100 << 20, 0) };
        let rest = format!("Content-Length: {announced}\r\n\r\n{}", " ".repeat(sent));
        sockets.push(call(site, "POST /v1/requests", &site.key, &rest).await?);
    }
    sleep(Duration::from_secs(1)).await;
    let mut answers = BTreeMap::<_, usize>::new();
    for socket in &sockets {
        *answers.entry(news(socket).split(' ').nth(1).unwrap_or("none yet").to_owned()).or_default() += 1;
    }
    propose(site, USUAL_BYTES).await?;
    println!("Slow and oversized clients: {answers:?}, {} MiB at most; a usual call succeeds", site.peak_mebibytes()?);
    Ok(())
}
