//! The part of a change to a tenant's settings that waits for a second administrator.
//!
//! Only removing a destination, a channel or an action surely takes away. A var that is removed falls back to its default.

use visto_core::{
    Code, Json, Refusal,
    authority::Scope,
    id::RequestId,
    json::{Object, object},
};

use super::widening::{Settings, overtaken};
use crate::{cipher, gate::Gate, mask};

pub(super) const WITH_SECRETS: [&str; 2] = ["destinations", "channels"];
const PURPOSE: &str = "held settings";

pub(super) fn part(settings: &Json, name: &str) -> Object {
    settings.get(name).and_then(Json::as_object).cloned().unwrap_or_default()
}

/// The settings with only the entries that `keep` accepts, by kind, name and value.
fn only(settings: &Json, keep: impl Fn(&str, &str, &Json) -> bool) -> Json {
    let kept = settings.as_object().into_iter().flat_map(Object::keys).filter_map(|kind| {
        let mut entries = part(settings, kind);
        entries.retain(|name, value| keep(kind, name, value));
        (!entries.is_empty()).then(|| (kind.clone(), entries.into()))
    });
    kept.collect::<Object>().into()
}

fn entry<'a>(settings: &'a Json, kind: &str, name: &str) -> Option<&'a Json> {
    settings.get(kind)?.get(name)
}

/// `old` without what `new` takes away.
pub(super) fn within(old: &Json, new: &Json) -> Json {
    only(old, |kind, name, _| kind == "vars" || entry(new, kind, name).is_some())
}

/// The entries that differ, whole and with their secrets.
pub(super) struct Patch {
    pub scope: Scope,
    before: Json,
    after: Json,
}

impl Patch {
    pub fn between(scope: &Scope, old: &Json, new: &Json) -> Self {
        let [before, after] = [(old, new), (new, old)]
            .map(|(one, other)| only(one, |kind, name, value| entry(other, kind, name) != Some(value)));
        Self { scope: scope.clone(), before, after }
    }

    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    fn whole(&self) -> Json {
        object([("before", self.before.clone()), ("after", self.after.clone())])
    }

    pub fn shown(&self, gate: &Gate) -> Settings {
        let [before, after] = [&self.before, &self.after].map(|side| {
            let mut side = side.as_object().filter(|kinds| !kinds.is_empty())?.clone();
            for (_, tables) in side.iter_mut().filter(|(kind, _)| WITH_SECRETS.contains(&kind.as_str())) {
                *tables = mask::hide_secrets(tables.as_object().cloned().unwrap_or_default()).into();
            }
            serde_json::to_string_pretty(&side).ok()
        });
        let mut new_secrets = Vec::new();
        for kind in WITH_SECRETS {
            for (name, table) in part(&self.after, kind) {
                let old = entry(&self.before, kind, &name).map(mask::hidden_values).unwrap_or_default();
                let new = mask::hidden_values(&table).into_iter().filter(|secret| !old.contains(secret));
                new_secrets.extend(new.map(|(path, _)| format!("{kind}.{name}.{path}")));
            }
        }
        let fingerprint = gate.secret().short_hash(PURPOSE, &[self.whole().canonical().as_bytes()]);
        Settings { before, after, new_secrets, fingerprint }
    }

    /// Refuses if any of its entries is no longer as it was. Changes to others stay.
    pub fn applied_to(&self, old: &Json) -> Result<Json, Refusal> {
        let is_touched =
            |kind: &str, name: &str| entry(&self.before, kind, name).or(entry(&self.after, kind, name)).is_some();
        if only(old, |kind, name, _| is_touched(kind, name)) != self.before {
            return Err(overtaken());
        }
        let kept = only(old, |kind, name, _| !is_touched(kind, name) || entry(&self.after, kind, name).is_some());
        let mut new = kept.as_object().cloned().unwrap_or_default();
        for kind in self.after.as_object().into_iter().flat_map(Object::keys) {
            let mut entries = part(&kept, kind);
            entries.extend(part(&self.after, kind));
            new.insert(kind.clone(), entries.into());
        }
        Ok(new.into())
    }

    /// It can be read back for this request alone.
    pub async fn hold(&self, gate: &Gate, request: &RequestId) -> Result<(), Refusal> {
        let encrypted = cipher::encrypt(gate.secret(), &[PURPOSE, request.as_str()], &self.whole().to_string());
        let encrypted = encrypted.ok_or_else(|| Refusal::unavailable("The settings could not be encrypted."))?;
        Ok(gate.store.hold_settings(request, &self.scope, encrypted).await?)
    }

    pub async fn held(gate: &Gate, request: &RequestId, scope: &str) -> Result<Self, Refusal> {
        let read = |encrypted: String| {
            let text = cipher::decrypt(gate.secret(), &[PURPOSE, request.as_str()], &encrypted)?;
            let whole = Json::parse(text.as_bytes()).ok()?;
            let (before, after) = (whole.get("before")?.clone(), whole.get("after")?.clone());
            Some(Self { scope: scope.parse().ok()?, before, after })
        };
        let gone = || Refusal::new(Code::WrongState, "The settings for this change are no longer stored. Ask again.");
        gate.store.held_settings(request).await?.and_then(read).ok_or_else(gone)
    }
}
