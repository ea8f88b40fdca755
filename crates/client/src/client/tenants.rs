//! The calls that manage tenants.

use reqwest::{Method, RequestBuilder};

use super::{Client, Error, read, send};
use crate::types::*;

impl Client {
    /// One page, from after the `next_cursor` of the one before.
    pub async fn tenants(&self, cursor: Option<&str>) -> Result<TenantPage, Error> {
        read(self.call(Method::GET, &["tenants"]).query(&[("cursor", cursor)])).await
    }

    pub async fn tenant(&self, scope: &str) -> Result<Tenant, Error> {
        read(self.on_tenant(Method::GET, scope)).await
    }

    /// Adds the tenant, or replaces all of its settings.
    pub async fn put_tenant(&self, scope: &str, settings: &TenantSettings) -> Result<Tenant, Error> {
        read(self.on_tenant(Method::PUT, scope).json(settings)).await
    }

    /// Withdraws what it has open, and destroys its secrets.
    pub async fn delete_tenant(&self, scope: &str) -> Result<(), Error> {
        send(self.on_tenant(Method::DELETE, scope)).await.map(drop)
    }

    fn on_tenant(&self, method: Method, scope: &str) -> RequestBuilder {
        // A URL loses its dot segments, which would name another tenant. In one piece, the gate refuses such a scope.
        let has_dots = scope.split('/').any(|segment| matches!(segment, "." | ".."));
        let segments = scope.splitn(if has_dots { 1 } else { usize::MAX }, '/');
        self.call(method, &std::iter::once("tenants").chain(segments).collect::<Vec<_>>())
    }
}
