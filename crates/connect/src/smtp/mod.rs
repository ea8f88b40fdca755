//! A mail server: how it is reached, and how Visto signs in.

mod attempt;
mod xoauth2;

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, bail, ensure};
use lettre::{
    Address,
    transport::smtp::{
        self, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, Certificate, CertificateStore, TlsParameters},
        extension::ClientId,
    },
};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;
use url::Url;
use visto_core::Period;
use visto_gate::TokenStore;

use self::xoauth2::{SignInFailure, XOAuth2};
use crate::{
    oauth::{NoToken, OAuth, OAuthSettings},
    outbound::{Blocked, Outbound},
};

const GOODBYE: std::time::Duration = std::time::Duration::from_secs(1);

pub struct Smtp {
    host: String,
    port: u16,
    security: Security,
    roots: Option<Vec<u8>>,
    outbound: Outbound,
    /// Made when first needed, unless it is the one with the system's certificates, which is shared.
    tls: OnceLock<TlsParameters>,
    /// The name for EHLO, if the URL gives one.
    hello: Option<String>,
    /// The URL's, with or without a password.
    user: String,
    credentials: Option<Credentials>,
    xoauth2: Option<XOAuth2>,
    /// Each is held until its connection has closed, which is later than the end of its attempt.
    connections: Arc<Semaphore>,
    timeout: Period,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    Off,
    /// STARTTLS where it is offered. With no password to guard and no `ca_file`, any certificate will do: local relays
    /// sign their own, and whoever could forge one could as well hide the offer.
    Default,
    Opportunistic,
    Required,
    Implicit,
}

/// Why there is no connection to send on.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Dialogue(#[from] smtp::Error),
    #[error(transparent)]
    Blocked(#[from] Blocked),
    #[error(transparent)]
    SignIn(#[from] SignInFailure),
    #[error(transparent)]
    Token(#[from] NoToken),
    #[error("the mail server does not offer STARTTLS, and a password goes to another machine only under TLS")]
    Unencrypted,
}

impl Smtp {
    /// Reads the URL as lettre's own transport does, except that it refuses a parameter that lettre would ignore.
    pub fn new(url: &str, timeout: Period, roots: Option<Vec<u8>>, outbound: &Outbound) -> anyhow::Result<Self> {
        const EXPECTED: &str = "must be smtps://HOST or smtp://HOST, with an optional USER:PASSWORD@ (percent-encoded) \
            and :PORT. The second may end in ?tls=required, ?tls=opportunistic or ?tls=off";
        let url = Url::parse(url).ok().context(EXPECTED)?;
        let (security, port) = match (url.scheme(), url.query().map(str::to_lowercase).as_deref()) {
            ("smtp", None) => (Security::Default, SMTP_PORT),
            ("smtp", Some("tls=off")) => (Security::Off, SMTP_PORT),
            ("smtp", Some("tls=required")) => (Security::Required, SUBMISSION_PORT),
            ("smtp", Some("tls=opportunistic")) => (Security::Opportunistic, SUBMISSION_PORT),
            ("smtps", None | Some("tls=required")) => (Security::Implicit, SUBMISSIONS_PORT),
            _ => bail!(EXPECTED),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut smtp = Self {
            host: url.host_str().context(EXPECTED)?.trim_matches(['[', ']']).to_lowercase(),
            port: url.port().unwrap_or(port),
            security,
            roots,
            outbound: outbound.clone(),
            tls: OnceLock::new(),
            hello: Some(url.path().trim_matches('/').to_owned()).filter(|name| !name.is_empty()),
            user: decode(url.username()),
            xoauth2: None,
            connections: Arc::new(Semaphore::new(Semaphore::MAX_PERMITS)),
            credentials: url.password().map(|password| Credentials::new(decode(url.username()), decode(password))),
            timeout,
        };
        ensure!(
            security != Security::Off || smtp.may_go_in_the_clear(),
            "has tls=off, but a password goes to another machine only under TLS. Remove one of the two"
        );
        outbound.check_host(&smtp.host)?;
        if let Some(count) = smtp.known_limit() {
            smtp.limit_connections(count);
        }
        // There may be thousands of guarded ones, so they load no certificates before they send.
        if !matches!(security, Security::Off | Security::Default) && !outbound.is_guarded() {
            smtp.tls()?;
        }
        Ok(smtp)
    }

    /// Signs in with a token: as the URL's user, or else as `sender`. The error is a path of keys, and the rest of a
    /// sentence that starts with it. `owner` is as for [`OAuth::new`].
    pub fn with_oauth(
        mut self,
        mut settings: OAuthSettings,
        sender: &str,
        owner: &str,
    ) -> Result<Self, (Vec<&'static str>, String)> {
        let refuse = |key, problem: &str| Err((vec![key], problem.into()));
        if self.credentials.is_some() {
            return refuse("oauth", "cannot be used together with a password in the URL. Keep one");
        }
        let sender = sender.parse::<lettre::message::Mailbox>().map(|sender| sender.email.to_string());
        let user = if self.user.is_empty() { sender.unwrap_or_default() } else { self.user.clone() };
        if user.contains(char::is_control) {
            return refuse("url", "has a control character in its user");
        }
        if settings.service_account.is_some() && !user.is_empty() {
            settings.subject.get_or_insert_with(|| user.clone());
        }
        let oauth = OAuth::new(settings, owner, self.roots.clone(), &self.outbound);
        self.xoauth2 = Some(XOAuth2 { user, oauth: oauth.map_err(|(key, problem)| (vec!["oauth", key], problem))? });
        if self.security == Security::Off && !self.may_go_in_the_clear() {
            return refuse("url", "has tls=off, but a token goes to another machine only under TLS. Remove that");
        }
        Ok(self)
    }

    pub fn oauth(&self) -> Option<&OAuth> {
        self.xoauth2.as_ref().map(|xoauth2| &xoauth2.oauth)
    }

    /// How many connections at once the server is known to allow.
    pub fn known_limit(&self) -> Option<usize> {
        let is_microsofts = |domain: &&str| self.host.trim_end_matches('.').ends_with(*domain);
        [".office365.com", ".office365.us", "smtp-mail.outlook.com"].iter().any(is_microsofts).then_some(3)
    }

    pub fn limit_connections(&mut self, count: usize) {
        self.connections = Arc::new(Semaphore::new(count));
    }

    fn signs_in(&self) -> bool {
        self.credentials.is_some() || self.xoauth2.is_some()
    }

    fn may_go_in_the_clear(&self) -> bool {
        let is_loopback = self.host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback());
        !self.signs_in() || is_loopback || self.host == "localhost"
    }

    fn tls(&self) -> Result<TlsParameters, smtp::Error> {
        if let Some(tls) = self.tls.get() {
            return Ok(tls.clone());
        }
        let builder = TlsParameters::builder(self.host.clone());
        let tls = match &self.roots {
            Some(pem) => {
                builder.certificate_store(CertificateStore::None).add_root_certificate(Certificate::from_pem(pem)?)
            }
            None if self.security == Security::Default && !self.signs_in() => {
                builder.certificate_store(CertificateStore::None).dangerous_accept_invalid_certs(true)
            }
            None => return self.outbound.tls_for_mail(&self.host),
        };
        let tls = tls.build()?;
        Ok(self.tls.get_or_init(|| tls).clone())
    }

    pub fn origin(&self) -> String {
        let scheme = if self.security == Security::Implicit { "smtps" } else { "smtp" };
        format!("{scheme}://{}:{}", self.host, self.port)
    }

    /// Sends a mail of the gate's own, such as a sign-in link. It is tried once.
    pub(crate) async fn send_own(&self, message: &lettre::Message) -> anyhow::Result<()> {
        let dialogue = async {
            let _place = self.connections.acquire().await;
            let mut connection = self.connect(message.envelope().from(), None).await?;
            connection.send(message.envelope(), &message.formatted()).await?;
            let _ = tokio::time::timeout(GOODBYE, connection.quit()).await;
            anyhow::Ok(())
        };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    /// Connects and signs in, and sends nothing.
    pub async fn greet(&self, sender: &Address) -> anyhow::Result<()> {
        self.come_and_go(Some(sender), None).await
    }

    async fn come_and_go(&self, sender: Option<&Address>, tokens: Option<&TokenStore>) -> anyhow::Result<()> {
        let dialogue = async { anyhow::Ok(self.connect(sender, tokens).await?.quit().await.map(drop)?) };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    /// Gives a connection that is signed in. If the server refuses a token, it is offered one new one.
    async fn connect(
        &self,
        sender: Option<&Address>,
        tokens: Option<&TokenStore>,
    ) -> Result<AsyncSmtpConnection, Failure> {
        let Some(xoauth2) = &self.xoauth2 else {
            let mut connection = self.open(sender).await?;
            if let Some(credentials) = &self.credentials {
                connection.auth(DEFAULT_MECHANISMS, credentials).await.map_err(SignInFailure::from)?;
            }
            return Ok(connection);
        };
        let mut refused = None;
        loop {
            let token = xoauth2.oauth.token(tokens, refused.as_deref(), self.timeout).await?;
            let mut connection = self.open(sender).await?;
            let Err(failure) = xoauth2.sign_in(&mut connection, &token).await else { return Ok(connection) };
            let _ = tokio::time::timeout(GOODBYE, connection.quit()).await;
            if failure.status != Some(535) || refused.replace(token).is_some() {
                return Err(failure.into());
            }
        }
    }

    async fn open(&self, sender: Option<&Address>) -> Result<AsyncSmtpConnection, Failure> {
        let hello = ClientId::Domain(self.hello.clone().unwrap_or_else(|| own_name(sender)));
        let addresses = self.outbound.resolve(&self.host, self.port).await?;
        let wrapper = (self.security == Security::Implicit).then(|| self.tls()).transpose()?;
        let mut connection = AsyncSmtpConnection::connect_tokio1(&addresses[..], None, &hello, wrapper, None).await?;
        let upgrades = match self.security {
            Security::Off | Security::Implicit => false,
            Security::Default | Security::Opportunistic => connection.can_starttls(),
            Security::Required => true,
        };
        if upgrades {
            connection.starttls(self.tls()?, &hello).await?;
        }
        if !connection.is_encrypted() && !self.may_go_in_the_clear() {
            return Err(Failure::Unencrypted);
        }
        Ok(connection)
    }
}

/// Servers refuse a greeting from `[127.0.0.1]` or from a bare name, such as a container's.
fn own_name(sender: Option<&Address>) -> String {
    #[cfg(unix)]
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    #[cfg(not(unix))]
    let machine = String::new();
    let is_public = machine.contains('.') && ![".local", ".localdomain"].iter().any(|end| machine.ends_with(end));
    let names = [Some(&*machine).filter(|_| is_public), sender.map(Address::domain)];
    let name = names.into_iter().flatten().find_map(|name| url::Host::parse(name).ok());
    name.map_or("localhost".into(), |name| name.to_string())
}
