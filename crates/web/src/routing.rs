//! Routes whose handlers all have one type.
//!
//! axum compiles its stack of services for each type of handler, and proves at every layer that the handler's future is
//! `Send`. So its own `get` and `post` make this crate slow to build.

use std::sync::Arc;

use axum::{
    extract::Request,
    handler::Handler,
    response::Response,
    routing::{MethodFilter, MethodRouter},
};
use futures_util::future::BoxFuture;

use crate::app::App;

type Responding = BoxFuture<'static, Response>;

#[derive(Clone)]
pub struct BoxHandler(Arc<dyn Fn(Request, App) -> Responding + Send + Sync>);

impl BoxHandler {
    pub fn new<T: 'static>(handler: impl Handler<T, App, Future = Responding>) -> Self {
        Self(Arc::new(move |request, app| handler.clone().call(request, app)))
    }

    pub fn on(self, method: MethodFilter) -> MethodRouter<App> {
        axum::routing::on(method, self)
    }
}

impl Handler<(), App> for BoxHandler {
    type Future = Responding;

    fn call(self, request: Request, app: App) -> Responding {
        self.0(request, app)
    }
}

pub fn get<T: 'static>(handler: impl Handler<T, App, Future = Responding>) -> MethodRouter<App> {
    BoxHandler::new(handler).on(MethodFilter::GET)
}

pub fn post<T: 'static>(handler: impl Handler<T, App, Future = Responding>) -> MethodRouter<App> {
    BoxHandler::new(handler).on(MethodFilter::POST)
}

pub fn any<T: 'static>(handler: impl Handler<T, App, Future = Responding>) -> MethodRouter<App> {
    axum::routing::any(BoxHandler::new(handler))
}
