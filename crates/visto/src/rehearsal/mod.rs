//! Rehearsal: the operator's own action on the real server code, with a scratch database and a receiver on this machine.
//!
//! Each trial has a stage to itself, so whatever its receiver saw is that trial's doing.

mod arrival;
mod hindsight;
mod live;
mod people;
mod proxy;
mod receiver;
mod sources;
mod stage;
mod tenant;
mod trials;
mod variants;
mod witness;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use visto_client::{Request, State};
use visto_core::{Json, authority::Scope, revision::Revision, tenant::Tenant};

use self::stage::{Stage, Tuning};
pub use self::{live::send_twice, trials::try_all};

/// What is rehearsed.
pub struct Script {
    pub config: PathBuf,
    pub action: String,
    /// A `file` field holds a path.
    pub content: Json,
    /// Where those paths start.
    pub folder: PathBuf,
    /// For an action of the proxy, a method and a path.
    pub call: Option<String>,
    pub scope: Option<Scope>,
    /// The one that the request would belong to, with its settings.
    pub tenant: Option<(Tenant, Json)>,
    /// In the form of a request's `facts`. Absent, the real sources are read.
    pub facts: Option<Json>,
}

#[derive(Serialize)]
pub struct Trial {
    pub name: &'static str,
    pub claim: &'static str,
    pub passed: bool,
    /// What the receiver saw, or what went wrong.
    pub seen: String,
}

/// What the content comes to under the action as it is.
pub struct Reading {
    pub request: Request,
    pub revision: Revision,
    /// The rules that can approve with nobody asked.
    pub approving_rules: Vec<String>,
}

impl Reading {
    /// The rule that approved this content.
    pub fn approved_by(&self) -> Option<&str> {
        self.request.decisions.first()?.rule.as_deref()
    }
}

/// Refuses content that nobody could approve, since no trial would then show anything.
pub async fn read_through(script: &Script) -> Result<Reading> {
    let stage = Stage::open(script, Tuning { keeps_rules: true, keeps_times: true, ..Tuning::default() }).await?;
    let request = stage.propose().await.context("the content is refused")?;
    match request.state {
        State::Draft => bail!("the content lacks {}, so it is only a draft. Add that", request.missing.join(", ")),
        State::Rejected => {
            let reason = request.decisions.first().and_then(|decision| decision.comment.as_deref()).unwrap_or("");
            bail!("a rule rejects this content, so nobody is asked. Rehearse with other content. It says: {reason}")
        }
        _ => {
            let (_, mut action) = script.load()?;
            ensure!(
                action.undo_window.0 < action.expires_in.0 + action.grace.0,
                "`undo_window` is not shorter than `expires_in`, so nobody can approve unless the agent asks for a \
                 later deadline. Shorten the first, or lengthen the second"
            );
            let approving_rules = action.remove_approving_rules();
            Ok(Reading { revision: stage.revision(&request).await?, request, approving_rules })
        }
    }
}
