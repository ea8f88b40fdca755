//! A server's resources and prompts. Agents get only those that the operator lists.

use std::sync::Arc;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use rmcp::model::ErrorCode;
use visto_core::{Code, Json, Refusal, action::Action, delivery::Report, json::object};
use visto_gate::{Library, Offering};

use super::{
    Upstream,
    pages::{PROMPTS, RESOURCES, TEMPLATES},
    session::{Session, code_of},
};

/// URIs or names. One that ends in `*` stands for all that start with the rest.
#[derive(Default, Clone)]
pub struct Selection(Vec<String>);

impl Selection {
    pub fn new(entries: Vec<String>) -> Result<Self, String> {
        match entries.iter().find(|entry| entry.is_empty() || entry.trim_end_matches('*').contains(['*', '{'])) {
            Some(entry) => Err(format!("has {entry:?}. Write each in full, or as a prefix followed by one `*`")),
            None => Ok(Self(entries)),
        }
    }

    fn has(&self, wanted: &str) -> bool {
        self.0.iter().any(|entry| match entry.strip_suffix('*') {
            Some(start) => wanted.starts_with(start) && !may_climb(wanted),
            None => entry == wanted,
        })
    }
}

/// Whether a server could resolve the URI to something outside its start. Parsers drop tabs and line breaks, and some
/// servers decode twice.
fn may_climb(uri: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let uri = decode(&decode(uri));
    uri.contains(char::is_control) || uri.split(['/', '\\', '?', '#', ';']).any(|segment| segment.trim() == "..")
}

struct Shared {
    upstream: Arc<Upstream>,
    name: String,
    kind: Offering,
    selection: Selection,
    /// Before the names of prompts, as before those of tools.
    prefix: String,
}

impl Upstream {
    pub fn sharing(self, resources: Selection, prompts: Selection) -> Self {
        Self { resources, prompts, ..self }
    }

    pub fn libraries(self: &Arc<Self>) -> Vec<Arc<dyn Library>> {
        let prefix = self.exposure().map_or("", |exposure| &exposure.prefix);
        let all = [(Offering::Resources, &self.resources, ""), (Offering::Prompts, &self.prompts, prefix)];
        let share = |(kind, selection, prefix): (_, &Selection, &str)| -> Arc<dyn Library> {
            let name = format!("{}.{kind}", self.name());
            Arc::new(Shared { upstream: self.clone(), name, kind, selection: selection.clone(), prefix: prefix.into() })
        };
        all.into_iter().filter(|(_, selection, _)| !selection.0.is_empty()).map(share).collect()
    }
}

impl Shared {
    fn refusal(&self, report: Report) -> Refusal {
        let code = match code_of(&report) {
            Some(ErrorCode::RESOURCE_NOT_FOUND) => Code::NotFound,
            Some(ErrorCode::INVALID_PARAMS) => Code::Invalid,
            _ => Code::Unavailable,
        };
        let (server, problem) = (self.upstream.name(), self.upstream.problem(report));
        Refusal::new(code, format!("The MCP server `{server}` gave no result. {problem}"))
    }
}

#[async_trait]
impl Library for Shared {
    fn name(&self) -> &str {
        &self.name
    }

    fn server(&self) -> &str {
        self.upstream.name()
    }

    fn kind(&self) -> Offering {
        self.kind
    }

    fn settings(&self) -> Option<&Action> {
        self.upstream.exposure().map(|exposure| &exposure.settings)
    }

    fn has(&self, id: &str) -> bool {
        id.strip_prefix(&self.prefix).is_some_and(|own| self.selection.has(own))
    }

    async fn list(&self, templates: bool) -> Result<Vec<(String, Json)>, Refusal> {
        let list = match self.kind {
            Offering::Prompts => PROMPTS,
            Offering::Resources if templates => TEMPLATES,
            Offering::Resources => RESOURCES,
        };
        let items = match self.upstream.ask(|session| async move { list.read(&session).await }).await {
            Err(report) if code_of(&report) == Some(ErrorCode::METHOD_NOT_FOUND) => Vec::new(),
            items => items.map_err(|report| self.refusal(report))?,
        };
        let offer = |item: Json| {
            let mut item = self.upstream.mask.json(item);
            let id = format!("{}{}", self.prefix, item.get(list.id)?.as_str()?);
            *item.get_mut(list.id)? = id.as_str().into();
            // A client would refuse the whole list for one item without a name.
            item.get("name")?.as_str()?;
            self.has(&id).then_some((id, item))
        };
        Ok(items.into_iter().filter_map(offer).collect())
    }

    async fn read(&self, id: &str, arguments: &Json) -> Result<Json, Refusal> {
        let own = id.strip_prefix(&self.prefix).unwrap_or(id).into();
        let (method, params) = &match self.kind {
            Offering::Resources => ("resources/read", object([("uri", own)])),
            Offering::Prompts => ("prompts/get", object([("name", own), ("arguments", arguments.clone())])),
        };
        let ask = |session: Arc<Session>| async move { session.request(method, params.clone()).await };
        let result =
            Json::parse(self.upstream.ask(ask).await.map_err(|report| self.refusal(report))?.get().as_bytes())?;
        if result.get("resultType").is_some_and(|kind| kind.as_str() != Some("complete")) {
            return Err(Refusal::new(Code::Unavailable, "The server asked for more input, which Visto cannot give."));
        }
        Ok(self.upstream.mask.json(result))
    }
}
