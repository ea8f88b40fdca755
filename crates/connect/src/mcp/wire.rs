//! The little of the protocol that Visto writes itself, where numbers must keep their digits.

use std::{collections::HashSet, future::ready};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{Stream, StreamExt, stream};
use reqwest::{
    Response,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use rmcp::{
    model::ProtocolVersion,
    transport::common::http_header::{
        BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PARAM_PREFIX,
        HEADER_MCP_PROTOCOL_VERSION,
    },
};
use sse_stream::SseStream;
use visto_core::{Json, json::object};

/// Of one message from a server.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// Marks a property of a tool's schema whose value travels in a header too.
const MIRRORED: &str = "x-mcp-header";

/// Whether in this revision each request stands alone.
pub fn is_stateless(version: &str) -> bool {
    version >= ProtocolVersion::NO_INITIALIZE.as_str()
}

pub fn text_block(text: &str) -> Json {
    object([("type", "text".into()), ("text", text.into())])
}

/// The data of each event of a stream, until it ends or breaks off.
pub fn events(response: Response) -> impl Stream<Item = String> {
    let chunks = stream::try_unfold(response, async |mut response| {
        Ok::<_, reqwest::Error>(response.chunk().await?.map(|chunk| (chunk, response)))
    });
    SseStream::from_bytes_stream(chunks)
        .take_while(|event| ready(event.is_ok()))
        .filter_map(|event| ready(event.ok().and_then(|event| event.data)))
}

/// The headers with which a message is posted. `schema` is that of the tool that it calls.
pub fn headers(message: &Json, version: Option<&str>, schema: Option<&Json>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let Some(version) = version else { return headers };
    put(&mut headers, HEADER_MCP_PROTOCOL_VERSION, version);
    if is_stateless(version) {
        let param = |name: &str| message.get("params")?.get(name);
        let name = ["name", "taskId", "uri"].into_iter().find_map(param);
        for (header, value) in [(HEADER_MCP_METHOD, message.get("method")), (HEADER_MCP_NAME, name)] {
            value.and_then(Json::as_str).into_iter().for_each(|value| put(&mut headers, header, value));
        }
        if let Some((schema, arguments)) = schema.zip(param("arguments")) {
            mirror(&mut headers, schema, arguments);
        }
    }
    headers
}

fn mirror(headers: &mut HeaderMap, schema: &Json, value: &Json) {
    if let (Some(Json::String(name)), Json::String(_) | Json::Number(_) | Json::Bool(_)) = (schema.get(MIRRORED), value)
    {
        put(headers, &format!("{HEADER_MCP_PARAM_PREFIX}{name}"), &value.to_text());
    }
    for (name, property) in schema.get("properties").and_then(Json::as_object).into_iter().flatten() {
        value.get(name).into_iter().for_each(|value| mirror(headers, property, value));
    }
}

/// Whether each mark in a tool's schema is on a plain value, and names a header of its own.
pub fn can_mirror(schema: &Json) -> bool {
    fn check(schema: &Json, taken: &mut HashSet<HeaderName>) -> bool {
        let is_plain = matches!(schema.get("type").and_then(Json::as_str), Some("string" | "integer" | "boolean"));
        let is_free =
            |mark: &Json| mark.as_str().and_then(|name| name.parse().ok()).is_some_and(|name| taken.insert(name));
        let mut properties = schema.get("properties").and_then(Json::as_object).into_iter().flatten();
        schema.get(MIRRORED).map(is_free).is_none_or(|is_free| is_free && is_plain)
            && properties.all(|(_, property)| check(property, taken))
    }
    check(schema, &mut HashSet::new())
}

/// Takes the marks out of a schema that agents get. The headers are Visto's to send, from what was approved.
pub fn unmark(schema: &mut Json) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.shift_remove(MIRRORED);
    let properties = schema.get_mut("properties").and_then(Json::as_object_mut);
    properties.into_iter().flat_map(|properties| properties.values_mut()).for_each(unmark);
}

fn put(headers: &mut HeaderMap, name: &str, value: &str) {
    let looks_encoded = value.starts_with(BASE64_HEADER_PREFIX) && value.ends_with(BASE64_HEADER_SUFFIX);
    let is_plain = value.trim() == value && value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !looks_encoded;
    let encoded = || format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", STANDARD.encode(value));
    let value = HeaderValue::try_from(if is_plain { value.to_owned() } else { encoded() });
    headers.extend(HeaderName::try_from(name).ok().zip(value.ok()));
}
