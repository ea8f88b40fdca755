//! The gate: every read and every change goes through it, and only it touches the store.
//!
//! It knows no protocol. The outside is reached through a [`Catalog`], a [`Transport`], a [`Worker`] and an
//! [`Observer`], whose implementers the program wires in. This crate is internal, and may change in any release.

mod accounts;
pub mod admin;
pub mod audit;
mod browse;
mod budgets;
mod calls;
mod cards;
mod challenges;
mod chat_accounts;
mod clients;
mod commit;
mod confirmations;
pub mod continuation;
mod credential;
mod decide;
mod delegations;
mod delivery;
mod detach;
mod erase;
mod facts;
mod feed;
mod files;
mod gate;
mod guests;
mod held_calls;
mod history;
mod holdings;
mod hub;
mod index;
mod journal;
mod lanes;
mod leases;
mod libraries;
mod limits;
mod losses;
mod mask;
mod newcomers;
mod outbox;
pub mod overview;
mod pass_through;
mod passkeys;
mod pauses;
mod people_search;
mod preview;
mod propose;
mod proxy;
mod read;
mod replay;
mod restore;
mod retention;
mod room;
pub mod rotation;
mod run;
mod sign_in;
mod sources;
mod standing;
mod statistics;
pub mod submissions;
mod survey;
mod sweep;
mod tenants;
mod token_store;
mod token_uses;
mod tokens;
mod tools;
mod transport;
mod turns;
pub mod view;
mod webauthn;

pub use visto_client::DecisionEffect;
use visto_store::cipher;
pub use visto_store::{Browse, Facets, Filter, Job, Place, PostRecord, Shelf, Trouble, capacity};

pub use self::{
    accounts::{Denial, GRANTS_LAST, Vouched},
    browse::Browsed,
    calls::CALLS_PAGE,
    cards::{CardStore, pause_after},
    challenges::Challenge,
    chat_accounts::{LinkCode, Linked},
    clients::{ClientGrant, ClientTokens},
    commit::{Snapshot, brace_for},
    confirmations::{Confirmation, Confirmed},
    credential::CredentialKind,
    decide::Decided,
    delegations::Named,
    detach::Detached,
    erase::Target,
    facts::read_facts,
    files::MAX_FILE_BYTES,
    gate::{AdminDesk, Catalog, Edition, Gate, Library, Observer, Offering, Options, Worker, split_public_url},
    guests::application_issuer,
    leases::Holding,
    mask::{Mask, hidden_values, is_secret, names_a_secret, replace_secrets, secrets_in},
    preview::dry_run,
    proxy::{Incoming, Proxied},
    read::Page,
    room::make_room,
    sign_in::Session,
    sources::Sources,
    standing::StandingView,
    token_store::{RENEWAL_TIME, Stored, TokenSlot, TokenStore},
    tools::ToolCache,
    transport::{Destination, Mailbox, OWN_LINK, Parcel, Probe, Query, Reading, Records, Relayed, Transport, too_late},
    webauthn::relying_party,
};
