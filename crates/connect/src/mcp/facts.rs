//! A tool as a source of facts.

use visto_core::{Json, fact::Finding};

use super::Upstream;

impl Upstream {
    pub(super) async fn look_up(&self, tool: &str, arguments: &str) -> Finding {
        let Ok(arguments) = Json::parse(arguments.as_bytes()) else {
            return Finding::Declined("The tool's arguments are nested too deeply.".into());
        };
        if self.tool(tool).is_none()
            && let Err(report) = self.list().await
        {
            return Finding::Down(self.problem(report));
        }
        let Some(tool) = self.tool(tool) else { return Finding::Down(format!("It lists no tool `{tool}`.")) };
        match self.pass(&tool, &arguments).await {
            // The protocol does not tell a record that is absent from any other trouble.
            Ok(result) if result.get("isError") == Some(&Json::Bool(true)) => {
                Finding::Declined(format!("Its tool `{}` reported an error.", tool.name))
            }
            Ok(result) => Finding::Record(record_in(&result)),
            Err(why) => Finding::Down(why),
        }
    }
}

/// The structured content, or else the first text, as JSON if it is that.
fn record_in(result: &Json) -> Json {
    let from_text = || {
        let text = result.get("content")?.items().iter().find_map(|block| block.get("text")?.as_str())?;
        Some(Json::parse(text.as_bytes()).unwrap_or_else(|_| text.into()))
    };
    result.get("structuredContent").filter(|content| !content.is_null()).cloned().or_else(from_text).unwrap_or_default()
}
