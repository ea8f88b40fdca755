//! The seam through which a tool server's resources and prompts are read.

use async_trait::async_trait;
use visto_core::{Json, Refusal, action::Action, words};

words! {
    pub enum Offering {
        Resources = "resources",
        Prompts = "prompts",
    }
}

/// Those of one server's resources, or of its prompts, that the operator lets through.
#[async_trait]
pub trait Library: Send + Sync {
    /// Such as `files.resources`. An agent's limits and the record of calls know it by this.
    fn name(&self) -> &str;

    /// The name of its destination.
    fn server(&self) -> &str;

    fn kind(&self) -> Offering;

    /// Those of its server's tools, whose scope holds here too.
    fn settings(&self) -> Option<&Action>;

    /// Whether the operator lists this URI or prompt.
    fn has(&self, id: &str) -> bool;

    /// Each item with its URI or name. With `templates`, the templates of resources.
    async fn list(&self, templates: bool) -> Result<Vec<(String, Json)>, Refusal>;

    /// Only a prompt takes arguments.
    async fn read(&self, id: &str, arguments: &Json) -> Result<Json, Refusal>;
}
