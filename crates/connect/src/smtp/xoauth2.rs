//! Signs in to a mail server with an OAuth token, as Google and Microsoft ask.

use base64::{Engine, engine::general_purpose::STANDARD};
use lettre::transport::smtp::{self, authentication::Mechanism, client::AsyncSmtpConnection};
use visto_gate::Mask;

use crate::oauth::OAuth;

pub(super) struct XOAuth2 {
    /// The mailbox that the token is for.
    pub user: String,
    pub oauth: OAuth,
}

#[derive(Debug, thiserror::Error)]
#[error("{said}")]
pub(super) struct SignInFailure {
    pub status: Option<u16>,
    pub said: String,
}

impl From<smtp::Error> for SignInFailure {
    fn from(error: smtp::Error) -> Self {
        Self { status: error.status().map(u16::from), said: error.to_string() }
    }
}

impl XOAuth2 {
    /// The library's own sign-in gives up at Google's refusal, which is a challenge, and so never hears the reason.
    pub async fn sign_in(&self, connection: &mut AsyncSmtpConnection, token: &str) -> Result<(), SignInFailure> {
        if !connection.server_info().supports_auth_mechanism(Mechanism::Xoauth2) {
            return Err(SignInFailure { status: None, said: "the mail server does not offer XOAUTH2".into() });
        }
        let proof = STANDARD.encode(format!("user={}\x01auth=Bearer {token}\x01\x01", self.user));
        let mut answer = connection.command(format!("AUTH XOAUTH2 {proof}\r\n")).await;
        if answer.as_ref().is_ok_and(|answer| answer.has_code(334)) {
            answer = connection.command(String::from("\r\n")).await;
        }
        let failure = match answer {
            Ok(answer) if answer.has_code(235) => return Ok(()),
            Ok(answer) => SignInFailure { status: None, said: format!("it answered {}", answer.code()) },
            Err(error) => error.into(),
        };
        Err(SignInFailure { said: Mask::new(&[proof, token.into()]).text(failure.said), ..failure })
    }
}
