//! A request's history. Keyed hashes chain its events, and cover people's words and receivers' answers only through
//! a salted hash, so those can be erased while the chain still holds.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Timestamp,
    authority::{Caller, Person},
    id::RequestId,
    json,
    secret::{Secret, sha256},
    words,
};

words! {
    pub enum ActorType {
        Agent = "agent",
        Person = "person",
        Rule = "rule",
        Gate = "gate",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Actor(pub ActorType, pub String);

impl Actor {
    pub fn gate() -> Self {
        Self(ActorType::Gate, "visto".into())
    }

    pub fn person(person: &Person) -> Self {
        Self(ActorType::Person, person.name_in_history())
    }

    pub fn caller(caller: &Caller) -> Self {
        match caller {
            Caller::Agent(agent) => Self(ActorType::Agent, agent.name.clone()),
            Caller::Person(person) => Self::person(person),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub at: Timestamp,
    pub actor: String,
    pub actor_type: ActorType,
    pub revision: u32,
    pub facts: Map<String, Value>,
    /// Comments, reasons, answers and messages.
    #[serde(skip)]
    pub words: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    words_hash: Option<String>,
}

impl Event {
    pub(crate) fn new(kind: &str, at: Timestamp, Actor(actor_type, actor): Actor, revision: u32) -> Self {
        Self {
            kind: kind.into(),
            at,
            actor,
            actor_type,
            revision,
            facts: Map::new(),
            words: Map::new(),
            words_hash: None,
        }
    }

    /// Adds something that stays on record for good. A null adds nothing.
    pub(crate) fn fact(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        self.facts.extend(Some((name.into(), value.into())).filter(|(_, value)| !value.is_null()));
        self
    }

    /// Adds something that can be erased. A null adds nothing.
    pub(crate) fn words(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        self.words.extend(Some((name.into(), value.into())).filter(|(_, value)| !value.is_null()));
        self
    }
}

/// An event as it is stored.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub number: u32,
    pub body: Vec<u8>,
    pub words: Option<Vec<u8>>,
    pub hash: String,
}

#[derive(Serialize, Deserialize)]
struct Words {
    salt: String,
    words: Map<String, Value>,
}

/// The end of a request's chain. The request's record holds it, so a removed last event shows too.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    pub length: u32,
    head: String,
}

impl Chain {
    /// The hash of the last event.
    pub fn head(&self) -> &str {
        &self.head
    }

    pub(crate) fn append(&mut self, request: &RequestId, mut event: Event, entropy: u128, secret: &Secret) -> Link {
        let words = (!event.words.is_empty()).then(|| {
            let salt = secret.short_hash("words", &[&entropy.to_be_bytes(), &self.length.to_be_bytes()]);
            json::to_bytes(&Words { salt, words: std::mem::take(&mut event.words) })
        });
        event.words_hash = words.as_deref().map(sha256);
        let body = json::to_bytes(&event);
        self.advance(request, &body, secret);
        Link { number: self.length, body, words, hash: self.head.clone() }
    }

    fn advance(&mut self, request: &RequestId, body: &[u8], secret: &Secret) {
        self.length += 1;
        self.head = secret.short_hash("event", &[request.as_str().as_bytes(), self.head.as_bytes(), body]);
    }

    /// Reads the stored events, if they are exactly those that led to this end.
    pub fn read(&self, request: &RequestId, links: &[Link], secret: &Secret) -> Option<Vec<Event>> {
        let mut chain = Self::default();
        let read = |link: &Link| {
            chain.advance(request, &link.body, secret);
            let mut event: Event = serde_json::from_slice(&link.body).ok().filter(|_| link.hash == chain.head)?;
            if let Some(words) = &link.words {
                let intact = event.words_hash == Some(sha256(words));
                event.words = serde_json::from_slice::<Words>(words).ok().filter(|_| intact)?.words;
            }
            Some(event)
        };
        let events = links.iter().map(read).collect::<Option<_>>()?;
        (chain == *self).then_some(events)
    }

    /// Says what is wrong with all that is stored of a request's events. Words may be absent only after an erasure.
    pub fn examine(&self, request: &RequestId, links: &[Link], is_erased: bool, secret: &Secret) -> Result<(), String> {
        let mut chain = Self::default();
        for link in links {
            chain.advance(request, &link.body, secret);
            let number = chain.length;
            if link.number != number {
                return Err(format!("event {number} was removed"));
            }
            let event = serde_json::from_slice::<Event>(&link.body).ok().filter(|_| link.hash == chain.head);
            let event = event.ok_or_else(|| format!("event {number} was altered or moved"))?;
            if link.words.as_deref().map(sha256) != event.words_hash.filter(|_| !is_erased) {
                return Err(format!("the comment or answer of event {number} was altered, removed or put back"));
            }
        }
        match chain.length.cmp(&self.length) {
            Ordering::Less => Err(format!("event {} was removed", chain.length + 1)),
            Ordering::Equal if chain == *self => Ok(()),
            _ => Err("its record is not the one that its events lead to".into()),
        }
    }
}
