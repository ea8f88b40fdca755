//! The facts of `visto check --action`: from a file, or read at their real sources.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use visto_core::{action::Action, fact::Reply, lifecycle::Proposal, request::Request, secret::Secret};
use visto_gate::{Catalog, Gate, TokenStore, dry_run, read_facts};
use visto_store::{Store, driver::Sqlite};

use crate::{
    catalog::FileCatalog,
    given_facts::{GivenFacts, read_values},
};

/// The request that the proposal would make.
pub async fn try_out(
    proposal: Proposal,
    action: &Action,
    facts: Option<&Path>,
    catalog: &FileCatalog,
    gate: Option<&Gate>,
) -> Result<Request> {
    if facts.is_some() || action.fact_sources().next().is_none() {
        let given = facts.map(|file| GivenFacts::new(action, &read_values(file)?)).transpose()?.unwrap_or_default();
        let reply = |question, at| Reply { finding: given.find(&question), question, origin: "given".into(), at };
        let read = async |_: Option<&_>, all: Vec<_>, at| all.into_iter().map(|one| reply(one, at)).collect();
        return Ok(dry_run(proposal, action, gate, read).await?);
    }
    // Before the first start there is no database, and a source's token is kept only for this run.
    let scratch = tempfile::tempdir()?;
    let tokens = match gate {
        Some(gate) => gate.token_store(),
        None => {
            let database = Arc::new(Sqlite::open(&scratch.path().join("check.db"))?);
            TokenStore::of(Store::open(database, Secret::new(&rand::random::<[u8; 32]>())).await?)
        }
    };
    catalog.start_sources_of(action);
    let of_tenant = match gate.filter(|_| action.tenancy.is_some()) {
        Some(gate) => {
            Some(gate.catalog_in(action.scope_set_by(&proposal.content).as_ref().or(proposal.scope.as_ref())).await?)
        }
        None => None,
    };
    let sources = of_tenant.as_ref().map_or(catalog as &dyn Catalog, |edition| &***edition);
    let read = async |scope: Option<&_>, questions, at| read_facts(sources, tokens.clone(), scope, questions, at).await;
    let request = dry_run(proposal, action, gate, read).await;
    catalog.stop_tool_servers().await;
    tokens.close().await;
    Ok(request?)
}
