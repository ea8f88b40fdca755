//! The API's operations, listed once for the router and the OpenAPI document.

use axum::{Router, routing::MethodFilter};
use utoipa::{OpenApi, Path, openapi::HttpMethod};

use super::{
    admin, clients, continuations, decisions, delegations, files, health, passkeys, pauses, reading, records, relays,
    requests, sign_in, standing, tenants, tokens, watch,
};
use crate::{app::App, routing::BoxHandler};

/// `#[utoipa::path]` puts a handler's method and path in a type beside it, whose name begins with `__path_`.
macro_rules! operations {
    ($($module:ident::$handler:ident,)*) => {
        #[derive(OpenApi)]
        #[openapi(paths($($module::$handler),*))]
        pub struct Operations;

        pub fn router() -> Router<App> {
            let routes = pastey::paste!([$(
                (place::<$module::[<__path_ $handler>]>(), BoxHandler::new($module::$handler))
            ),*]);
            routes.into_iter().fold(Router::new(), |router, ((methods, path), handler)| {
                methods.iter().fold(router, |router, method| router.route(&path, handler.clone().on(filter(method))))
            })
        }
    };
}

operations! {
    requests::propose,
    reading::list,
    reading::get,
    reading::events,
    reading::revision,
    reading::response,
    reading::actions,
    records::receipt,
    records::receipt_key,
    records::checkpoint,
    records::erase,
    requests::revise,
    requests::withdraw,
    requests::claim,
    requests::result,
    decisions::decide,
    decisions::resolve,
    decisions::replay,
    delegations::delegations,
    delegations::add_delegation,
    delegations::revoke_delegation,
    standing::standing_approvals,
    standing::standing_approval,
    standing::revoke_standing_approval,
    continuations::claim,
    continuations::complete,
    continuations::extend,
    relays::relay_press,
    relays::relay_link,
    files::upload,
    files::download,
    watch::watch,
    admin::people,
    admin::invite,
    admin::change_person,
    admin::invite_again,
    admin::disconnect,
    passkeys::confirm_passkey,
    passkeys::remove_passkey,
    admin::remove_person,
    admin::agents,
    admin::add_agent,
    admin::change_agent,
    admin::rotate_agent,
    admin::remove_agent,
    clients::list,
    clients::disconnect,
    clients::calls,
    tenants::tenants,
    tenants::tenant,
    tenants::put_tenant,
    tenants::delete_tenant,
    pauses::pauses,
    pauses::pause,
    pauses::preview_resume,
    pauses::resume,
    admin::journal,
    tokens::tokens,
    tokens::add_token,
    tokens::revoke_token,
    sign_in::sign_in_link,
    health::healthz,
    health::readyz,
}

fn place<P: Path>() -> (Vec<HttpMethod>, String) {
    (P::methods(), P::path())
}

fn filter(method: &HttpMethod) -> MethodFilter {
    match method {
        HttpMethod::Get => MethodFilter::GET,
        HttpMethod::Post => MethodFilter::POST,
        HttpMethod::Put => MethodFilter::PUT,
        HttpMethod::Delete => MethodFilter::DELETE,
        HttpMethod::Patch => MethodFilter::PATCH,
        HttpMethod::Head => MethodFilter::HEAD,
        HttpMethod::Options => MethodFilter::OPTIONS,
        HttpMethod::Trace => MethodFilter::TRACE,
    }
}
