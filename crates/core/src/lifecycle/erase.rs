//! Erasure. What was said goes; who decided what, and when, stays, and so does what recognises a repeat.

use std::sync::Arc;

use super::{Transition, transition::ERASED};
use crate::{
    Refusal,
    event::Actor,
    json::Object,
    request::Erased,
    revision::{FiredRule, Revision, Sealed},
};

impl Transition<'_> {
    pub(super) fn erase(&mut self, by: &Actor) -> Result<(), Refusal> {
        if self.request.erased.is_some() {
            return self.repeated();
        }
        self.expect(None, self.request.state.is_closed(), "erased until it has closed")?;
        let remains = remains(self.request.sealed());
        self.request.revision = Arc::new(Revision::erased(remains.clone(), self.request.digest()));
        self.request.erased = Some(Box::new(Erased { at: self.now(), remains }));
        self.record(ERASED, by.clone());
        Ok(())
    }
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
        ..Sealed::default()
    }
}
