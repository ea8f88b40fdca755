//! Where a revision needs passkeys, each approval, edit and resend takes a touch that was given for exactly that.

use super::Transition;
use crate::{Refusal, authority::Person, passkey::Act, request::Request, revision::Sealed};

/// What must be signed to approve the current revision, or to put `edited` in its place. Nothing if no touch is needed.
///
/// An edit takes one if either revision does, so that nobody edits a request over or under a rule's threshold.
pub fn act_to_approve(request: &Request, edited: Option<&Sealed>) -> Option<Act> {
    let current = request.sealed();
    (current.needs_passkey() || edited.is_some_and(Sealed::needs_passkey)).then(|| Act::Approve {
        request: request.id.clone(),
        digest: request.digest().into(),
        edit: edited.map(|edited| edited.edit_hash(&current.salt)),
        restored: request.restored_from,
    })
}

/// The same for having it sent again.
pub fn act_to_retry(request: &Request) -> Option<Act> {
    request.sealed().needs_passkey().then(|| Act::Retry {
        request: request.id.clone(),
        digest: request.digest().into(),
        attempt: request.delivery.attempts,
        restored: request.restored_from,
    })
}

/// Only the inbox takes a touch, so no token and no chat account brings one.
pub(super) fn can_touch(request: &Request, person: &Person) -> bool {
    !request.sealed().needs_passkey() || person.key.as_ref().is_some_and(|key| !key.is_token)
}

impl Transition<'_> {
    /// The nonce is spent in the request's own record, so in the same commit, and once whichever node is asked.
    pub(super) fn take_touch(&mut self, person: &Person, act: Option<Act>) -> Result<(), Refusal> {
        let Some(act) = act.filter(|_| !self.context.is_preview) else { return Ok(()) };
        let touch = person.touch.as_deref().filter(|touch| {
            let said = &touch.statement;
            said.act == act
                && said.person == person.name_in_history()
                && self.now() < said.expires_at
                && !self.request.spent_nonces.contains(&said.nonce)
                && person.has_confirmed(&touch.assertion.id)
        });
        let touch = touch.ok_or_else(Refusal::passkey_needed)?;
        self.request.spent_nonces.push(touch.statement.nonce.clone());
        let is_edit = matches!(act, Act::Approve { edit: Some(_), .. });
        self.signed = Some((touch.assertion.clone(), is_edit.then(|| self.request.sealed().salt.clone())));
        Ok(())
    }

    /// The id of the passkey that signed this command.
    pub(super) fn passkey(&self) -> Option<String> {
        self.signed.as_ref().map(|(assertion, _)| assertion.id.clone())
    }
}
