//! Erasure. What was said goes; who decided what, and when, stays, and so does what recognises a repeat.

use std::sync::Arc;

use super::Transition;
use crate::{
    Refusal,
    continuation::Continuation,
    event::Actor,
    json::Object,
    request::{Erased, VEIL, veiled},
    revision::{FiredRule, Revision, Sealed},
    secret::Secret,
    standing::End,
};

impl Transition<'_> {
    pub(super) fn erase(&mut self, by: &Actor) -> Result<(), Refusal> {
        if self.request.erased.is_some() {
            // An earlier release left the names.
            self.erase_names();
            return self.repeated();
        }
        self.expect(None, self.request.state.is_closed(), "erased until it has closed")?;
        self.end_standing(End::Erased, by.clone());
        let remains = remains(self.request.sealed());
        self.request.revision = Arc::new(Revision::erased(remains.clone(), self.request.digest()));
        self.request.erased = Some(Box::new(Erased { at: self.now(), remains, key: None, thread: None, url: None }));
        self.record("erased", by.clone());
        self.erase_names();
        self.erases = true;
        Ok(())
    }

    /// Takes out what the agent called things, which in practice is addresses and phone numbers.
    fn erase_names(&mut self) {
        let (request, secret) = (&mut self.request, self.context.secret);
        let Some(erased) = &mut request.erased else { return };
        let mut names = vec![(&mut request.key, &mut erased.key)];
        if let Some(Continuation { route, .. }) = &mut request.continuation {
            names.extend([(&mut route.thread, &mut erased.thread), (&mut route.url, &mut erased.url)]);
        }
        for (name, stand_in) in names.into_iter().filter(|(name, _)| name.is_some()) {
            (*stand_in, self.erases) = (name.take().map(|name| veiled(&name, secret)), true);
        }
        for claim in request.delivery.claims.iter_mut().filter(|claim| !claim.id.starts_with(VEIL)) {
            (claim.id, self.erases) = (veiled(&claim.id, secret), true);
        }
        self.erases |= request.requested_by.take().is_some() | request.cards.thread.take().is_some();
        if self.erases && erased.url.is_some() {
            self.drop_offers();
        }
    }
}

/// Whether `stored` is `name`, or stands in for it.
pub(super) fn is_name(stored: &str, name: &str, secret: &Secret) -> bool {
    if stored.starts_with(VEIL) { stored == veiled(name, secret) } else { stored == name }
}

/// Names what stays, so that a field added later goes.
fn remains(sealed: &Sealed) -> Sealed {
    Sealed {
        format: sealed.format,
        request: sealed.request.clone(),
        revision: sealed.revision,
        action: sealed.action.clone(),
        title: sealed.action.clone(),
        content: Object::new().into(),
        scope: sealed.scope.clone(),
        expires_at: sealed.expires_at,
        grace: sealed.grace,
        undo_window: sealed.undo_window,
        needs: sealed.needs.clone(),
        rules: sealed.rules.iter().map(|fired| FiredRule { note: None, ..fired.clone() }).collect(),
        destination: sealed.destination.clone(),
        idempotency_key: sealed.idempotency_key.clone(),
        ..Sealed::default()
    }
}
