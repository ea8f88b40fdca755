//! MCP destinations: an approved call of a tool goes out once, if the tool is still the one that was approved.

use std::sync::Arc;

use async_trait::async_trait;
use visto_core::{
    Json,
    delivery::{Answer, DESTINATION_CHANGED, Report, SendResult},
    fact::Finding,
    question::{Call, Question},
    revision::Message,
};
use visto_gate::{Parcel, Probe, TokenStore, Transport};

use super::Upstream;

const MAX_RESULT_BYTES: usize = 2 << 20;

pub struct Mcp(pub Arc<Upstream>);

#[async_trait]
impl Transport for Mcp {
    async fn probe(&self, _: &TokenStore) -> Option<Probe> {
        Some(self.0.list().await.map_or_else(|report| Probe::Fails(self.0.problem(report)), |_| Probe::Works))
    }

    async fn send(&self, parcel: Parcel<'_>) -> Report {
        self.call(parcel).await.unwrap_or_else(|report| Report { answer: self.0.mask.apply(report.answer), ..report })
    }

    async fn look_up(&self, question: &Question) -> Option<Finding> {
        let Call::Tool { tool, arguments } = &question.call else { return None };
        Some(self.0.look_up(tool, arguments).await)
    }
}

impl Mcp {
    async fn call(&self, parcel: Parcel<'_>) -> Result<Report, Report> {
        let Some(Message::Mcp(call)) = &parcel.request.sealed().message else {
            return Err(Report::error(SendResult::Refused, "This is not a tool call."));
        };
        let arguments = Json::parse(parcel.with_files(&call.arguments, false).as_bytes())
            .map_err(|refusal| Report::error(SendResult::Refused, format!("Not transmitted: {refusal}")))?;

        // Listing also shows that the server is there, so that one which is down leaves no doubt.
        let listed = self.0.list().await;
        let (session, tools) = listed.map_err(|report| Report { result: SendResult::NotDone, ..report })?;
        let tool = tools.get(&call.tool);
        let tool = tool.filter(|tool| call.schema_hash.as_ref().is_none_or(|sealed| tool.has_schema(sealed)));
        let tool = tool.ok_or_else(|| Report::error(SendResult::Refused, DESTINATION_CHANGED))?;

        let raw = session.call(tool, arguments, parcel.may_transmit).await?;
        let called = self.0.read_result(&raw, MAX_RESULT_BYTES);
        let result = if called.is_error { SendResult::Refused } else { SendResult::Accepted };
        let error = called.is_error.then(|| "The tool reported an error.".into());
        Ok(Report { result, answer: Answer { error, ..Answer::whole(called.result.to_string()) }, retry_after: None })
    }
}
