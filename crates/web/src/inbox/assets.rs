//! The style sheet, the scripts and the icon, which are part of the binary.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use visto_core::secret::sha256;

const ASSETS: &[(&str, &str, &str)] = &[
    ("inbox.css", "text/css", concat!(include_str!("../../assets/base.css"), include_str!("../../assets/pages.css"))),
    ("guard.js", "text/javascript", include_str!("../../assets/guard.js")),
    ("answer.js", "text/javascript", include_str!("../../assets/answer.js")),
    ("live.js", "text/javascript", include_str!("../../assets/live.js")),
    ("typed.js", "text/javascript", include_str!("../../assets/typed.js")),
    ("batch.js", "text/javascript", include_str!("../../assets/batch.js")),
    ("passkey.js", "text/javascript", include_str!("../../assets/passkey.js")),
    ("keys.js", "text/javascript", include_str!("../../assets/keys.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// Part of each asset's URL, so that browsers may keep them for good.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{:.10}", sha256(ASSETS.iter().map(|(_, _, text)| *text).collect::<String>().as_bytes())));

pub async fn serve(Path(wanted): Path<String>) -> Response {
    let Some(&(_, kind, text)) = ASSETS.iter().find(|(name, ..)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "public, max-age=31536000")], text).into_response()
}
