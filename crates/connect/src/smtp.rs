//! SMTP destinations. The dialogue is driven step by step, because what a cut means depends on when it came.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Context, bail};
use async_trait::async_trait;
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

use crate::mime::compose;

const CHUNK_BYTES: usize = 64 * 1024;
const GOODBYE: std::time::Duration = std::time::Duration::from_secs(1);

pub struct Smtp {
    host: String,
    port: u16,
    security: Security,
    hello: ClientId,
    credentials: Option<Credentials>,
    timeout: Period,
}

enum Security {
    None,
    StartTls { tls: TlsParameters, is_required: bool },
    Tls(TlsParameters),
}

impl Smtp {
    /// Reads the URL as lettre's own transport does, except that it refuses a parameter that lettre would ignore.
    pub fn new(url: &str, timeout: Period, roots: Option<Vec<u8>>) -> anyhow::Result<Self> {
        const EXPECTED: &str = "must be smtp://HOST, smtp://HOST?tls=required, smtp://HOST?tls=opportunistic or smtps://HOST, \
            with an optional USER:PASSWORD@ (percent-encoded) and :PORT";
        let url = Url::parse(url).ok().context(EXPECTED)?;
        let host = url.host_str().context(EXPECTED)?.trim_matches(['[', ']']).to_lowercase();
        let tls = || {
            let builder = TlsParameters::builder(host.clone());
            match &roots {
                Some(pem) => builder
                    .certificate_store(CertificateStore::None)
                    .add_root_certificate(Certificate::from_pem(pem)?)
                    .build(),
                None => builder.build(),
            }
        };
        let (security, port) = match (url.scheme(), url.query().map(str::to_lowercase).as_deref()) {
            ("smtp", None) => (Security::None, SMTP_PORT),
            ("smtp", Some("tls=required")) => (Security::StartTls { tls: tls()?, is_required: true }, SUBMISSION_PORT),
            ("smtp", Some("tls=opportunistic")) => {
                (Security::StartTls { tls: tls()?, is_required: false }, SUBMISSION_PORT)
            }
            ("smtps", None | Some("tls=required")) => (Security::Tls(tls()?), SUBMISSIONS_PORT),
            _ => bail!(EXPECTED),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let hello = Some(url.path().trim_matches('/')).filter(|name| !name.is_empty());
        Ok(Self {
            port: url.port().unwrap_or(port),
            host,
            security,
            hello: hello.map_or_else(ClientId::default, |name| ClientId::Domain(name.into())),
            credentials: url.password().map(|password| Credentials::new(decode(url.username()), decode(password))),
            timeout,
        })
    }

    pub fn origin(&self) -> String {
        let scheme = if matches!(self.security, Security::Tls(_)) { "smtps" } else { "smtp" };
        format!("{scheme}://{}:{}", self.host, self.port)
    }

    /// Sends a mail of the gate's own, such as a sign-in link. It is tried once.
    pub(crate) async fn send_own(&self, message: &lettre::Message) -> anyhow::Result<()> {
        let dialogue = async {
            let mut connection = self.connect().await?;
            connection.send(message.envelope(), &message.formatted()).await?;
            let _ = tokio::time::timeout(GOODBYE, connection.quit()).await;
            anyhow::Ok(())
        };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    /// Connects and signs in, and sends nothing.
    pub async fn greet(&self) -> anyhow::Result<()> {
        let dialogue = async { anyhow::Ok(self.connect().await?.quit().await.map(drop)?) };
        tokio::time::timeout(self.timeout.to_duration(), dialogue).await.context("no answer came in time")?
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, smtp::Error> {
        let wrapper = if let Security::Tls(tls) = &self.security { Some(tls.clone()) } else { None };
        let mut connection =
            AsyncSmtpConnection::connect_tokio1((&*self.host, self.port), None, &self.hello, wrapper, None).await?;
        if let Security::StartTls { tls, is_required } = &self.security
            && (*is_required || connection.can_starttls())
        {
            connection.starttls(tls.clone(), &self.hello).await?;
        }
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }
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
        let dialogue =
            async { hand_over(connection.insert(self.connect().await?), &message, &parcel, &at_final_dot).await };
        let result = tokio::time::timeout(self.timeout.to_duration(), dialogue).await;
        let if_cut = if at_final_dot.load(SeqCst) { SendResult::InDoubt } else { SendResult::NotDone };
        let report = match result {
            Ok(Ok(report)) => report,
            Ok(Err(error)) => match error.status().map(u16::from) {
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
    parcel: &Parcel<'_>,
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
    if !(parcel.may_transmit)() {
        return Ok(too_late());
    }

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
