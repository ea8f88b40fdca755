//! Uploads and downloads.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use utoipa::IntoParams;
use visto_client as wire;
use visto_core::revision::FileInfo;
use visto_gate::{MAX_FILE_BYTES, view};

use super::{
    Problem,
    call::{ApiCall, Json},
};

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
struct FileBytes(Vec<u8>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Upload {
    /// The name that recipients see.
    name: String,
}

/// Upload a file
///
/// The body is the file, of up to 20 MiB, and `Content-Type` is its media type. The same upload gives the same id.
/// A file that no revision names is dropped after 24 hours.
#[utoipa::path(post, path = "/v1/files", params(Upload),
    request_body(content = FileBytes, content_type = "*/*"),
    responses((status = 201, description = "The file, whose `id` is the value of a `file` field.", body = wire::File)))]
pub async fn upload(mut call: ApiCall) -> Result<(StatusCode, Json<wire::File>), Problem> {
    let agent = call.agent()?;
    let (Upload { name }, content) = (call.query()?.finish()?, call.bytes(MAX_FILE_BYTES).await?);
    let media_type =
        call.headers.get(header::CONTENT_TYPE).map_or("application/octet-stream", |value| value.to_str().unwrap_or(""));
    Ok((StatusCode::CREATED, Json(view::file(&call.app.gate.upload(&agent, &name, media_type, content).await?))))
}

/// Download a file of a request
#[utoipa::path(get, path = "/v1/requests/{id}/files/{file}", params(("id" = String, Path), ("file" = String, Path)),
    responses((status = 200, description = "Its bytes.", body = FileBytes, content_type = "application/octet-stream")))]
pub async fn download(call: ApiCall) -> Result<Response, Problem> {
    Ok(attachment(call.app.gate.download(&call.caller, &call.request_id()?, call.segment("file")).await?))
}

/// Whatever the file holds, a browser saves it and never shows it as a page of ours.
pub fn attachment((info, content): (FileInfo, Vec<u8>)) -> Response {
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&info.name, NON_ALPHANUMERIC))
        .replace("%2E", ".");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, content).into_response()
}
