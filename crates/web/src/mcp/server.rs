//! The methods that `/mcp` answers, for one authenticated call.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, CreateTaskResult, GetTaskParams, GetTaskResult,
        Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, UpdateTaskParams,
    },
    service::RequestContext,
};

use super::{calls::Reply, tasks, tools, visit::Visit};

const INSTRUCTIONS: &str = "Some of these tools need a person's approval. Calling one only makes a request, and \
    nothing happens until it is approved. Tell the user that it is waiting, carry on with other work, and call \
    visto_status for the outcome. Never say that something was done before its state is `sent`.";

pub struct Server(pub Arc<Visit>);

type Context = RequestContext<RoleServer>;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("visto", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(&self.0).await))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let takes_tasks = context.client_capabilities().is_some_and(|declared| declared.supports_tasks());
        // A change that has begun runs to its end. Only the waiting stops when the client hangs up.
        let reply = context.ct.run_until_cancelled(self.0.call(&call.name, takes_tasks)).await;
        match reply.ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))? {
            Reply::Result(result) => Ok(self.0.answer_with(result).into()),
            Reply::Task(snapshot) => Ok(CreateTaskResult::new(tasks::create(&self.0, &snapshot)).into()),
            Reply::NoSuchTool => Err(ErrorData::invalid_params(
                format!(
                    "There is no tool {}. tools/list gives those that there are.",
                    visto_core::json::excerpt(&call.name)
                ),
                None,
            )),
        }
    }

    async fn get_task(&self, task: GetTaskParams, _: Context) -> Result<GetTaskResult, ErrorData> {
        tasks::get(&self.0, &task.task_id).await.map(GetTaskResult::new).map_err(tasks::error)
    }

    /// A task never asks its client for input, so there is none to take.
    async fn update_task(&self, task: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        tasks::find(&self.0, &task.task_id).await.map(drop).map_err(tasks::error)
    }

    async fn cancel_task(&self, task: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        tasks::cancel(&self.0, &task.task_id).await.map_err(tasks::error)
    }
}
