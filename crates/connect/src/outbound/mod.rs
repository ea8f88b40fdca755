//! The one way out. Every outgoing HTTP call is made here, so the proxy and the address guard hold for all of them.
//!
//! An [`Outbound`] shares its connections and its TLS set-up among all who hold it, so a [`Client`] costs nothing.

mod connect;
mod guard;
mod hosts;
mod tls;

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use lettre::transport::smtp::{self, client::TlsParameters};
use reqwest::{ClientBuilder, Method, RequestBuilder};
use rustls::ClientConfig;
use url::{Host, Url};

use self::{
    connect::{Precondition, Resolver},
    guard::Guard,
    tls::Trust,
};
pub use self::{guard::Blocked, hosts::Hosts};

/// Shorter than servers keep a connection open. One that they closed under an attempt would leave it in doubt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// By default it connects directly, to any address, and trusts the system's certificates.
#[derive(Clone, Default)]
pub struct Outbound {
    proxy: Option<Arc<Proxy>>,
    guard: Option<Arc<Guard>>,
    trust: Arc<Trust>,
    is_closed: bool,
    shows_certificates: bool,
    /// Each is made when first needed. By whether it goes through the proxy, and then by whether it has TLS.
    clients: Arc<[[OnceLock<reqwest::Client>; 2]; 2]>,
}

struct Proxy {
    url: Url,
    route: reqwest::Proxy,
    except: Hosts,
}

impl Outbound {
    /// Sends all HTTP through the proxy at `url`, except to the hosts listed.
    pub fn through(url: &str, except: Hosts) -> Result<Self, &'static str> {
        const EXPECTED: &str = "must be http://HOST:PORT or https://HOST:PORT, with an optional USER:PASSWORD@";
        let is_proxy = |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/";
        let url = Url::parse(url).ok().filter(|url| is_proxy(url) && url.query().or(url.fragment()).is_none());
        let url = url.ok_or(EXPECTED)?;
        let route = reqwest::Proxy::all(url.clone()).map_err(|_| EXPECTED)?;
        Ok(Self { proxy: Some(Arc::new(Proxy { url, route, except })), ..Self::default() })
    }

    /// The same way out for URLs that are not the operator's own: it reaches only public addresses and the `allowed`.
    /// Make one and clone it, since clones share their connections.
    pub fn guarded(&self, allowed: Hosts) -> Self {
        Self { guard: Some(Arc::new(Guard { allowed })), clients: Arc::default(), ..self.clone() }
    }

    /// For checking a table that is never to be called: URLs are judged alike, but nothing is loaded, looked up or reached.
    pub fn closed(&self) -> Self {
        Self { is_closed: true, ..self.clone() }
    }

    /// The same way out, whose responses carry the server's certificate.
    pub fn showing_certificates(&self) -> Self {
        Self { shows_certificates: true, clients: Arc::default(), ..self.clone() }
    }

    /// The same way out, trusting the certificates of a PEM file in place of the system's.
    pub fn trusting(&self, pem: &[u8]) -> anyhow::Result<Self> {
        Ok(Self { trust: Arc::new(Trust::only(pem)?), clients: Arc::default(), ..self.clone() })
    }

    /// `timeout` is for one whole call.
    pub fn client(&self, timeout: Duration) -> Client {
        Client { outbound: self.clone(), timeout }
    }

    /// Says why no call to this URL could succeed, as far as that shows without looking its name up.
    pub fn check(&self, url: &Url) -> Result<(), Blocked> {
        self.admit(url)?;
        if self.is_closed { Ok(()) } else { self.tls_for(url).map(drop) }
    }

    /// The proxy's credentials, which its error pages may echo.
    pub fn secrets(&self) -> Vec<String> {
        self.proxy.iter().flat_map(|proxy| visto_gate::secrets_in(&proxy.url)).collect()
    }

    pub(crate) fn has_proxy_for(&self, url: &Url) -> bool {
        self.proxy_for(url).is_some()
    }

    fn proxy_for(&self, url: &Url) -> Option<&Proxy> {
        self.proxy.as_deref().filter(|proxy| !url.host().is_some_and(|host| proxy.except.has(&host)))
    }

    fn check_is_open(&self) -> Result<(), Blocked> {
        if self.is_closed { Err(Blocked::Placeholder) } else { Ok(()) }
    }

    fn admit(&self, url: &Url) -> Result<(), Blocked> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.check_url(url, self.proxy_for(url).is_some()))
    }

    /// Loading the system's certificates takes time and memory that plain HTTP has no use for.
    fn tls_for(&self, url: &Url) -> Result<Option<&ClientConfig>, Blocked> {
        let mut hops = self.proxy_for(url).map(|proxy| &proxy.url).into_iter().chain([url]);
        hops.any(|hop| hop.scheme() == "https").then(|| self.trust.for_http().map_err(Blocked::NoTrust)).transpose()
    }

    fn client_for(&self, url: &Url) -> Result<reqwest::Client, Blocked> {
        self.check_is_open()?;
        self.admit(url)?;
        let (proxy, tls) = (self.proxy_for(url), self.tls_for(url)?);
        let builder = || match (proxy, &self.guard) {
            (Some(proxy), _) => builder(tls).proxy(proxy.route.clone()),
            (None, Some(guard)) => builder(tls).dns_resolver(Resolver(guard.clone())),
            (None, None) => builder(tls),
        };
        // A resolver would be asked only for the proxy's own name, so such a call gets a client that knows its host.
        if let (Some(_), Some(guard), Some(name)) = (proxy, &self.guard, url.domain())
            && !guard.allowed.has_name(name)
        {
            return Ok(build(builder().connector_layer(Precondition::Public(guard.clone(), name.into()))));
        }
        let shared = &self.clients[usize::from(proxy.is_some())][usize::from(tls.is_some())];
        Ok(shared.get_or_init(|| build(builder().tls_info(self.shows_certificates))).clone())
    }

    /// As [`Self::check`], for a host that is not reached by HTTP, and so never through the proxy.
    pub(crate) fn check_host(&self, host: &str) -> Result<(), Blocked> {
        let Some(guard) = &self.guard else { return Ok(()) };
        let parsed = host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host));
        guard.check_host(&parsed.map_err(|_| Blocked::Malformed)?)
    }

    /// The addresses of such a host that may be connected to.
    pub(crate) async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Blocked> {
        self.check_is_open()?;
        self.check_host(host)?;
        let found = connect::look_up(host, port).await?;
        match &self.guard {
            Some(guard) => guard.sift(host, found),
            None => Ok(found),
        }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.guard.is_some()
    }

    /// With the system's certificates.
    pub(crate) fn tls_for_mail(&self, host: &str) -> Result<TlsParameters, smtp::Error> {
        self.trust.for_mail(host)
    }
}

/// Does only what it is told: no redirect, no retry of its own, and no proxy from the environment.
#[derive(Clone)]
pub struct Client {
    outbound: Outbound,
    timeout: Duration,
}

impl Client {
    /// A call that is blocked fails when it is sent, as one that could not connect. Do not change its URL's host.
    pub fn request(&self, method: Method, url: impl AsRef<str>) -> RequestBuilder {
        match Url::parse(url.as_ref()) {
            Ok(url) => self.request_to(method, url),
            Err(_) => refusing(Blocked::Malformed).request(method, url.as_ref()),
        }
    }

    pub fn request_to(&self, method: Method, url: Url) -> RequestBuilder {
        self.outbound.client_for(&url).unwrap_or_else(refusing).request(method, url).timeout(self.timeout)
    }

    pub fn get(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    pub fn outbound(&self) -> &Outbound {
        &self.outbound
    }
}

/// For a command that calls a gate, and so has no configuration.
pub fn builder_for_command(url: &Url) -> Result<ClientBuilder, Blocked> {
    Ok(builder(Outbound::default().tls_for(url)?))
}

fn refusing(why: Blocked) -> reqwest::Client {
    build(builder(None).connector_layer(Precondition::Never(why)))
}

fn builder(tls: Option<&ClientConfig>) -> ClientBuilder {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    let builder = match tls {
        Some(tls) => builder.tls_backend_preconfigured(tls.clone()),
        None => builder.tls_certs_only([]),
    };
    // HTTP/2 would send a head before its body could be asked whether there is still time.
    let builder = builder.http1_only().no_proxy().pool_idle_timeout(IDLE_TIMEOUT);
    builder.user_agent(concat!("visto/", env!("CARGO_PKG_VERSION")))
}

#[expect(clippy::expect_used, reason = "only loading certificates can fail, and that has been done")]
fn build(builder: ClientBuilder) -> reqwest::Client {
    builder.build().expect("the client's settings are fixed")
}

#[cfg(test)]
mod tests;
