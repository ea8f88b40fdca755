//! Shows requests where people already are, and takes their presses.
//!
//! The core says who is told and when. A job draws a [`Notice`] from the sealed revision, and a [`Service`] puts it
//! into its own markup, so a new kind of channel is one more service. No channel is ever waited for by a proposal, a
//! decision or a send. This crate is internal, and its interface may change in any release.

pub mod card;
mod channel;
pub mod cover;
mod draw;
mod email;
mod fault;
mod files;
mod group;
mod listening;
pub mod notice;
mod post;
mod press;
mod retry;
mod round;
mod slack;
mod stray;
mod telegram;
mod ticket;
mod trouble;
pub mod webhook;
mod work;

pub use self::{
    channel::{
        Channel, Channels, Context, Kind, LinkHint, Mistake, Place, Presser, Service, Services, Table, parse_thread,
    },
    fault::Fault,
    notice::Notice,
    press::{Press, Pressed},
    trouble::Failing,
};

/// The services that come with Visto.
pub fn services() -> Services {
    Services::default()
        .with::<slack::Slack>()
        .with::<telegram::Telegram>()
        .with::<webhook::Webhook>()
        .with::<email::Email>()
}
