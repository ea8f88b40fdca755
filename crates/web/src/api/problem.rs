//! The one place where a refusal becomes an HTTP answer.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use visto_client as wire;
use visto_core::{Code, Refusal, json};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

pub struct Problem(pub Refusal);

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

pub fn status_of(code: Code) -> StatusCode {
    match code {
        Code::Malformed => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::Expired | Code::StaleDigest | Code::WrongState | Code::KeyConflict | Code::LeaseLost | Code::Paused => {
            StatusCode::CONFLICT
        }
        Code::AwaitingApproval => StatusCode::ACCEPTED,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Corrupt => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Refusal { code, detail, flaws, state, retry_after, request, .. } = self.0.clone();
        let status = status_of(code);
        let problem = wire::Problem {
            kind: "about:blank".into(),
            title: status.canonical_reason().unwrap_or("").into(),
            status: status.as_u16(),
            code: code.as_str().into(),
            detail,
            state: state.map(|state| state.as_str().into()),
            request: request.map(|id| id.to_string()),
            errors: flaws
                .into_iter()
                .map(|flaw| wire::FieldError { field: flaw.field, problem: flaw.problem })
                .collect(),
        };
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], json::to_bytes(&problem)).into_response();
        let headers = response.headers_mut();
        headers.extend(retry_after.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0 / 1000))));
        headers.extend(
            (code == Code::Unauthenticated).then_some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
        );
        // For the proxy, whose callers need it in other words.
        response.extensions_mut().insert(self.0);
        response
    }
}
