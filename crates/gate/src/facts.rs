//! Puts the core's questions to the sources of facts.

use futures_util::future::join_all;
use visto_core::{
    Refusal, Timestamp,
    authority::Scope,
    fact::{Finding, PATIENCE, Reply},
    question::{Call, Question},
};

use crate::{
    gate::Catalog,
    token_store::TokenStore,
    transport::{Destination, Query},
};

const MAX_RECORD_BYTES: usize = 1 << 20;
/// A recheck, the reading that a change leads to, and each once more if its replies have gone stale.
const MAX_ROUNDS: u32 = 4;

/// What one command has had read so far.
#[derive(Default)]
pub(crate) struct Inquiry {
    pub replies: Vec<Reply>,
    rounds: u32,
}

impl Inquiry {
    /// What must be read before the command is given again. Any other refusal stands.
    pub fn questions_of(&mut self, refusal: Refusal) -> Result<Vec<Question>, Refusal> {
        if refusal.questions.is_empty() || self.rounds == MAX_ROUNDS {
            return Err(refusal);
        }
        self.rounds += 1;
        Ok(refusal.questions)
    }
}

/// Asks all sources at once, each as it is configured for this scope.
pub async fn read_facts(
    catalog: &dyn Catalog,
    tokens: TokenStore,
    scope: Option<&Scope>,
    questions: Vec<Question>,
    at: Timestamp,
) -> Vec<Reply> {
    let tokens = &tokens;
    join_all(questions.into_iter().map(|question| async move {
        let Some(source) = catalog.destination(&question.source, scope) else {
            let finding = Finding::Declined("It is not set up for this scope.".into());
            return Reply { question, origin: String::new(), at, finding };
        };
        let finding = tokio::time::timeout(PATIENCE.to_duration(), look_up(source, &question, tokens)).await;
        let finding = finding.unwrap_or_else(|_| Finding::Down("No answer came in time.".into()));
        if let Finding::Down(why) = &finding {
            tracing::warn!(destination = question.source, fact = question.fact, why, "a fact could not be read");
        }
        Reply { question, origin: source.identity.origin.clone(), at, finding }
    }))
    .await
}

async fn look_up(source: &Destination, question: &Question, tokens: &TokenStore) -> Finding {
    match (source.transport.look_up(question).await, &question.call) {
        (Some(finding), _) => finding,
        (None, Call::Tool { .. }) => Finding::Declined("It is no MCP server.".into()),
        (None, Call::Get { path }) => {
            let query = Query { path, headers: &[], timeout: PATIENCE, most_bytes: MAX_RECORD_BYTES };
            match source.read(query, tokens).await {
                Ok(reading) => Finding::of_http(reading.status, reading.is_json.then_some(reading.body)),
                Err(why) => Finding::Down(why),
            }
        }
    }
}
