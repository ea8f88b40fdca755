//! `[tenants]`, the file's `per_tenant` tables, and what a tenant's settings make of them.

mod filling;
mod settings;
mod table;
mod templates;

pub(super) use self::templates::TenantsSpec;
pub use self::{
    settings::{OfOperator, TenantConfig},
    templates::Tenants,
};
