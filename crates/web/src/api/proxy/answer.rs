//! The two kinds of answer: the receiver's, and the proxy's own, which no SDK may take for a success.

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use visto_client as wire;
use visto_core::{Code, Refusal, json};
use visto_gate::{OWN_LINK, Relayed};

/// `base` is the destination's URL at the proxy.
pub(super) fn relayed(Relayed { status, headers, body }: Relayed, base: &str) -> Response {
    let mut response = Response::new(Body::from_stream(body));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value.replace(OWN_LINK, base)))
        {
            response.headers_mut().append(name, value);
        }
    }
    // It comes from the inbox's origin, so a browser must never run it.
    response.headers_mut().extend([
        (
            header::CONTENT_SECURITY_POLICY,
            HeaderValue::from_static("sandbox; default-src 'none'; frame-ancestors 'none'"),
        ),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

pub(super) fn own(status: StatusCode, mut problem: wire::ProxyProblem) -> Response {
    problem.error =
        wire::ProxyError { kind: "visto_error".into(), code: problem.code.clone(), message: problem.message.clone() };
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (status, headers, json::to_bytes(&problem)).into_response()
}

/// The SDKs of Stripe, OpenAI and others repeat a call that gets 409 or a 5xx, unless these say no.
pub(super) fn forbid_retry(response: &mut Response) {
    for name in ["stripe-should-retry", "x-should-retry"] {
        response.headers_mut().insert(name, HeaderValue::from_static("false"));
    }
}

/// Puts a refusal into the proxy's words, wherever in the server it was made.
pub fn for_any_client(mut response: Response) -> Response {
    let Some(Refusal { code, detail, flaws, .. }) = response.extensions_mut().remove() else { return response };
    // From the proxy, 409 means that the same call is to be made again.
    let status = if code == Code::KeyConflict { StatusCode::UNPROCESSABLE_ENTITY } else { response.status() };
    let errors = flaws.into_iter().map(|flaw| wire::FieldError { field: flaw.field, problem: flaw.problem }).collect();
    // A call that was cut short may have become a request all the same.
    let message = if status.is_server_error() {
        format!("Visto: {detail}")
    } else {
        format!("Visto refused this call. {detail}")
    };
    let mut reworded =
        own(status, wire::ProxyProblem { code: code.to_string(), message, errors, ..Default::default() });
    for name in [header::RETRY_AFTER, header::WWW_AUTHENTICATE, header::CONNECTION] {
        reworded.headers_mut().extend(response.headers().get(&name).map(|value| (name.clone(), value.clone())));
    }
    if matches!(code, Code::Paused | Code::Corrupt) {
        forbid_retry(&mut reworded);
    }
    reworded
}
