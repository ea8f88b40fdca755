//! The endpoints at which a client gets its tokens and gives them up.

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::Response,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::json;
use visto_core::secret::equal_in_constant_time;
use visto_gate::{ClientGrant, ClientTokens};

use super::{
    protocol::{Failure, Parameters, answer},
    registration::{Registration, client_secret, document_url},
};
use crate::app::App;

fn basic(headers: &HeaderMap) -> Option<[String; 2]> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (id, secret) = str::from_utf8(&pair).ok()?.rsplit_once(':')?;
    Some([id, secret].map(|part| percent_decode_str(part).decode_utf8_lossy().into()))
}

/// The id of the client that calls, which must show its secret if it was given one.
fn client_id(app: &App, headers: &HeaderMap, form: &Parameters) -> Result<String, Failure> {
    let in_form = || ["client_id", "client_secret"].map(|name| form.get(name).unwrap_or("").into());
    let ([id, shown], key) = (basic(headers).unwrap_or_else(in_form), app.gate.secret());
    let is_known = match Registration::read(key, &id) {
        Some(registration) => !registration.has_secret || equal_in_constant_time(shown, client_secret(key, &id)),
        None => document_url(&id).is_some(),
    };
    is_known.then_some(id).ok_or_else(|| Failure::new("invalid_client", "`client_id` or `client_secret` is not right."))
}

pub async fn exchange(State(app): State<App>, headers: HeaderMap, body: Bytes) -> Result<Response, Failure> {
    let form = Parameters::parse(&body)?;
    let grant = match form.need("grant_type")? {
        "authorization_code" => ClientGrant::Code {
            code: form.need("code")?,
            verifier: form.need("code_verifier")?,
            redirect_uri: form.get("redirect_uri"),
        },
        "refresh_token" => ClientGrant::Refresh(form.need("refresh_token")?),
        _ => {
            return Err(Failure::new(
                "unsupported_grant_type",
                "`grant_type` must be authorization_code or refresh_token.",
            ));
        }
    };
    let client_id = client_id(&app, &headers, &form)?;
    form.check_resource(&app.public_url)?;
    let spent = || {
        Failure::new(
            "invalid_grant",
            "This grant was already used, is no longer valid, or belongs to another client. Ask for consent again.",
        )
    };
    let ClientTokens { access_token, lasts, refresh_token } =
        app.gate.redeem(&client_id, grant).await?.ok_or_else(spent)?;
    let tokens = json!({
        "access_token": access_token,
        "token_type": "Bearer",
        "expires_in": lasts.to_duration().as_secs(),
        "refresh_token": refresh_token,
    });
    Ok(answer(StatusCode::OK, tokens))
}

/// RFC 7009. A token that is not valid is as good as revoked.
pub async fn revoke(State(app): State<App>, body: Bytes) -> Result<Response, Failure> {
    app.gate.revoke_client(Parameters::parse(&body)?.need("token")?).await?;
    Ok(answer(StatusCode::OK, json!({})))
}
