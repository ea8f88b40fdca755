//! Checks the passkeys' assertions in a receipt, with no database. Held to pinned keys, they show what the gate's own
//! signature cannot: that even someone who has the secret key did not make the approval up.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use visto_core::{
    passkey::{Act, Assertion, Statement},
    quorum,
    revision::{Revision, Sealed},
};

use crate::{
    gate::{Gate, split_public_url},
    webauthn,
};

/// An auditor's word that this key is this person's.
#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub person: String,
    pub id: String,
    pub public_key: String,
    pub installation: String,
    pub origin: String,
}

/// The passkeys that count for approvals now.
pub async fn pins(gate: &Gate) -> Result<Vec<Pin>> {
    let (installation, mut pins) = (gate.store.installation().await?.unwrap_or_default(), Vec::new());
    for person in gate.store.people().await? {
        pins.extend(person.passkeys.iter().filter(|passkey| passkey.is_confirmed()).map(|passkey| Pin {
            person: person.name_in_history(),
            id: passkey.id.clone(),
            public_key: passkey.public_key.clone(),
            installation: installation.clone(),
            origin: split_public_url(gate.catalog().public_url()).0.into(),
        }));
    }
    Ok(pins)
}

/// One assertion that holds.
#[derive(Serialize)]
pub struct Signed {
    pub person: String,
    pub id: String,
    pub verdict: &'static str,
    pub is_edit: bool,
    /// The one that they signed. For an edit, it is that of the revision before.
    pub digest: String,
    /// Whether it was held to the receipt's revision. One of an earlier revision is not, nor is an erased edit.
    pub covers_receipt: bool,
    pub is_pinned: bool,
}

/// With `pins`, every key must be among them, and the last revision must have been signed whatever it says it needs.
pub fn check(receipt: &Value, pins: Option<&[Pin]>) -> Result<Vec<Signed>> {
    let digest = receipt["digest"].as_str().unwrap_or("");
    let revision = receipt["sealed"].as_str().map(|sealed| Revision::open(sealed.into(), digest));
    let revision = revision.map(|one| one.context("the receipt's bytes are not those of its digest")).transpose()?;
    let sealed = revision.as_ref().map(Revision::sealed);
    let must_be_signed = pins.is_some() || sealed.is_some_and(Sealed::needs_passkey);
    let (mut all, mut approvers) = (Vec::new(), BTreeSet::new());
    for event in receipt["decisions"].as_array().into_iter().flatten() {
        let verdict = match event["type"].as_str() {
            Some("approved" | "approval_given") => "approve",
            Some("retry_requested") => "retry",
            Some("resolved") if event["resolution"] == "retry" => "retry",
            _ => continue,
        };
        let (actor, is_last) = (event["actor"].as_str().unwrap_or(""), event["revision"] == receipt["revision"]);
        if event["passkey"].is_null() {
            ensure!(!(must_be_signed && is_last), "no passkey signed the decision of {actor}");
            continue;
        }
        let signed = check_one(receipt, sealed, event, pins)
            .with_context(|| format!("the passkey of {actor} proves nothing"))?;
        ensure!(signed.verdict == verdict, "the passkey of {actor} signed another verdict");
        if is_last && verdict == "approve" {
            approvers.insert(actor);
        }
        all.push(signed);
    }
    let needed = sealed.map_or(1, |sealed| quorum::needed(&sealed.needs).max(1)) as usize;
    if must_be_signed && receipt["state"] == "sent" && approvers.len() < needed {
        bail!("it was sent with {} of the {needed} approvals that passkeys had to sign", approvers.len());
    }
    Ok(all)
}

fn check_one(receipt: &Value, sealed: Option<&Sealed>, event: &Value, pins: Option<&[Pin]>) -> Result<Signed> {
    let assertion = Assertion::deserialize(&event["passkey"])?;
    let said: Statement = serde_json::from_str(&assertion.statement)?;
    ensure!(said.format == Statement::FORMAT, "its statement is of an unknown format");
    webauthn::verify(&assertion, &said.origin)?;
    let is_its = |pin: &Pin| {
        (&pin.public_key, &pin.person) == (&assertion.public_key, &said.person)
            && (&pin.installation, &pin.origin) == (&said.installation, &said.origin)
    };
    ensure!(pins.is_none_or(|pins| pins.iter().any(is_its)), "its key is not pinned for them at this installation");
    ensure!(event["actor"] == said.person, "it was signed in another's name");
    let (verdict, request, digest, edit) = match said.act {
        Act::Approve { request, digest, edit, .. } => ("approve", request, digest, edit),
        Act::Retry { request, digest, attempt, .. } if event["attempt"] == attempt => ("retry", request, digest, None),
        _ => bail!("it was signed for something else"),
    };
    ensure!(receipt["request"] == request.as_str(), "it was signed for another request");
    let covers_receipt = event["revision"] == receipt["revision"] && (edit.is_none() || sealed.is_some());
    let is_of_receipt = match edit.as_ref().zip(sealed) {
        Some((edit, sealed)) => *edit == sealed.edit_hash(event["edit_salt"].as_str().unwrap_or("")),
        None => receipt["digest"] == digest,
    };
    ensure!(!covers_receipt || is_of_receipt, "it was signed for other content");
    let id = webauthn::id_of(&webauthn::decode(&assertion.public_key)?);
    Ok(Signed {
        person: said.person,
        id,
        verdict,
        is_edit: edit.is_some(),
        digest,
        covers_receipt,
        is_pinned: pins.is_some(),
    })
}
