//! A channel that belongs to no service. The gate pushes signed JSON to a relay, which shows it in some chat and sends
//! presses back.

mod calls;
pub mod format;
mod names;
mod push;
mod relay;
mod service;
mod signing;

pub(crate) use self::service::Webhook;
pub use self::{
    calls::{Call, unsigned},
    service::issuer,
    signing::{Signature, new_secret},
};
