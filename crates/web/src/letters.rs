//! Mails sign-in links and invitations.

use visto_client::Invitation;
use visto_connect::mailer::{Mailer, PlainMail};
use visto_core::words;
use visto_gate::Named;
use visto_gate::admin::{Invited, Way};
use visto_locale::Language;

use crate::app::App;

words! {
    pub enum Letter {
        SignIn = "sign-in",
        StandIn = "stand-in",
        Invitation = "invitation",
        Access = "access",
    }
}

/// Nobody waits for it, so the time that it takes does not tell the giver whether the address is known.
pub fn tell_stand_in(app: &App, language: Language, named: &Named) {
    if named.is_new && named.reaches_stand_in {
        let (own, to, url) = (app.clone(), named.delegation.stand_in.clone(), format!("{}/account", app.public_url));
        app.gate.spawn(async move { send(&own, Letter::StandIn, language, &to, &url).await });
    }
}

/// Gives whether a mail server took it.
pub async fn send(app: &App, letter: Letter, language: Language, to: &str, url: &str) -> bool {
    send_by(app.mailer.as_deref(), letter, language, to, url).await
}

pub async fn send_by(mailer: Option<&Mailer>, letter: Letter, language: Language, to: &str, url: &str) -> bool {
    let Some(mailer) = mailer else { return false };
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

pub async fn invite(app: &App, language: Language, invited: Invited) -> Invitation {
    let (letter, url) = match &invited.way {
        Way::Link(url) => (Letter::Invitation, url),
        Way::Inbox(url) => (Letter::Access, url),
    };
    let was_mailed = send(app, letter, language, &invited.email, url).await;
    invited.answer(was_mailed)
}
