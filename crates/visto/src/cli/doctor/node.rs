//! The key, the clock, and the way by which people reach the gate.

use std::{path::Path, time::Duration};

use anyhow::Result;
use reqwest::tls::TlsInfo;
use url::Url;
use visto_connect::{
    http::{describe, is_loopback},
    outbound::Outbound,
};
use visto_core::{Period, Timestamp};
use visto_gate::Gate;
use visto_web::server::Tls;

use super::finding::Finding;

/// Tokens and signed calls are checked by the node's own clock, and their issuers allow little more than a minute.
const SKEW: Period = Period::seconds(5);
const RENEW_WITHIN: Period = Period::days(14);
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn key(file: &Path) -> Finding {
    #[cfg(unix)]
    if file.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o006 != 0) {
        let advice = format!("Run: chmod 600 {}", file.display());
        return Finding::warning("key", "It fits the database, but its file is open to every user.", &advice);
    }
    Finding::ok("key", format!("{} fits the database.", file.display()))
}

pub async fn clock(gate: &Gate) -> Result<Finding> {
    let (last_change, before) = (gate.last_change().await?, now());
    let (database, after) = (gate.now().await?, now());
    let advice = "Turn on time synchronisation (NTP) on every node, and on the database's machine.";
    let skew = (before - database).max(database - after);
    Ok(match last_change.filter(|last| *last > database + SKEW) {
        Some(last) => {
            let detail = format!("The database's clock says {database}, yet a request was changed at {last}.");
            Finding::problem("clock", detail + " Deadlines come late after a clock is put back.", advice)
        }
        None if skew > SKEW => {
            Finding::problem("clock", format!("This machine's clock and the database's differ by {skew}."), advice)
        }
        None => Finding::ok("clock", format!("It is {database}, here and in the database.")),
    })
}

pub fn certificate(Tls { expires_at, .. }: &Tls) -> Finding {
    let advice = "Renew it, and send the server SIGHUP.";
    match *expires_at - now() {
        left if left < Period::ZERO => Finding::problem("certificate", format!("It expired at {expires_at}."), advice),
        left if left < RENEW_WITHIN => Finding::warning("certificate", format!("It expires at {expires_at}."), advice),
        _ => Finding::ok("certificate", format!("It is valid until {expires_at}.")),
    }
}

pub async fn public_url(gate: &Gate, url: &str, outbound: &Outbound, tls: Option<&Tls>) -> Vec<Finding> {
    let mut findings = vec![reach(gate, url, outbound, tls).await.unwrap_or_else(|problem| problem)];
    if Url::parse(url).is_ok_and(|url| url.scheme() == "http" && !is_loopback(&url)) {
        let advice =
            "Set `tls_certificate` and `tls_key` or put a proxy for TLS in front, and use https in `public_url`.";
        findings.push(Finding::warning("public URL", "Keys and sign-ins travel unencrypted.", advice));
    }
    findings
}

async fn reach(gate: &Gate, url: &str, outbound: &Outbound, tls: Option<&Tls>) -> Result<Finding, Finding> {
    let problem = |detail: String, advice| Finding::problem("public URL", detail, advice);
    let (client, challenge) =
        (outbound.showing_certificates().client(TIMEOUT), hex::encode(rand::random::<[u8; 16]>()));
    let get = async |path| {
        let answer = client.get(format!("{url}{path}")).header("visto-challenge", &challenge).send().await;
        answer.map_err(|error| {
            let why = describe(error);
            if why.contains("invalid peer certificate") {
                let advice = "It must be valid, and name that host. After a renewal, send the server SIGHUP. \
                              If you issued it yourself, set SSL_CERT_FILE to the PEM file of its issuer.";
                return problem(format!("{url} has a certificate that this machine does not trust. {why}"), advice);
            }
            let advice = "Start `visto serve`. If it runs, set `public_url` to the address at which people reach it.";
            problem(format!("{url} does not answer. {why}"), advice)
        })
    };
    let alive = get("/healthz").await?;
    let header = |name| alive.headers().get(name).and_then(|value| value.to_str().ok());
    if header("visto-answer") != Some(&gate.answer_challenge(challenge.as_bytes())) {
        let detail = format!("{url} answers with status {}, and is not this installation.", alive.status().as_u16());
        let advice = "Correct `public_url` or the proxy in front. If the server is an older version, restart it.";
        return Err(problem(detail, advice));
    }
    if !get("/readyz").await?.status().is_success() {
        let advice = "Read the server's log. It cannot reach its database or cannot write to it, or it is stopping.";
        return Err(problem(format!("{url} is not ready for work."), advice));
    }
    // A renewed file says nothing about a server that has not read it.
    let served = alive.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    let is_stale = |at: &Timestamp| *at - now() < RENEW_WITHIN && tls.is_some_and(|tls| *at < tls.expires_at);
    if let Some(at) = served.and_then(|certificate| Tls::expiry_of(certificate).ok()).filter(is_stale) {
        let detail = format!("{url} still serves a certificate that expires at {at}.");
        return Ok(Finding::warning("public URL", detail, "Send the server SIGHUP, so that it reads the renewed one."));
    }
    let (version, own) = (header("visto-version").unwrap_or_default(), env!("CARGO_PKG_VERSION"));
    Ok(match version == own {
        true => Finding::ok("public URL", format!("{url} leads to this installation, which runs Visto {own}.")),
        false => {
            let detail = format!("{url} runs Visto {version}, and this command is {own}.");
            Finding::warning("public URL", detail, "Run the same version everywhere.")
        }
    })
}

fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}
