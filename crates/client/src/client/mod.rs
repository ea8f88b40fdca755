use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, header};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::types::*;

mod admin;
mod cover;
mod tenants;
mod watch;

pub use self::watch::{Hint, Watch};

const TRIES: u32 = 4;
/// Longer than the longest wait that the server grants.
const TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server refused the call, or, with [`Code::AwaitingApproval`], holds it for a second administrator.
    #[error("{} ({})", .0.detail, .0.code)]
    Problem(Box<Problem>),
    /// There was no answer, so a write may or may not have happened. It is safe to repeat.
    #[error("the server could not be reached")]
    Transport(#[from] reqwest::Error),
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    pub fn code(&self) -> Option<Code> {
        if let Self::Problem(problem) = self { Some(problem.code) } else { None }
    }
}

/// Calls one server with one credential: an agent's key or a person's token.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
}

impl Client {
    pub fn new(url: &str, credential: &str) -> Result<Self, Error> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or_else(|| Error::Unusable("the server's URL must start with http:// or https://".into()))?;
        let mut bearer = header::HeaderValue::from_str(&format!("Bearer {}", credential.trim()))
            .map_err(|_| Error::Unusable("the credential has characters that no key or token has".into()))?;
        bearer.set_sensitive(true);
        let http = reqwest::Client::builder().default_headers([(header::AUTHORIZATION, bearer)].into_iter().collect());
        // No proxy can reach this machine's loopback for it, and plain HTTP there has no use for certificates.
        let is_local = base.scheme() == "http" && matches!(base.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
        let http = if is_local { http.no_proxy().tls_certs_only([]) } else { http };
        Ok(Self { http: http.redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?, base })
    }

    pub async fn propose(&self, proposal: &Proposal) -> Result<Request, Error> {
        self.post(&["requests"], proposal).await
    }

    pub async fn get(&self, id: &str) -> Result<Request, Error> {
        read(self.call(Method::GET, &["requests", id])).await
    }

    /// Answers as soon as the request has an outcome, or else after `seconds`, of at most 60.
    pub async fn wait(&self, id: &str, seconds: u32) -> Result<Request, Error> {
        read(self.call(Method::GET, &["requests", id]).query(&[("wait", seconds)])).await
    }

    pub async fn list(&self, query: &ListRequests) -> Result<Page, Error> {
        read(self.call(Method::GET, &["requests"]).query(query)).await
    }

    pub async fn revision(&self, id: &str, number: u32) -> Result<Revision, Error> {
        read(self.call(Method::GET, &["requests", id, "revisions", &number.to_string()])).await
    }

    pub async fn events(&self, id: &str) -> Result<Vec<Event>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["requests", id, "events"])).await?.items)
    }

    /// A signed checkpoint of the whole history, for an auditor to keep.
    pub async fn checkpoint(&self) -> Result<crate::Checkpoint, Error> {
        read(self.call(Method::GET, &["checkpoint"])).await
    }

    /// The signed receipt of a closed request.
    pub async fn receipt(&self, id: &str) -> Result<Receipt, Error> {
        read(self.call(Method::GET, &["requests", id, "receipt"])).await
    }

    pub async fn receipt_key(&self) -> Result<ReceiptKey, Error> {
        read(self.call(Method::GET, &["receipt-key"])).await
    }

    pub async fn actions(&self) -> Result<Vec<Action>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["actions"])).await?.items)
    }

    /// The same, with those of this scope's tenant.
    pub async fn actions_in(&self, scope: &str) -> Result<Vec<Action>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["actions"]).query(&[("scope", scope)])).await?.items)
    }

    /// All that is kept of the destination's answer. `delivery.response` has only its first 64 KiB.
    pub async fn response(&self, id: &str) -> Result<String, Error> {
        Ok(send(self.call(Method::GET, &["requests", id, "response"])).await?.text().await?)
    }

    pub async fn revise(&self, id: &str, revise: &Revise) -> Result<Request, Error> {
        self.post(&["requests", id, "revisions"], revise).await
    }

    pub async fn withdraw(&self, id: &str, withdraw: &Withdraw) -> Result<Request, Error> {
        self.post(&["requests", id, "withdraw"], withdraw).await
    }

    pub async fn decide(&self, id: &str, decide: &Decide) -> Result<Request, Error> {
        self.post(&["requests", id, "decisions"], decide).await
    }

    /// The same, and tells whether the call changed anything.
    pub async fn decide_with_effect(&self, id: &str, decide: &Decide) -> Result<(Request, DecisionEffect), Error> {
        let response = send(self.call(Method::POST, &["requests", id, "decisions"]).json(decide)).await?;
        let effect = response.headers().get(DECISION_HEADER).and_then(|word| word.to_str().ok()).unwrap_or("").into();
        Ok((parse(response).await?, effect))
    }

    pub async fn resolve(&self, id: &str, resolve: &Resolve) -> Result<Request, Error> {
        self.post(&["requests", id, "resolve"], resolve).await
    }

    /// Queues an abandoned continuation again.
    pub async fn replay(&self, id: &str) -> Result<Request, Error> {
        read(self.call(Method::POST, &["requests", id, "replay"])).await
    }

    /// Success means "go ahead", with the content of the request that it gives.
    pub async fn claim(&self, id: &str, claim: &Claim) -> Result<Request, Error> {
        self.post(&["requests", id, "claim"], claim).await
    }

    pub async fn report(&self, id: &str, report: &Report) -> Result<Request, Error> {
        self.post(&["requests", id, "result"], report).await
    }

    pub async fn claim_continuations(&self, claim: &ClaimContinuations) -> Result<Vec<Continuation>, Error> {
        Ok(self.post::<Items<_>>(&["continuations", "claim"], claim).await?.items)
    }

    pub async fn complete(&self, id: &str, complete: &Complete) -> Result<Request, Error> {
        self.post(&["continuations", id, "complete"], complete).await
    }

    pub async fn extend(&self, id: &str, extend: &Extend) -> Result<Extended, Error> {
        self.post(&["continuations", id, "extend"], extend).await
    }

    /// Uploads a file, whose `id` is then the value of a `file` field.
    pub async fn upload(&self, name: &str, media_type: &str, content: Vec<u8>) -> Result<File, Error> {
        let call = self.call(Method::POST, &["files"]).query(&[("name", name)]);
        read(call.header(header::CONTENT_TYPE, media_type).body(content)).await
    }

    pub async fn download(&self, request: &str, file: &str) -> Result<Vec<u8>, Error> {
        Ok(send(self.call(Method::GET, &["requests", request, "files", file])).await?.bytes().await?.into())
    }

    fn call(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(segments);
        }
        self.http.request(method, url)
    }

    async fn post<T: DeserializeOwned>(&self, segments: &[&str], body: &impl Serialize) -> Result<T, Error> {
        read(self.call(Method::POST, segments).json(body)).await
    }
}

async fn read<T: DeserializeOwned>(call: RequestBuilder) -> Result<T, Error> {
    parse(send(call).await?).await
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    let body = response.bytes().await?;
    serde_json::from_slice(&body).map_err(|error| Error::Unusable(format!("the answer is not Visto's: {error}")))
}

async fn send(call: RequestBuilder) -> Result<Response, Error> {
    let mut tries = 1;
    let response = loop {
        let Some(copy) = call.try_clone().filter(|_| tries < TRIES) else { break call.send().await? };
        let pause = Duration::from_millis(100 << tries);
        let pause = match copy.send().await {
            Ok(response) if matches!(response.status().as_u16(), 429 | 502..=504) => {
                retry_after(&response).unwrap_or(pause)
            }
            Ok(response) => break response,
            Err(_) => pause,
        };
        tokio::time::sleep(pause.min(Duration::from_secs(10))).await;
        tries += 1;
    };
    let status = response.status();
    // A change that waits for a second administrator is accepted, and is not done.
    let is_problem =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json");
    if status.is_success() && !is_problem {
        return Ok(response);
    }
    let problem = serde_json::from_slice(&response.bytes().await?);
    Err(problem.map_or_else(
        |_| Error::Unusable(format!("the server answered {status}, and not as Visto does")),
        Error::Problem,
    ))
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}
