//! What a rotation does with each column. A test holds this list to the schema.

use self::Rule::{Encrypted, Record, RecordWithSecret, Request};

/// What `cipher` was given as the place. A part that starts with `$` stands for that column's value.
pub(super) type Place = &'static [&'static str];

/// Each begins with its column. A value that is no record, or is empty, is left alone.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// A record of this purpose, which is signed anew.
    Record(&'static str, &'static str),
    /// A record of this purpose, whose field of this name is encrypted.
    RecordWithSecret(&'static str, &'static str, &'static str, Place),
    /// The record of a request. One that can still lead to a send is left to the core.
    Request(&'static str),
    Encrypted(&'static str, Place),
}

/// Each table, with the columns that stay as they are and the rules for the others. A column stays if it has nothing to
/// do with the key, or if it holds one of the hashes that `secret::NAMES` lists.
#[rustfmt::skip]
pub(super) const PLAN: &[(&str, &str, &[Rule])] = &[
    ("settings", "name", &[Record("value", "pauses"), Record("value", "tool list")]),
    ("agents", "id name removed_at", &[Record("record", "agent")]),
    ("tenants", "scope id", &[RecordWithSecret("record", "tenant", "settings", &["tenant settings", "$id"])]),
    ("people", "email invited_at", &[Record("record", "person")]),
    ("accounts", "issuer subject email due_at", &[RecordWithSecret("record", "account", "refresh_token", &["$issuer", "$subject"])]),
    ("credentials", "selector kind owner hash label created_at expires_at used_at", &[Record("record", "credential")]),
    ("clients", "id agent expires_at", &[Record("record", "client")]),
    ("oauth_tokens", "id version holder held_until", &[Encrypted("encrypted", &["oauth tokens", "$id"])]),
    ("requests", "id version revision agent action scope key thread reference_hash permission own_permission state size wake_at changed_at", &[Request("record")]),
    ("jobs", "position id request lane queue due_at lease attempts first_started_at credential party", &[Record("payload", "request")]),
    ("files", "id agent unused_since uses content", &[Record("record", "file")]),
    ("journal", "at id", &[Record("record", "journal entry")]),
    ("calls", "id", &[Record("record", "call")]),
    ("history_index", "prefix written_at", &[Record("record", "history index")]),
    // The newest batch vouches for those before it, and a request's record for its revisions, events and answer.
    ("history", "number record items", &[]),
    ("revisions", "request number sealed", &[]),
    ("events", "request number link body words", &[]),
    ("responses", "request content", &[]),
    // Its answers are encrypted under a browser's own credential, and are emptied after minutes.
    ("submissions", "id at answer", &[]),
    ("audiences", "permission scope request", &[]),
    ("fingerprints", "hash place request", &[]),
    ("spending", "budget number at running_total edition", &[]),
    ("budgets", "key edition per record owner", &[]),
    ("mailbox", "request revision received_at", &[]),
    ("cards", "request channel occasion recipient at message extent face", &[]),
    ("troubles", "channel side since failures paused_until error", &[]),
    ("people_index", "term email source", &[]),
    ("passkeys", "credential email counter", &[]),
    ("held_settings", "request scope at", &[Encrypted("settings", &["held settings", "$request"])]),
    ("spent_approvals", "id at", &[]),
    ("delegations", "id giver stand_in ends_at tell_at", &[]),
    ("standing", "request revision key person ends_at most", &[]),
    ("standing_uses", "origin revision number request", &[]),
    ("commits", "token number", &[]),
    ("sightings", "request person revision", &[]),
    ("attention", "request version ends_at", &[]),
    ("search_words", "number request revision words", &[]),
    ("deciders", "name request", &[]),
    ("facets", "permission scope extra kind name", &[]),
    ("indexed", "request version", &[]),
];

/// The tables whose rows let someone in, or let them act for another. A leak empties them.
pub(super) const ENDED_BY_A_LEAK: [&str; 5] = ["credentials", "clients", "accounts", "passkeys", "delegations"];

impl Rule {
    pub fn column(self) -> &'static str {
        let (Record(column, _) | RecordWithSecret(column, ..) | Request(column) | Encrypted(column, _)) = self;
        column
    }

    /// Those whose values make up its place.
    pub fn place_columns(self) -> impl Iterator<Item = &'static str> {
        let place = if let RecordWithSecret(.., place) | Encrypted(_, place) = self { place } else { &[] };
        place.iter().filter_map(|part| part.strip_prefix('$'))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::schema::TABLES;

    #[test]
    fn a_rotation_knows_every_column_of_the_schema() {
        let (mut stored, mut planned) = (BTreeSet::new(), BTreeSet::new());
        for table in TABLES {
            stored.extend(table.key.iter().chain(table.others).map(|column| (table.name, *column)));
        }
        for (table, kept, rules) in PLAN {
            let moved = rules.iter().flat_map(|rule| rule.place_columns().chain([rule.column()]));
            planned.extend(kept.split(' ').chain(moved).map(|column| (*table, column)));
        }
        let differing: Vec<_> = stored.symmetric_difference(&planned).collect();
        assert!(differing.is_empty(), "say in `PLAN` what a key rotation does with these: {differing:?}");
    }
}
