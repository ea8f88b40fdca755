//! The gate's own mail, in plain text: sign-in links, invitations and notices.

use lettre::message::{
    Mailbox,
    header::{ContentType, HeaderName, HeaderValue},
};

use visto_core::delivery::SendResult;

use crate::{oauth::OAuthSettings, smtp::Smtp};

pub struct Mailer {
    pub smtp: Smtp,
    from: Mailbox,
}

pub struct PlainMail<'a> {
    /// The part of the `Message-ID` before the `@`.
    pub id: String,
    pub to: &'a str,
    pub subject: String,
    pub body: String,
    /// So that nobody's out-of-office answers it.
    pub is_automatic: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error("The mail could not be written: {0}.")]
    Unwritable(anyhow::Error),
    /// The server will not take this message, or anything for this mailbox.
    #[error("The mail was not accepted: {0}.")]
    Refused(anyhow::Error),
    /// It will not take them for now.
    #[error("The mail was not accepted: {0}.")]
    Deferred(anyhow::Error),
    #[error("The mail was not accepted: {0}.")]
    Down(anyhow::Error),
}

/// Whether this is a sender, such as `Sales <sales@example.com>`.
pub fn is_sender(text: &str) -> bool {
    text.parse::<Mailbox>().is_ok()
}

impl Mailer {
    /// The error is about `from`.
    pub fn new(smtp: Smtp, from: &str) -> Result<Self, &'static str> {
        Ok(Self { smtp, from: from.parse().map_err(|_| r#"must be a sender, such as "Visto <visto@example.com>""#)? })
    }

    /// The error is as that of [`Smtp::with_oauth`].
    pub fn with_oauth(self, settings: Option<OAuthSettings>) -> Result<Self, (Vec<&'static str>, String)> {
        let Some(settings) = settings else { return Ok(self) };
        if settings.refresh_token.is_some() {
            let problem = "can be used only with a destination. Use client credentials or a service account here";
            return Err((vec!["oauth", "refresh_token"], problem.into()));
        }
        Ok(Self { smtp: self.smtp.with_oauth(settings, self.from.email.as_ref(), "")?, ..self })
    }

    /// Tries once, and gives the `Message-ID`.
    pub async fn send(&self, mail: PlainMail<'_>) -> Result<String, MailError> {
        let id = format!("<{}@{}>", mail.id, self.from.email.domain());
        let message = self.compose(&id, mail).map_err(MailError::Unwritable)?;
        self.smtp.send_own(&message).await.map(|()| id).map_err(classify)
    }

    /// Connects and signs in, and sends nothing.
    pub async fn check(&self) -> Result<(), MailError> {
        self.smtp.greet(&self.from.email).await.map_err(classify)
    }

    fn compose(&self, id: &str, mail: PlainMail<'_>) -> anyhow::Result<lettre::Message> {
        let mut message = lettre::Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, mail.to.parse()?))
            .message_id(Some(id.into()))
            .subject(mail.subject);
        if mail.is_automatic {
            let name = HeaderName::new_from_ascii_str("Auto-Submitted");
            message = message.raw_header(HeaderValue::new(name, "auto-generated".into()));
        }
        Ok(message.header(ContentType::TEXT_PLAIN).body(mail.body)?)
    }
}

fn classify(error: anyhow::Error) -> MailError {
    let code = error.downcast_ref::<lettre::transport::smtp::Error>().and_then(|error| error.status()).map(u16::from);
    // These are about one message or one mailbox. Other permanent replies, as to a wrong password, are about us.
    let is_of_mail = |code| {
        matches!(code, 550..=554) && SendResult::of_smtp_refusal(code, &error.to_string()) == SendResult::Refused
    };
    match code {
        Some(code) if is_of_mail(code) => MailError::Refused(error),
        Some(450..=452) => MailError::Deferred(error),
        _ => MailError::Down(error),
    }
}
