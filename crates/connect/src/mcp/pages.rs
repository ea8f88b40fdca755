//! A server's lists of tools, resources and prompts, which come in pages.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::value::RawValue;
use visto_core::{Json, delivery::Report, json::object};

use super::{
    session::{Session, lost, too_long},
    wire::MAX_MESSAGE_BYTES,
};

const MAX_PAGES: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct List {
    pub method: &'static str,
    /// Under which a page holds its items.
    pub key: &'static str,
    /// What tells one item from another.
    pub id: &'static str,
}

pub(super) const TOOLS: List = List { method: "tools/list", key: "tools", id: "name" };
pub(super) const PROMPTS: List = List { method: "prompts/list", key: "prompts", id: "name" };
pub(super) const RESOURCES: List = List { method: "resources/list", key: "resources", id: "uri" };
pub(super) const TEMPLATES: List =
    List { method: "resources/templates/list", key: "resourceTemplates", id: "uriTemplate" };

impl List {
    /// An empty cursor is a cursor like any other, but some servers mean the end by it. Those refuse it or start over.
    pub async fn read(self, session: &Session) -> Result<Vec<Json>, Report> {
        let (mut items, mut cursor, mut cursors, mut bytes) = (IndexMap::new(), None::<Json>, HashSet::new(), 0);
        for _ in 0..MAX_PAGES {
            let params = cursor.clone().map_or(object([]), |cursor| object([("cursor", cursor)]));
            let page = match session.request(self.method, params).await {
                Err(report) if cursor.as_ref().is_some_and(Json::is_blank) && report.answer.response.is_some() => {
                    return Ok(items.into_values().collect());
                }
                page => page?,
            };
            bytes += page.get().len();
            if bytes > MAX_MESSAGE_BYTES {
                return Err(too_long());
            }
            let (listed, next) = self.page(&page).ok_or_else(|| lost(format!("It gave no list of {}.", self.key)))?;
            let known = items.len();
            items.extend(listed.into_iter().filter_map(|item| Some((item.get(self.id)?.as_str()?.to_owned(), item))));
            cursor = next.filter(|next| cursors.insert(next.to_string()) || items.len() > known);
            if cursor.is_none() {
                return Ok(items.into_values().collect());
            }
        }
        Err(lost(format!("Its list of {} has more than {MAX_PAGES} pages.", self.key)))
    }

    /// Its items and the next cursor. Each item is read alone, so that one which cannot be takes no other with it.
    fn page(self, page: &RawValue) -> Option<(Vec<Json>, Option<Json>)> {
        let page: HashMap<String, &RawValue> = serde_json::from_str(page.get()).ok()?;
        let read = |raw: &RawValue| Json::parse(raw.get().as_bytes()).ok();
        let items: Option<Vec<&RawValue>> = serde_json::from_str(page.get(self.key)?.get()).ok()?;
        let next = page.get("nextCursor").and_then(|next| read(next)).filter(|next| *next != Json::Null);
        Some((items.into_iter().flatten().filter_map(read).collect(), next))
    }
}
