//! Actions whose message is the agent's own call, and whose content is what that call says.

use std::sync::Arc;

use super::{Action, field, shape::Content};
use crate::{
    Code, Json, Refusal,
    id::AgentId,
    json::{Object, excerpt},
    proxy::{
        Entrance, Head, ProxiedCall, Reading, Route, Settings, Upload, check_keeps_method, doubt_about, guess_types,
        has_fields_in_query, read_body, split_target,
    },
    refusal::Flaws,
    revision::{FieldType, HttpMessage, JSON_TYPE, Message, Sealed},
    secret::Secret,
};

/// A call as an action reads it.
pub struct ReadCall {
    pub content: Json,
    pub call: ProxiedCall,
    pub uploads: Vec<Upload>,
}

impl Action {
    /// Whether it is proposed by calls to the proxy, and in no other way.
    pub fn is_proxied(&self) -> bool {
        self.shape.entrance.is_some()
    }

    pub fn route(&self) -> Option<&Route> {
        self.shape.route()
    }

    /// Set if it takes all the calls to its destination that match no route.
    pub fn proxy_settings(&self) -> Option<&Settings> {
        if let Entrance::Rest(settings) = self.shape.entrance.as_deref()? { Some(settings) } else { None }
    }

    /// The one of `actions` whose route fits the call best, and the first of those.
    pub fn matching<'a>(actions: &[&'a Self], destination: &str, call: &HttpMessage) -> Option<&'a Self> {
        let matches = |action: &&Self| {
            action.destination() == Some(destination)
                && action.route().is_some_and(|route| route.fields(call).is_some())
        };
        actions.iter().copied().filter(matches).rev().max_by_key(|action| action.route().map(Route::precision))
    }

    pub fn read_call(
        &self,
        head: HttpMessage,
        body: &[u8],
        agent: &AgentId,
        secret: &Secret,
    ) -> Result<ReadCall, Refusal> {
        let Reading { mut fields, is_text, uploads } = read_body(&head, body, agent, secret)?;
        check_keeps_method(&head, body)?;
        for (name, value) in fields.iter_mut().filter(|_| is_text) {
            self.give_type(name, value);
        }
        let content = self.with_path_fields(&head, fields)?.into();
        Ok(ReadCall { content, call: ProxiedCall::new(head, body, &uploads)?, uploads })
    }

    /// Refuses a call that would replace a parameter of the destination's own URL, such as its key or its account.
    pub fn check_query(&self, call: &HttpMessage) -> Result<(), Refusal> {
        fn names(target: &str) -> impl Iterator<Item = String> {
            let pairs = form_urlencoded::parse(split_target(target).1.as_bytes());
            pairs.map(|(name, _)| name.split('[').next().unwrap_or("").trim().to_lowercase())
        }
        let fixed: Vec<_> = self.send.iter().flat_map(|send| names(&send.destination.base_url)).collect();
        match names(&call.path.replace(';', "&")).find(|name| fixed.contains(name)) {
            Some(name) => Err(Refusal::new(
                Code::Malformed,
                format!("The operator sets the parameter {}. Leave it out.", excerpt(&name)),
            )),
            None => Ok(()),
        }
    }

    /// For a check or a rehearsal: lets content be proposed as if it had come with this call, such as `POST /v1/refunds`.
    /// Gives the content with what the path adds.
    pub fn play(&mut self, line: Option<&str>, content: &Json) -> Result<Json, String> {
        if !self.is_proxied() {
            return line.map_or(Ok(content.clone()), |_| Err("--call is only for an action of the proxy".into()));
        }
        let line =
            line.map(String::from).or_else(|| self.route().filter(|route| route.is_fixed()).map(Route::to_string));
        let (method, target) = line
            .as_deref()
            .and_then(|line| line.split_once(" /"))
            .ok_or(r#"this action takes many calls. Name one, as in --call "POST /v1/charges/ch_1/capture""#)?;
        let head = Head { method: method.trim().into(), target: format!("/{target}"), headers: Vec::new() };
        let message = head.message(&[]).map_err(|refusal| refusal.detail)?;
        if let Some(route) = self.route().filter(|route| route.fields(&message).is_none()) {
            return Err(format!("that call does not match the action's route, `{route}`"));
        }
        if let Some(route) = self.proxy_settings().and_then(|settings| settings.passing(&message)) {
            return Err(format!("that call passes through as `{route}`, with no request"));
        }
        let content =
            self.with_path_fields(&message, content.as_object().ok_or("the content must be a JSON object")?.clone());
        self.played = Some(Arc::new(message));
        content.map(Json::from).map_err(|refusal| refusal.detail)
    }

    /// The call that stands for this content in a check or a rehearsal.
    pub fn played_call(&self, content: &Json) -> Option<HttpMessage> {
        let (head, mut fields) = (self.played.as_deref()?, content.as_object()?.clone());
        fields.retain(|name, _| self.route().is_none_or(|route| route.names().all(|named| named != name)));
        let has_body = !fields.is_empty() && !has_fields_in_query(head);
        let (content_type, body) =
            if has_body { (JSON_TYPE.into(), Json::from(fields).to_string()) } else { Default::default() };
        Some(HttpMessage { content_type, body, ..head.clone() })
    }

    pub(crate) fn check_entrance(&self, has_call: bool) -> Result<(), String> {
        match self.destination().filter(|_| self.is_proxied()) {
            Some(via) if !has_call && self.played.is_none() => {
                Err(format!("is proposed only by a call to /proxy/{via}"))
            }
            None if has_call => Err("takes no calls through the proxy".into()),
            _ => Ok(()),
        }
    }

    /// Gives `next`, which has its content, the call that has come or else that of the `current` revision.
    pub(crate) fn put_call(
        &self,
        next: &mut Sealed,
        came: Option<&ProxiedCall>,
        current: &Sealed,
    ) -> Result<(), Refusal> {
        if !self.is_proxied() {
            return Ok(());
        }
        let (message, files) = match (came, self.played_call(&next.content), current.proxied_call()) {
            (Some(came), ..) => (came.message.clone(), came.files.clone()),
            (_, Some(played), _) => (played, Vec::new()),
            (.., Some(call)) if current.content == next.content => (call.clone(), current.files.clone()),
            _ => {
                return Err(Refusal::invalid(
                    "content",
                    "came through the proxy and cannot be changed. Make another call",
                ));
            }
        };
        if self.route().is_some_and(|route| route.fields(&message).is_none()) {
            return Err(Refusal::invalid("action", "no longer has the route of this call"));
        }
        self.check_query(&message)?;
        let mut flaws = Flaws::default();
        if let Some(content) = next.content.as_object() {
            // Its caller could never complete a draft.
            self.shape
                .check(content, &mut flaws)
                .iter()
                .for_each(|name| flaws.add(format!("content.{name}"), "is required"));
            if let Content::Fields(fields) = &self.shape.content {
                field::resolve_files(fields, content, &files, &mut flaws);
            }
        }
        (next.message, next.files) = (Some(Message::Http(message)), files);
        flaws.check()
    }

    /// Whether its fields can be trusted to say all that the receiver will find, as a standing approval needs.
    pub(crate) fn is_plain_call(&self, sealed: &Sealed) -> bool {
        let call = sealed.proxied_call().zip(sealed.content.as_object());
        call.is_none_or(|(call, fields)| doubt_about(call, self.route(), fields, |_| true).is_none())
    }

    fn with_path_fields(&self, call: &HttpMessage, fields: Object) -> Result<Object, Refusal> {
        let mut content = Object::new();
        for (name, text) in self.route().and_then(|route| route.fields(call)).unwrap_or_default() {
            if fields.get(&name).is_some_and(|own| own.to_text() != text) {
                return Err(Refusal::invalid(format!("content.{name}"), "differs from the one in the path"));
            }
            let mut value = Json::String(text);
            self.give_type(&name, &mut value);
            content.insert(name, value);
        }
        content.extend(fields);
        Ok(content)
    }

    /// For text from a form, a query or a path.
    fn give_type(&self, name: &str, value: &mut Json) {
        let kind = match &self.shape.content {
            Content::Schema(schema) => schema.looks().into_iter().find(|look| look.name == name).map(|look| look.kind),
            _ => self.shape.field(name).map(|field| field.kind),
        };
        if kind.is_none_or(|kind| kind.is_numeric() || matches!(kind, FieldType::Boolean | FieldType::Json)) {
            guess_types(value);
        }
        if self.shape.field(name).is_some_and(|field| field.list) && !matches!(value, Json::Array(_)) {
            *value = Json::Array(vec![std::mem::take(value)]);
        }
    }
}
