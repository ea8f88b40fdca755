//! Resources and prompts. They come from the servers behind the gate, and only where the operator lists them.

use rmcp::{ErrorData, model::ErrorCode};
use serde_json::json;
use visto_core::{
    Code, Json, Refusal,
    json::{excerpt, object},
};
use visto_gate::Offering;

use super::visit::Visit;

impl Visit {
    pub fn has(&self, kind: Offering) -> bool {
        !self.gate.libraries(&self.agent, self.scope.as_ref(), kind).is_empty()
    }

    fn check_has(&self, kind: Offering) -> Result<(), ErrorData> {
        let none = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("This agent is offered no {kind}."), None);
        self.has(kind).then_some(()).ok_or_else(none)
    }

    /// Keeps the list as the result, under `key`.
    pub async fn list(&self, kind: Offering, key: &str) -> Result<(), ErrorData> {
        self.check_has(kind)?;
        let items = self.gate.list_offered(&self.agent, self.scope.as_ref(), kind, key == "resourceTemplates").await;
        let items = items.map_err(|refusal| ErrorData::internal_error(refusal.detail, None))?;
        self.keep(object([(key, Json::Array(items))]));
        Ok(())
    }

    /// Keeps the resource or prompt as the result.
    pub async fn read(&self, kind: Offering, id: &str) -> Result<(), ErrorData> {
        self.check_has(kind)?;
        let result = self.gate.read_offered(&self.agent, self.scope.as_ref(), kind, id, &self.arguments).await;
        let unlisted = || Refusal::new(Code::NotFound, format!("{} is not among the {kind} on offer.", excerpt(id)));
        let result =
            result.and_then(|result| result.ok_or_else(unlisted)).map_err(|refusal| match (refusal.code, kind) {
                (Code::NotFound | Code::Invalid, Offering::Resources) => {
                    ErrorData::resource_not_found(refusal.detail, Some(json!({ "uri": id })))
                }
                (Code::NotFound | Code::Invalid, Offering::Prompts) => ErrorData::invalid_params(refusal.detail, None),
                _ => ErrorData::internal_error(refusal.detail, None),
            })?;
        self.keep(result);
        Ok(())
    }
}
