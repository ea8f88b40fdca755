//! Words administrators' changes for the gate, and mails the invitations that a second administrator has approved.

use std::sync::Arc;

use async_trait::async_trait;
use visto_connect::mailer::Mailer;
use visto_gate::AdminDesk;
use visto_locale::Language;

use crate::letters::{self, Letter};

pub struct Desk {
    pub takes_two: bool,
    pub notify: Vec<String>,
    pub mailer: Option<Arc<Mailer>>,
}

#[async_trait]
impl AdminDesk for Desk {
    fn takes_two(&self) -> bool {
        self.takes_two
    }

    fn notify(&self) -> &[String] {
        &self.notify
    }

    fn say(&self, language: &str, key: &str, subject: &str) -> String {
        Language::accepted(language).say(key, &[("x", subject.into())])
    }

    async fn invite(&self, language: &str, to: &str, url: &str, signs_in: bool) -> bool {
        let letter = if signs_in { Letter::Invitation } else { Letter::Access };
        letters::send_by(self.mailer.as_deref(), letter, Language::accepted(language), to, url).await
    }
}
