//! Puts the guard's decisions in the way of each new connection.

use std::{
    net::SocketAddr,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tower::{BoxError, Layer, Service, ServiceExt};

use super::guard::{Blocked, Guard};

pub(super) async fn look_up(name: &str, port: u16) -> Result<Vec<SocketAddr>, Blocked> {
    let found = tokio::net::lookup_host((name, port)).await;
    found.map(Iterator::collect).map_err(|error| Blocked::NotFound(name.into(), error.to_string()))
}

/// The client connects to the very addresses that were checked, so a name that changes its answer gains nothing.
pub(super) struct Resolver(pub Arc<Guard>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let permitted = guard.sift(name.as_str(), look_up(name.as_str(), 0).await?)?;
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}

/// What must hold before a client connects anywhere.
#[derive(Clone)]
pub(super) enum Precondition {
    Never(Blocked),
    /// Every address of this name passes the guard.
    Public(Arc<Guard>, String),
}

impl Precondition {
    async fn check(self) -> Result<(), Blocked> {
        match self {
            Self::Never(why) => Err(why),
            Self::Public(guard, name) => guard.check_all(&name, look_up(&name, 0).await?),
        }
    }
}

impl<S> Layer<S> for Precondition {
    type Service = Checked<S>;

    fn layer(&self, connector: S) -> Checked<S> {
        Checked { precondition: self.clone(), connector }
    }
}

#[derive(Clone)]
pub(super) struct Checked<S> {
    precondition: Precondition,
    connector: S,
}

impl<S, Target> Service<Target> for Checked<S>
where
    S: Service<Target, Error = BoxError, Future: Send> + Clone + Send + 'static,
    Target: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Target) -> Self::Future {
        let Self { precondition, connector } = self.clone();
        Box::pin(async move {
            precondition.check().await?;
            connector.oneshot(target).await
        })
    }
}
