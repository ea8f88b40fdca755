//! A side of the comparison, and Visto as one.

use anyhow::Result;
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde::Deserialize;

use crate::{receiver::Receiver, site::Site};

/// Both sides are called with plain HTTP, so that the driver costs them the same.
pub trait Side {
    /// What an approval must name.
    type Ticket;

    /// Takes an offer's name and content.
    async fn propose(&self, offer: (String, String)) -> Result<Self::Ticket>;
    async fn approve(&self, ticket: Self::Ticket) -> Result<()>;
    fn receiver(&self) -> &Receiver;
    fn mebibytes(&self) -> Result<u64>;
}

pub async fn post(call: RequestBuilder, body: String) -> Result<String> {
    Ok(call.header(CONTENT_TYPE, "application/json").body(body).send().await?.error_for_status()?.text().await?)
}

pub struct Visto {
    site: Site,
    http: reqwest::Client,
}

#[derive(Deserialize)]
pub struct Proposed {
    id: String,
    digest: String,
}

impl Visto {
    pub async fn start(on_postgres: bool) -> Result<Self> {
        let mut site = Site::create(on_postgres).await?;
        site.restart().await?;
        Ok(Self { site, http: reqwest::Client::new() })
    }
}

impl Side for Visto {
    type Ticket = Proposed;

    async fn propose(&self, (name, content): (String, String)) -> Result<Proposed> {
        let call = self.http.post(format!("http://{}/v1/requests", self.site.address)).bearer_auth(&self.site.key);
        let answer = post(call, format!(r#"{{"action":"quick","key":"{name}","content":{content}}}"#)).await?;
        Ok(serde_json::from_str(&answer)?)
    }

    async fn approve(&self, Proposed { id, digest }: Proposed) -> Result<()> {
        let call = self.http.post(format!("http://{}/v1/requests/{id}/decisions", self.site.address));
        let decision = format!(r#"{{"verdict":"approve","digest":"{digest}"}}"#);
        post(call.bearer_auth(&self.site.reviewer.token), decision).await.map(drop)
    }

    fn receiver(&self) -> &Receiver {
        &self.site.receiver
    }

    fn mebibytes(&self) -> Result<u64> {
        self.site.resident_mebibytes()
    }
}
