//! What a list needs of a large revision. It is kept in the request's record, so that a list never reads the content.

use std::sync::Arc;

use crate::{
    Json,
    json::Object,
    request::Request,
    revision::{FieldLook, FieldType, MailMessage, Message, Revision, Sealed},
};

/// A smaller revision is read whole as quickly as its outline would be.
const LARGE_BYTES: usize = 16 << 10;
/// More than any list shows of a text.
const START_BYTES: usize = 1024;

fn start(text: &str) -> String {
    text[..text.floor_char_boundary(START_BYTES)].into()
}

/// Nothing for a revision that is small.
pub(crate) fn of(revision: &Revision) -> Option<Box<Sealed>> {
    (revision.bytes().len() > LARGE_BYTES).then(|| Box::new(cut_down(revision.sealed())))
}

/// It names every field. One that is added later must stay if it bears on who may see or decide the request.
fn cut_down(sealed: &Sealed) -> Sealed {
    let shown = |look: &FieldLook| {
        let first = sealed.content.get(&look.name)?.items().first()?;
        let is_whole = first.exact().is_some() || first.is_null();
        Some((look.name.clone(), if is_whole { first.clone() } else { Json::String(start(&first.to_text())) }))
    };
    let is_listed = |look: &&FieldLook| look.kind == FieldType::Email || look.unit.is_some();
    let message = match &sealed.message {
        Some(Message::Mail(mail)) => Some(Message::Mail(MailMessage {
            from: mail.from.clone(),
            to: mail.to.iter().take(1).cloned().collect(),
            cc: Vec::new(),
            bcc: Vec::new(),
            reply_to: Vec::new(),
            subject: String::new(),
            text: String::new(),
            html: None,
            attachments: Vec::new(),
        })),
        _ => None,
    };
    Sealed {
        format: sealed.format,
        salt: String::new(),
        request: sealed.request.clone(),
        revision: sealed.revision,
        action: sealed.action.clone(),
        title: start(&sealed.title),
        title_by_agent: sealed.title_by_agent,
        reference: sealed.reference.as_deref().map(start),
        link: None,
        content: sealed.fields.iter().filter(is_listed).filter_map(shown).collect::<Object>().into(),
        fields: sealed.fields.iter().filter(is_listed).cloned().collect(),
        files: Vec::new(),
        missing: sealed.missing.clone(),
        facts: Vec::new(),
        summary: None,
        scope: sealed.scope.clone(),
        expires_at: sealed.expires_at,
        grace: sealed.grace,
        undo_window: sealed.undo_window,
        needs: sealed.needs.clone(),
        not_by: sealed.not_by.clone(),
        allow_delegation: sealed.allow_delegation,
        standing: sealed.standing.clone(),
        rules: sealed.rules.clone(),
        destination: sealed.destination.clone(),
        message,
        idempotency_key: sealed.idempotency_key.clone(),
    }
}

impl Request {
    /// The request with its outline in place of a large revision. It is for lists: it must never be committed, sent,
    /// or shown for approval.
    pub fn outlined(mut self) -> Self {
        // Requests that an earlier release stored have none.
        let outline = self.outline.take().or_else(|| of(&self.revision));
        if let Some((outline, mark)) = outline.zip(self.revisions.last()) {
            self.revision = Arc::new(Revision::erased(*outline, &mark.digest));
        }
        self.continuation.iter_mut().for_each(|continuation| continuation.route.data = Json::Null);
        self
    }

    pub fn is_outlined(&self) -> bool {
        self.erased.is_none() && self.revision.bytes().is_empty()
    }
}
