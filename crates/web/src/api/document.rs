//! The OpenAPI document.

use std::sync::{Arc, OnceLock};

use axum::{extract::State, http::header, routing::MethodRouter};
use bytes::Bytes;
use utoipa::{
    OpenApi,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{operations::Operations, problem, proxy, relays};
use crate::{app::App, routing::get};

/// The operations that can widen access.
const MAY_WAIT: [&str; 8] = [
    "invite",
    "change_person",
    "confirm_passkey",
    "add_agent",
    "change_agent",
    "rotate_agent",
    "put_tenant",
    "delete_tenant",
];

#[derive(OpenApi)]
#[openapi(
    info(title = "Visto", description = "An approval gate: an agent proposes, a person decides, and the exact approved version goes out once."),
    components(schemas(visto_client::Problem)),
    security(("bearer" = []))
)]
struct Document;

/// It is written when it is first asked for, which on most nodes is never.
pub fn route() -> MethodRouter<App> {
    let written = Arc::new(OnceLock::new());
    get(async move |State(app): State<App>| {
        ([(header::CONTENT_TYPE, "application/json")], written.get_or_init(|| write(app.prefix())).clone())
    })
}

fn write(prefix: &str) -> Bytes {
    let mut document = Document::openapi().merge_from(Operations::openapi());
    complete(&mut document);
    document.servers = (!prefix.is_empty()).then(|| vec![openapi::Server::new(prefix)]);
    document.merge(proxy::document());
    relays::describe(&mut document);
    document.to_pretty_json().unwrap_or_default().into()
}

/// Adds what all operations share: the bearer credential, and problems.
fn complete(document: &mut openapi::OpenApi) {
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("A problem, with a stable `code`.")
        .content(problem::MEDIA_TYPE, content)
        .build();
    let mut waiting = problem.clone();
    waiting.description = "Not done: it widens access, and waits in `request` for a second administrator.".into();
    // The router has a star for a part that may have slashes, and OpenAPI has no such thing.
    let paths = &mut document.paths.paths;
    *paths = std::mem::take(paths).into_iter().map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    let operations =
        paths.values_mut().flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.delete]);
    for operation in operations.flatten() {
        operation.responses.responses.insert("default".into(), problem.clone().into());
        if operation.operation_id.as_deref().is_some_and(|id| MAY_WAIT.contains(&id)) {
            operation.responses.responses.insert("202".into(), waiting.clone().into());
        }
        operation.tags = None;
    }
}
