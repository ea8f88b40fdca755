//! All that Visto needs of a chat service, in both directions.

use std::any::Any;

use async_trait::async_trait;
use axum::Router;
use visto_core::{authority::Person, revision::FileInfo};
use visto_gate::{Gate, LinkCode};
use visto_locale::Language;

use super::{
    Channel, Context,
    table::{Mistake, Table},
};
use crate::{fault::Fault, notice::Notice};

/// What holds for a service whether or not any channel uses it.
#[derive(Clone, Copy)]
pub struct Kind {
    /// A channel's `type`, and the `via` of a decision made there.
    pub name: &'static str,
    /// As people write it.
    pub label: &'static str,
    /// The keys of a channel's table that it reads.
    pub keys: &'static [&'static str],
    /// Whether people link their own account, with a code from the inbox.
    pub links_by_code: bool,
}

#[async_trait]
pub trait Service: Any + Send + Sync {
    fn kind() -> Kind
    where
        Self: Sized;

    /// Reads one channel's table. It calls nobody.
    fn configure(table: &mut Table<'_>) -> Result<Self, Mistake>
    where
        Self: Sized;

    /// Tries its credentials and its place, and posts nothing. Gives what it found.
    async fn check(&self) -> Result<String, Fault>;

    // Posting.

    /// Where it posts. With none, it tells each of the people who may decide.
    fn places(&self) -> &[String];

    /// Where this person is reached alone, if anywhere.
    async fn address_of(&self, gate: &Gate, person: &Person) -> Result<Option<String>, Fault>;

    /// Whether its messages have buttons and can be redrawn.
    fn is_chat(&self) -> bool {
        true
    }

    /// How many posts and redraws a minute the service takes at its one place, if that is few.
    fn calls_per_minute(&self) -> Option<u32> {
        None
    }

    /// Whether it can show all of this, with room left for the outcome.
    fn fits(&self, notice: &Notice) -> bool;

    /// Gives its name for the message.
    async fn post(&self, place: Place<'_>, notice: &Notice) -> Result<String, Fault>;

    async fn redraw(&self, _message: &str, _notice: &Notice) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether it answers a repeated post with the first one's message, which may show an earlier state.
    fn drops_repeats(&self) -> bool {
        false
    }

    /// Whether it turned out, in posting this message, that not all of it could be shown.
    fn was_cut(&self, _message: &str) -> bool {
        false
    }

    /// Gives its name for the upload, if it takes files.
    async fn upload(&self, _gate: &Gate, _place: Place<'_>, _files: &[FileInfo]) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    /// Whether the files of that upload are now there for the reader to open.
    async fn has_shared(&self, _upload: &str) -> Result<bool, Fault> {
        Ok(true)
    }

    /// A proposal's `card_thread` as a message to post beside, if it is this service's and the operator allows it.
    fn thread_start(&self, _thread: &str) -> Option<String> {
        None
    }

    // Taking presses.

    /// Where the service calls the gate. Each route checks a secret of the service's before it reads anything.
    fn routes() -> Router<Context>
    where
        Self: Sized,
    {
        Router::new()
    }

    /// Whether the gate has to reach the service in order to get presses.
    fn listens(&self) -> bool {
        false
    }

    /// Runs on every node, for as long as the channel is configured. A tenant's runs on one, while a press may come.
    async fn listen(&self, _context: &Context, _channel: &Channel) {}

    /// Runs on one node at a time, once [`Context::keep_polled`] has asked for that. Returning ends the polling.
    async fn poll(&self, _context: &Context, _channel: &Channel) {}

    /// Whose account this is. The service has vouched that it pressed a button.
    async fn identify(&self, _gate: &Gate, _account: &str) -> Result<Presser, Fault> {
        Ok(Presser::Stranger("press-forbidden"))
    }

    /// If a link counts for this channel alone: the name under which it is stored, and what people call the chat.
    fn own_links(&self) -> Option<(String, &str)> {
        None
    }

    /// How to send a code, if the service links accounts by one and this channel takes it.
    async fn link_hint(&self, _code: &LinkCode, _language: Language) -> Option<LinkHint> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub address: &'a str,
    /// An earlier message, in whose thread this one goes.
    pub beside: Option<&'a str>,
    /// The same for each try at one message, and for no other.
    pub key: &'a str,
}

#[expect(clippy::large_enum_variant, reason = "there is one for a moment at each press")]
pub enum Presser {
    Known(Person),
    /// With the key of the message that tells them why they are not known.
    Stranger(&'static str),
}

pub struct LinkHint {
    /// What to send.
    pub message: String,
    /// A label, and a URL that opens the chat with that message ready.
    pub shortcut: Option<(String, String)>,
}
