//! The methods that `/mcp` answers, for one authenticated call.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, CreateTaskResult, GetPromptRequestParams,
        GetPromptResponse, GetPromptResult, GetTaskParams, GetTaskResult, Implementation, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig,
        SubscriptionFilter, UpdateTaskParams,
    },
    service::{RequestContext, SubscriptionContext},
};
use visto_gate::Offering::{Prompts, Resources};

use super::{calls::Reply, changes::Watch, tasks, tools, visit::Visit};

const INSTRUCTIONS: &str = "Some of these tools need a person's approval. Calling one only makes a request, and \
    nothing happens until it is approved. Tell the user that it is waiting, carry on with other work, and call \
    visto_status for the outcome. Never say that something was done before its state is `sent`.";

/// Only a call that listens for changes has a watch.
#[derive(Clone)]
pub struct Server(pub Arc<Visit>, pub Option<Watch>);

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().enable_tasks().build();
        capabilities.resources = self.0.has(Resources).then(Default::default);
        capabilities.prompts = self.0.has(Prompts).then(Default::default);
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("visto", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        let catalog = self.0.catalog().await.unwrap_or_else(|_| self.0.gate.catalog());
        catalog.refresh_tools().await;
        Ok(ListToolsResult::with_all_items(tools::list(&catalog, &self.0.agent)))
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // The library cuts this down to the capabilities.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let Some(mut watch) = self.1.clone() else { return Ok(()) };
        let wants_tools = context.accepted().tools_list_changed == Some(true);
        let tell = async {
            while watch.changed().await {
                if wants_tools && context.sink().notify_tool_list_changed().await.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = tell => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        self.0.list(Resources, "resources").await.map(|()| Default::default())
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.0.list(Resources, "resourceTemplates").await.map(|()| Default::default())
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.0.counted(self.0.read(Resources, &read.uri)).await.map(|()| ReadResourceResult::new(Vec::new()).into())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        self.0.list(Prompts, "prompts").await.map(|()| Default::default())
    }

    async fn get_prompt(&self, get: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        self.0.counted(self.0.read(Prompts, &get.name)).await.map(|()| GetPromptResult::new(Vec::new()).into())
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let takes_tasks = context.client_capabilities().is_some_and(|declared| declared.supports_tasks());
        // A change that has begun runs to its end. Only the waiting stops when the client hangs up.
        let reply = context.ct.run_until_cancelled(self.0.counted(self.0.call(&call.name, takes_tasks))).await;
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
        self.0.counted(tasks::get(&self.0, &task.task_id)).await.map(GetTaskResult::new).map_err(tasks::error)
    }

    /// A task never asks its client for input, so there is none to take.
    async fn update_task(&self, task: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.0.counted(tasks::find(&self.0, &task.task_id)).await.map(drop).map_err(tasks::error)
    }

    async fn cancel_task(&self, task: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.0.counted(tasks::cancel(&self.0, &task.task_id)).await.map_err(tasks::error)
    }
}
