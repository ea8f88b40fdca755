//! Mails sign-in links and invitations.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use lettre::message::{Mailbox, header::ContentType};
use visto_core::words;

use crate::{delivery::Smtp, language::Language};

/// For one address: this many at once, then one more every twelve minutes.
const EACH_PER_HOUR: NonZeroU32 = NonZeroU32::MIN.saturating_add(4);
const ALL_PER_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(299);

words! {
    pub enum Letter {
        SignIn = "sign-in",
        Invitation = "invitation",
    }
}

pub struct Mailer {
    smtp: Smtp,
    from: Mailbox,
    each: DefaultKeyedRateLimiter<String>,
    all: DefaultDirectRateLimiter,
}

impl Mailer {
    pub(crate) fn new(smtp: Smtp, from: Mailbox) -> Self {
        let (each, all) = (Quota::per_hour(EACH_PER_HOUR), Quota::per_minute(ALL_PER_MINUTE));
        Self { smtp, from, each: RateLimiter::keyed(each), all: RateLimiter::direct(all) }
    }

    /// Counts one wish for a link. It knows nothing of accounts, so its answer tells nothing of them.
    pub fn allows(&self, email: &str) -> bool {
        if self.all.check().is_err() {
            return false;
        }
        self.each.retain_recent();
        self.each.check_key(&email.into()).is_ok()
    }

    /// Gives whether the mail server took it.
    pub async fn send(&self, letter: Letter, language: Language, to: &str, url: &str) -> bool {
        let say = |part: &str| language.say(&format!("mail-{letter}-{part}"), &[]);
        let sending = async {
            let message = lettre::Message::builder()
                .from(self.from.clone())
                .to(Mailbox::new(None, to.parse()?))
                .message_id(Some(format!("<{:032x}@{}>", rand::random::<u128>(), self.from.email.domain())))
                .subject(say("subject"))
                .header(ContentType::TEXT_PLAIN)
                .body(format!("{}\n\n{url}\n\n{}\n", say("lead"), say("end")))?;
            self.smtp.send_notice(&message).await
        };
        sending.await.inspect_err(|error| tracing::warn!(%letter, "a mail was not sent: {error:#}")).is_ok()
    }
}
