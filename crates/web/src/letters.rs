//! Mails sign-in links and invitations.

use visto_client::Invitation;
use visto_connect::mailer::PlainMail;
use visto_core::words;
use visto_locale::Language;

use crate::app::App;

words! {
    pub enum Letter {
        SignIn = "sign-in",
        Invitation = "invitation",
    }
}

/// Gives whether a mail server took it.
pub async fn send(app: &App, letter: Letter, language: Language, to: &str, url: &str) -> bool {
    let Some(mailer) = &app.mailer else { return false };
    let say = |part: &str| language.say(&format!("mail-{letter}-{part}"), &[]);
    let mail = PlainMail {
        id: format!("{:032x}", rand::random::<u128>()),
        to,
        subject: say("subject"),
        body: format!("{}\n\n{url}\n\n{}\n", say("lead"), say("end")),
        is_automatic: false,
    };
    mailer.send(mail).await.inspect_err(|error| tracing::warn!(%letter, "a mail was not sent: {error}")).is_ok()
}

/// The administrator gets the link only if it could not be mailed.
pub async fn invite(app: &App, language: Language, mut invitation: Invitation) -> Invitation {
    if let Some(url) = &invitation.url
        && send(app, Letter::Invitation, language, &invitation.email, url).await
    {
        invitation.url = None;
    }
    invitation
}
