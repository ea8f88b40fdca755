//! What the relay of a `webhook` channel calls. It proves itself with the channel's secret, and with no bearer's key.

use std::time::Duration;

use axum::extract::{Request, State};
use serde::de::DeserializeOwned;
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self,
        security::{ApiKey, ApiKeyValue, SecurityScheme},
    },
};
use visto_channels::{
    Context,
    webhook::{
        Call, Signature,
        format::{RelayCode, RelayPress, RelayPush, RelayReceipt, RelayReply},
        unsigned,
    },
};
use visto_core::{Code, Refusal};

use super::call::{ApiResult, Json};
use crate::{
    app::App,
    input::{Input, make_room},
};

/// The longest comment, with every character escaped.
const MOST_BYTES: usize = 256 << 10;
const BODY_WITHIN: Duration = Duration::from_secs(10);

/// Pass a press on
///
/// The gate finds the person who linked this account through this channel, and reads their grants. A repeat of the
/// same call gets the first answer, and does nothing.
#[utoipa::path(post, path = "/v1/relay/presses", request_body = RelayPress, security(("relay" = [])),
    responses((status = 200, description = "What came of it, and what to tell the person.", body = RelayReply)))]
pub async fn relay_press(State(app): State<App>, request: Request) -> ApiResult<RelayReply> {
    let (call, press) = read(&app, request).await?;
    Ok(Json(call.press(press).await?))
}

/// Link an account with a one-time code
#[utoipa::path(post, path = "/v1/relay/links", request_body = RelayCode, security(("relay" = [])),
    responses((status = 200, description = "What came of it, and what to tell the person.", body = RelayReply)))]
pub async fn relay_link(State(app): State<App>, request: Request) -> ApiResult<RelayReply> {
    let (call, code) = read(&app, request).await?;
    Ok(Json(call.link(code).await?))
}

async fn read<T: DeserializeOwned + ToSchema + 'static>(app: &App, request: Request) -> Result<(Call, T), Refusal> {
    let signature = Signature::read(request.headers()).ok_or_else(unsigned)?;
    let body = tokio::time::timeout(BODY_WITHIN, axum::body::to_bytes(request.into_body(), MOST_BYTES)).await;
    let body = body.map_err(|_| Refusal::new(Code::Malformed, "The body did not arrive in time."))?;
    let body = body.map_err(|_| Refusal::new(Code::TooLarge, "The body broke off, or is larger than 256 KiB."))?;
    let context = Context { gate: app.gate.clone(), channels: app.channels.clone() };
    let call = Call::verify(context, &signature, &body).await?;
    make_room(&body).await?;
    Ok((call, Input::of_body(&body)?.finish()?))
}

/// A push to the relay of a `webhook` channel
///
/// It is signed as Standard Webhooks says, and has ten seconds to be answered.
#[utoipa::path(post, path = "relay", request_body = RelayPush, security(("relay" = [])), responses(
    (status = 200, description = "It was posted, now or earlier, or it is to be pushed again later.", body = RelayReceipt),
    (status = 410, description = "The place is gone, or the person cannot be written to.", body = RelayReceipt),
    (status = 422, description = "This message will never be taken. The gate tries a plainer one.", body = RelayReceipt),
    (status = 429, description = "The channel waits for as long as `Retry-After` says."),
    (status = 500, description = "This message is tried again, and the others go on.", body = RelayReceipt),
    (status = 503, description = "The whole channel is tried again within a minute.", body = RelayReceipt)))]
#[expect(dead_code, reason = "relays serve it, and it is only described here")]
fn relay_push() {}

/// Adds the pushes, and the signature that goes both ways.
pub fn describe(document: &mut openapi::OpenApi) {
    #[derive(OpenApi)]
    #[openapi(paths(relay_push))]
    struct Pushes;

    let (mut pushes, components) = (Pushes::openapi(), document.components.get_or_insert_default());
    components.schemas.extend(pushes.components.into_iter().flat_map(|own| own.schemas));
    let how = "A Standard Webhooks signature with the channel's secret, beside `webhook-id` and `webhook-timestamp`.";
    let header = ApiKey::Header(ApiKeyValue::with_description("webhook-signature", how));
    components.add_security_scheme("relay", SecurityScheme::ApiKey(header));
    pushes.paths.paths.values_mut().flat_map(|path| &mut path.post).for_each(|operation| operation.tags = None);
    document.webhooks = Some(pushes.paths);
}
