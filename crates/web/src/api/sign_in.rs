//! The exchange of an application's token for a link into the inbox.

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{Code, Refusal, authority::Caller};

use super::{
    admin::Created,
    call::{ApiCall, Json},
};
use crate::input::is_own_path;

/// Exchange your application's token for a link into the inbox
///
/// Send the person's own JWT. Each exchange confirms their grants.
#[utoipa::path(post, path = "/v1/sign-in-links", request_body = Option<wire::AskForLink>,
    responses((status = 201, description = "The link.", body = wire::SignInLink)))]
pub async fn sign_in_link(mut call: ApiCall) -> Created<wire::SignInLink> {
    let wire::AskForLink { next } = call.body().await?;
    let refusal = || {
        let detail = "This needs a person's token from an [[identity.jwt]] issuer that has a `sign_in_url`.";
        Refusal::new(Code::Forbidden, detail)
    };
    let Caller::Person(person) = &call.caller else { return Err(refusal().into()) };
    let issuer = person.id.subject().map(|(issuer, _)| issuer);
    let (_, entrance) = call.app.entrances().find(|(name, _)| Some(*name) == issuer).ok_or_else(refusal)?;
    if next.as_deref().is_some_and(|path| !is_own_path(path)) {
        return Err(Refusal::invalid("next", "must be the path of a page of the inbox, such as /requests/req_…").into());
    }
    let mut link = call.app.gate.link_for_guest(person, &entrance.label, entrance.grants_last).await?;
    if let Some(next) = next {
        link.url += &format!("?next={}", form_urlencoded::byte_serialize(next.as_bytes()).collect::<String>());
    }
    Ok((StatusCode::CREATED, Json(link)))
}
