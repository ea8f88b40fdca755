//! The sources of a stage's facts: a stand-in whose records a trial can change, or take away.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use visto_core::{delivery::Report, fact::Finding, question::Question};
use visto_gate::{Destination, Mailbox, Parcel, Query, Reading, TokenStore, Transport};

use crate::given_facts::GivenFacts;

/// What the stand-in answers. With nothing, it is down.
#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<Option<GivenFacts>>>);

impl Shelf {
    /// Gives what it had before.
    pub fn set(&self, facts: Option<GivenFacts>) -> Option<GivenFacts> {
        std::mem::replace(&mut self.0.lock(), facts)
    }

    /// Answers for the destination's records, and leaves its way out as it is.
    pub fn stand_in_for(&self, destination: &mut Destination) {
        let sends = std::mem::replace(&mut destination.transport, Box::new(Mailbox));
        destination.transport = Box::new(Split { sends, reads: Reads::Shelf(self.clone()) });
    }
}

/// Lets `divert` replace the way out, while reads still go to the real destination.
pub fn keep_reading(destination: &mut Destination, divert: impl FnOnce(&mut Destination) -> Result<()>) -> Result<()> {
    let real = std::mem::replace(&mut destination.transport, Box::new(Mailbox));
    ensure!(
        !real.stores_tokens(),
        "`{}` signs in with a token that only your own database may hold. Give the facts with --facts",
        destination.identity.name
    );
    divert(destination)?;
    let sends = std::mem::replace(&mut destination.transport, Box::new(Mailbox));
    destination.transport = Box::new(Split { sends, reads: Reads::Real(real) });
    Ok(())
}

struct Split {
    sends: Box<dyn Transport>,
    reads: Reads,
}

enum Reads {
    Real(Box<dyn Transport>),
    Shelf(Shelf),
}

#[async_trait]
impl Transport for Split {
    async fn send(&self, parcel: Parcel<'_>) -> Report {
        self.sends.send(parcel).await
    }

    async fn read(&self, query: Query<'_>, tokens: &TokenStore) -> Result<Reading, String> {
        match &self.reads {
            Reads::Real(real) => real.read(query, tokens).await,
            Reads::Shelf(_) => self.sends.read(query, tokens).await,
        }
    }

    async fn look_up(&self, question: &Question) -> Option<Finding> {
        match &self.reads {
            Reads::Real(real) => real.look_up(question).await,
            Reads::Shelf(shelf) => {
                let found = shelf.0.lock().as_ref().map(|facts| facts.find(question));
                Some(found.unwrap_or_else(|| Finding::Down("The trial has turned it off.".into())))
            }
        }
    }
}
