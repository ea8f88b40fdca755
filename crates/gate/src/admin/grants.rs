//! Catches slips in the grants and scopes that an administrator types.
//!
//! It is stricter than reading is, so that whatever is stored already can still be read and taken away.

use std::collections::BTreeSet;

use visto_core::{
    Refusal,
    action::Action,
    authority::{AUDIT, Grant, Scope, check_email},
    literal::has_hidden,
    words,
};

use super::Manager;
use crate::{gate::Edition, tenants::MOST_SCOPES};

words! {
    /// Why a grant is probably a mistake.
    pub enum Doubt {
        Malformed = "malformed",
        NotTheRole = "not-the-role",
        NoAction = "no-action",
    }
}

/// A scope to give to a person or an agent.
pub fn parse_scope(text: &str) -> Result<Scope, String> {
    let scope = text.parse()?;
    let is_address = |segment: &str| {
        segment.split_once('@').is_some_and(|(_, domain)| domain.contains('.')) && check_email(segment).is_ok()
    };
    if text.contains(',') {
        Err("must be one path, with no comma. Give each scope by itself".into())
    } else if text.split('/').any(|segment| segment.contains('@') && !is_address(segment)) {
        Err("must have no @, other than in an email address".into())
    } else if text.split('/').any(|segment| segment.trim() != segment) || has_hidden(text) {
        Err("must have no hidden character, and no space at either end of a segment".into())
    } else {
        Ok(scope)
    }
}

/// The permissions that the configuration gives a meaning.
pub struct Permissions {
    names: BTreeSet<String>,
    /// There were too many tenants to ask, so a grant with a scope may match an action of theirs.
    is_partial: bool,
}

impl Manager {
    /// Those of the file that mean something within the remit.
    pub(super) fn permissions(&self) -> Permissions {
        let names = self.named_by(&self.gate.catalog()).into_iter().chain([AUDIT.into()]).collect();
        Permissions { names, is_partial: false }
    }

    /// The same, with those of the manager's own tenants, and of the tenants that these grants lie in.
    pub async fn permissions_for(&self, grants: &[Grant]) -> Result<Permissions, Refusal> {
        let Permissions { mut names, .. } = self.permissions();
        let unknown =
            grants.iter().filter(|grant| !names.contains(&grant.permission) && self.remit.covers_grant(grant));
        let scopes = self.remit.tenants().into_iter().flatten().chain(unknown.filter_map(|grant| grant.scope.as_ref()));
        let mut scopes: Vec<_> = scopes.collect();
        scopes.sort_by_key(|scope| scope.as_str());
        scopes.dedup();
        for catalog in self.gate.catalogs_in(&scopes).await? {
            names.extend(self.named_by(&catalog));
        }
        Ok(Permissions { names, is_partial: scopes.len() > MOST_SCOPES })
    }

    fn named_by(&self, catalog: &Edition) -> Vec<String> {
        let actions = catalog.all_settings().into_iter().filter(|action| self.meets(action));
        actions.flat_map(Action::permissions).map(String::from).collect()
    }

    /// Whether the action can have requests within the remit.
    pub(super) fn meets(&self, action: &Action) -> bool {
        self.remit.tenants().is_none_or(|tenants| tenants.iter().any(|tenant| action.may_lie_within(tenant)))
    }
}

impl Permissions {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// A grant to give.
    pub fn parse_grant(&self, text: &str) -> Result<Grant, String> {
        let grant: Grant = text.parse()?;
        if !self.names.contains(&grant.permission) && (grant.permission.contains(',') || has_hidden(&grant.permission))
        {
            return Err("the permission must be one name, with no comma or hidden character".into());
        }
        let scope = grant.scope.as_ref().map(|scope| parse_scope(scope.as_str()));
        scope.transpose().map(|_| grant).map_err(|problem| format!("the scope {problem}"))
    }

    /// One that matches no action is not refused: its action may come later, or an agent may name it in a request.
    pub fn doubt(&self, grant: &str) -> Option<Doubt> {
        match self.parse_grant(grant) {
            Err(_) => Some(Doubt::Malformed),
            Ok(grant) if self.names.contains(&grant.permission) => None,
            Ok(grant) if grant.permission.eq_ignore_ascii_case("admin") => Some(Doubt::NotTheRole),
            Ok(grant) if self.is_partial && grant.scope.is_some() => None,
            Ok(_) => Some(Doubt::NoAction),
        }
    }

    pub fn warnings(&self, grants: &[Grant]) -> Vec<String> {
        let warn = |grant: String| {
            let why = match self.doubt(&grant)? {
                Doubt::Malformed => "looks malformed. Revoke it, and give each permission and scope by itself",
                Doubt::NotTheRole => {
                    "matches no action, and does not make an administrator. That is a role, not a grant"
                }
                Doubt::NoAction => {
                    "matches no action. Check its spelling, unless requests name it as their own `permission`"
                }
            };
            Some(format!("The grant `{grant}` {why}."))
        };
        grants.iter().map(Grant::to_string).filter_map(warn).collect()
    }
}
