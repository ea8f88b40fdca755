//! SMTP destinations. The dialogue is driven step by step, because what a cut means depends on when it came.

use std::{
    net::IpAddr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use lettre::Address;
use lettre::transport::smtp::{
    SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT,
    authentication::{Credentials, DEFAULT_MECHANISMS},
    client::{AsyncSmtpConnection, Certificate, CertificateStore, TlsParameters},
    commands::{Data, Mail, Rcpt},
    extension::{ClientId, Extension, MailParameter},
    {self},
};
use percent_encoding::percent_decode_str;
use url::Url;
use visto_core::{
    Period,
    delivery::{Answer, Report, SendResult},
    revision::Message,
};
use visto_gate::{Parcel, Transport, too_late};

use crate::{
    departure::only_while,
    mime::compose,
    outbound::{Blocked, Outbound},
};

const CHUNK_BYTES: usize = 64 * 1024;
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
    credentials: Option<Credentials>,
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
    SignIn(smtp::Error),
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
        let smtp = Self {
            host: url.host_str().context(EXPECTED)?.trim_matches(['[', ']']).to_lowercase(),
            port: url.port().unwrap_or(port),
            security,
            roots,
            outbound: outbound.clone(),
            tls: OnceLock::new(),
            hello: Some(url.path().trim_matches('/').to_owned()).filter(|name| !name.is_empty()),
            credentials: url.password().map(|password| Credentials::new(decode(url.username()), decode(password))),
            timeout,
        };
        ensure!(
            security != Security::Off || smtp.may_go_in_the_clear(),
            "has tls=off, but a password goes to another machine only under TLS. Remove one of the two"
        );
        outbound.check_host(&smtp.host)?;
        // There may be thousands of guarded ones, so they load no certificates before they send.
        if !matches!(security, Security::Off | Security::Default) && !outbound.is_guarded() {
            smtp.tls()?;
        }
        Ok(smtp)
    }

    fn may_go_in_the_clear(&self) -> bool {
        let is_loopback = self.host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback());
        self.credentials.is_none() || is_loopback || self.host == "localhost"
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
            None if self.security == Security::Default && self.credentials.is_none() => {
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
            let mut connection = self.connect(message.envelope().from()).await?;
            connection.send(message.envelope(), &message.formatted()).await?;
            let _ = tokio::time::timeout(GOODBYE, connection.quit()).await;
            anyhow::Ok(())
        };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    /// Connects and signs in, and sends nothing.
    pub async fn greet(&self, sender: &Address) -> anyhow::Result<()> {
        let dialogue = async { anyhow::Ok(self.connect(Some(sender)).await?.quit().await.map(drop)?) };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    async fn connect(&self, sender: Option<&Address>) -> Result<AsyncSmtpConnection, Failure> {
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
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await.map_err(Failure::SignIn)?;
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

#[async_trait]
impl Transport for Smtp {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        let Some(Message::Mail(mail)) = &parcel.request.sealed().message else {
            return Report::error(SendResult::Refused, "This is no mail.");
        };
        let message = match compose(mail, &parcel) {
            Ok(message) => message,
            Err(error) => return Report::error(SendResult::Refused, format!("The mail cannot be composed: {error}.")),
        };
        let (mut connection, at_final_dot) = (None, AtomicBool::new(false));
        let dialogue = async {
            let connection = connection.insert(self.connect(message.envelope().from()).await?);
            // Until the final dot has left, hanging up takes the whole mail back.
            let may_go_on = || at_final_dot.load(SeqCst) || (parcel.may_transmit)();
            let report = only_while(may_go_on, hand_over(connection, &message, &at_final_dot)).await;
            Ok(report.transpose()?.unwrap_or_else(too_late))
        };
        let result = tokio::time::timeout(self.timeout.to_duration(), dialogue).await;
        let if_cut = if at_final_dot.load(SeqCst) { SendResult::InDoubt } else { SendResult::NotDone };
        let report = match result {
            Ok(Ok(report)) => report,
            Ok(Err(Failure::SignIn(error))) => {
                let answer = Answer::error(format!("Signing in to the mail server failed: {error}"));
                let answer = Answer { status: error.status().map(u16::from), ..answer };
                Report { result: SendResult::NotDone, answer, retry_after: None }
            }
            Ok(Err(failure @ (Failure::Unencrypted | Failure::Blocked(_)))) => {
                Report::error(SendResult::NotDone, format!("Not transmitted: {failure}."))
            }
            Ok(Err(Failure::Dialogue(error))) => match error.status().map(u16::from) {
                Some(code) => {
                    let answer =
                        Answer { status: Some(code), ..Answer::error(format!("The mail server answered: {error}")) };
                    Report { result: SendResult::of_smtp_refusal(code), answer, retry_after: None }
                }
                None => Report::error(if_cut, format!("The dialogue with the mail server broke off: {error}.")),
            },
            Err(_) => Report::error(if_cut, "No answer came in time."),
        };
        // In any other case the server may be reading data, and dropping the connection is what discards it.
        if let Some(mut connection) = connection.filter(|_| report.answer.status.is_some()) {
            tokio::spawn(async move { tokio::time::timeout(GOODBYE, connection.quit()).await.is_ok() });
        }
        report
    }
}

/// One refused recipient ends the attempt before the data, so a mail goes to all who were approved or to none.
async fn hand_over(
    connection: &mut AsyncSmtpConnection,
    message: &lettre::Message,
    at_final_dot: &AtomicBool,
) -> Result<Report, smtp::Error> {
    let envelope = message.envelope();
    let needs_utf8 = envelope.to().iter().chain(envelope.from()).any(|address| !address.user().is_ascii());
    if needs_utf8 && !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
        return Ok(Report::error(
            SendResult::Refused,
            "An address needs SMTPUTF8, which the mail server does not offer.",
        ));
    }
    let options = if needs_utf8 { vec![MailParameter::SmtpUtfEight] } else { Vec::new() };
    connection.command(Mail::new(envelope.from().cloned(), options)).await?;
    for recipient in envelope.to() {
        connection.command(Rcpt::new(recipient.clone(), Vec::new())).await?;
    }
    connection.command(Data).await?;

    let bytes = message.formatted();
    // The library puts a line break before the final dot, so ours would add an empty line to the text.
    let chunks = bytes.strip_suffix(b"\r\n").unwrap_or(&bytes).chunks(CHUNK_BYTES);
    let mark_end = std::iter::from_fn(|| {
        at_final_dot.store(true, SeqCst);
        None
    });
    let response = connection.message_iter(chunks.chain(mark_end)).await?;
    let (code, text) = (u16::from(response.code()), response.message().collect::<Vec<_>>().join("\n"));
    let result = if (200..300).contains(&code) { SendResult::Accepted } else { SendResult::InDoubt };
    Ok(Report {
        result,
        answer: Answer { status: Some(code), response: Some(text), ..Answer::default() },
        retry_after: None,
    })
}
