//! The history as one line for each event. It is streamed, and nothing goes out that fails its hash.

use std::ops::RangeInclusive;

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use visto_client as wire;
use visto_core::{
    Json, Period, Timestamp, authority::Scope, event::Event, id::RequestId, literal::marked, request::Request,
    revision::Revision,
};
use visto_store::{Error, Selection, Store};

use super::{AT_ONCE, PAGE};
use crate::{gate::Gate, view};

/// Ids sort by time of creation, as far as the database's clock has never stepped back further than this.
const CLOCK_SLACK: Period = Period::days(1);
pub const COLUMNS: [&str; 18] = [
    "at",
    "request",
    "number",
    "type",
    "actor",
    "actor_type",
    "action",
    "agent",
    "scope",
    "key",
    "reference",
    "title",
    "revision",
    "digest",
    "via",
    "comment",
    "details",
    "content",
];

pub struct Export {
    pub times: RangeInclusive<Timestamp>,
    pub scope: Option<Scope>,
    pub action: Option<String>,
    pub with_content: bool,
}

#[derive(Serialize)]
pub struct Line<'a> {
    request: &'a str,
    /// The event's place in its request's history.
    number: u32,
    #[serde(flatten)]
    event: wire::Event,
    action: &'a str,
    agent: &'a str,
    scope: Option<&'a str>,
    key: Option<&'a str>,
    reference: Option<&'a str>,
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a Json>,
}

impl Export {
    /// Hands over the lines, request by request. Gives the requests that were left out because they were altered.
    pub async fn run(
        &self,
        gate: &Gate,
        mut write: impl FnMut(Line<'_>) -> std::io::Result<()>,
    ) -> anyhow::Result<Vec<RequestId>> {
        let store = &gate.store;
        let selection = Selection {
            changed_since: *self.times.start() - CLOCK_SLACK,
            scope: self.scope.clone(),
            action: self.action.clone(),
        };
        let (mut altered, mut after) = (Vec::new(), String::new());
        while let ids @ [.., last] = store.selected(&selection, &after, PAGE).await?.as_slice() {
            // No read is under way while lines are written, which a slow reader of them would make time out.
            for ids in ids.chunks(AT_ONCE) {
                for (id, history) in ids.iter().zip(join_all(ids.iter().map(|id| history(store, id))).await) {
                    let written = match history {
                        Ok((request, _)) if request.created_at - CLOCK_SLACK > *self.times.end() => return Ok(altered),
                        Ok((request, events)) => self.write_events(store, &request, events, &mut write).await,
                        Err(error) => Err(error.into()),
                    };
                    match written {
                        Err(error) if matches!(error.downcast_ref(), Some(Error::Corrupt(_))) => {
                            altered.push(id.clone())
                        }
                        written => written?,
                    }
                }
            }
            after = last.to_string();
        }
        Ok(altered)
    }

    async fn write_events(
        &self,
        store: &Store,
        request: &Request,
        events: Vec<Event>,
        write: &mut impl FnMut(Line<'_>) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        let mut revision: Option<Revision> = None;
        for (number, event) in (1..).zip(events).filter(|(_, event)| self.times.contains(&event.at)) {
            if revision.as_ref().is_none_or(|held| held.sealed().revision != event.revision) {
                revision = store.revision(request, event.revision).await?;
            }
            let sealed = revision.as_ref().map(Revision::sealed);
            let shows_content = self.with_content && matches!(&*event.kind, "proposed" | "revised" | "edited");
            write(Line {
                request: request.id.as_str(),
                number,
                event: view::event(event),
                action: &request.action,
                agent: &request.agent_name,
                scope: request.scope.as_ref().map(Scope::as_str),
                key: request.key.as_deref(),
                reference: sealed.and_then(|sealed| sealed.reference.as_deref()),
                title: sealed.map(|sealed| sealed.heading()),
                content: sealed.filter(|_| shows_content).map(|sealed| &sealed.content),
            })?;
        }
        Ok(())
    }
}

async fn history(store: &Store, id: &RequestId) -> visto_store::Result<(Request, Vec<Event>)> {
    let (request, _) = store.request(id).await?.ok_or_else(|| Error::Corrupt(format!("{id} was removed")))?;
    let events = store.events(&request).await?;
    Ok((request, events))
}

impl Line<'_> {
    /// In the order of [`COLUMNS`].
    pub fn cells(self) -> [String; 18] {
        let wire::Event { kind, at, actor, actor_type, revision, mut details } = self.event;
        let [digest, via, comment] = ["digest", "via", "comment"]
            .map(|name| if let Some(Value::String(text)) = details.remove(name) { text } else { String::new() });
        let details = if details.is_empty() { String::new() } else { Value::from_iter(details).to_string() };
        let [scope, key, reference, title] =
            [self.scope, self.key, self.reference, self.title.as_deref()].map(|text| text.unwrap_or("").into());
        [
            at.to_string(),
            self.request.into(),
            self.number.to_string(),
            kind,
            actor,
            actor_type,
            self.action.into(),
            self.agent.into(),
            scope,
            key,
            reference,
            title,
            revision.to_string(),
            digest,
            via,
            comment,
            details,
            self.content.map(Json::to_string).unwrap_or_default(),
        ]
    }
}

/// One row as RFC 4180 has it, with hidden characters marked and no cell that a spreadsheet would run.
pub fn csv_row(cells: &[impl AsRef<str>]) -> String {
    let quote = |cell: &str| format!("\"{}\"", defused(&marked(cell)).replace('"', "\"\""));
    cells.iter().map(|cell| quote(cell.as_ref())).collect::<Vec<_>>().join(",") + "\r\n"
}

/// Puts `'` before a sign that would start a formula. A spreadsheet that expects semicolons or tabs ignores our quotes,
/// so for it a cell starts after each of those, and after each line break, too.
fn defused(text: &str) -> String {
    let (mut safe, mut starts_cell) = (String::with_capacity(text.len()), true);
    for c in text.chars() {
        if (starts_cell && "=+-@＝＋－＠".contains(c)) || (safe.is_empty() && "\t\r\n".contains(c)) {
            safe.push('\'');
        }
        safe.push(c);
        starts_cell = ";\t\r\n".contains(c) || (starts_cell && (c.is_whitespace() || c == '"'));
    }
    safe
}
