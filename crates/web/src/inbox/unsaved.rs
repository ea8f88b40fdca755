//! What was typed in a form, for the page that refuses it to give back.

use std::sync::{Arc, OnceLock};

use axum::http::request::Parts;
use visto_channels::card::label;

/// A form can have any number of fields, and each costs a part of the page.
const MOST: usize = 1000;

#[derive(Clone)]
pub struct Typed {
    /// Of an edited field. A comment has none.
    pub label: Option<String>,
    pub text: String,
}

/// Rides with each call, so that no handler has to remember it.
#[derive(Clone, Default)]
pub struct Unsaved(Arc<OnceLock<Vec<Typed>>>);

impl Unsaved {
    pub fn keep(parts: &Parts, form: &[(String, String)]) {
        let typed = form.iter().filter(|(_, text)| !text.trim().is_empty()).filter_map(|(name, text)| {
            let label = if name == "comment" { None } else { Some(label(name.strip_prefix("field.")?)) };
            Some(Typed { label, text: text.replace("\r\n", "\n") })
        });
        if let Some(Self(kept)) = parts.extensions.get::<Self>() {
            kept.get_or_init(|| typed.take(MOST).collect());
        }
    }

    pub fn of(parts: &Parts) -> Vec<Typed> {
        parts.extensions.get::<Self>().and_then(|Self(kept)| kept.get().cloned()).unwrap_or_default()
    }
}
