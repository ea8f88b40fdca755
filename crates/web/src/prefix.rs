//! Serves the gate under the path of its `public_url`, so that routes, pages and redirects need not know that path.

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, Uri, header},
    middleware::{Next, from_fn_with_state},
    response::Response,
};

/// The attributes in which templates put paths. Templates escape quotes, so nobody's text can imitate one.
const ATTRIBUTES: [&str; 8] =
    ["href", "src", "action", "formaction", "data-root", "data-passkey", "data-source", "data-address"];
/// OAuth puts the path after these, at the host's root.
const WELL_KNOWN: [&str; 2] = ["/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource"];

/// Marks an answer that a template drew. Other HTML, such as a mail's, is never touched.
#[derive(Clone)]
pub struct Drawn;

pub fn under(prefix: &str, router: Router) -> Router {
    match prefix {
        "" => router,
        prefix => Router::new().fallback_service(router).layer(from_fn_with_state(prefix.to_owned(), translate)),
    }
}

async fn translate(State(prefix): State<String>, mut request: Request, next: Next) -> Response {
    // A call without the prefix is served too: proxies often strip it, and probes do not know it.
    if let Some(uri) = strip(&prefix, request.uri()) {
        *request.uri_mut() = uri;
    }
    let (mut head, body) = next.run(request).await.into_parts();
    let location = head.headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
    let location = location.filter(|path| path.starts_with('/')).map(|path| format!("{prefix}{path}"));
    if let Some(Ok(location)) = location.map(HeaderValue::try_from) {
        head.headers.insert(header::LOCATION, location);
    }
    if head.extensions.get::<Drawn>().is_none() {
        return Response::from_parts(head, body);
    }
    let page = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap_or_default()).into_owned();
    let add = |page: String, name: &&str| page.replace(&format!(" {name}=\"/"), &format!(" {name}=\"{prefix}/"));
    head.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(head, Body::from(ATTRIBUTES.iter().fold(page, add)))
}

pub fn strip(prefix: &str, uri: &Uri) -> Option<Uri> {
    let whole = uri.path_and_query()?.as_str();
    let lead = WELL_KNOWN.into_iter().find(|known| whole.starts_with(known)).unwrap_or("");
    let rest =
        whole[lead.len()..].strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))?;
    let slash = if lead.is_empty() && !rest.starts_with('/') { "/" } else { "" };
    format!("{lead}{slash}{rest}").parse().ok()
}
