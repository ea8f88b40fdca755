//! Uploads, and downloads through a request that the caller may see.

use visto_core::{
    Code, Refusal,
    authority::{Agent, Caller},
    id::RequestId,
    revision::FileInfo,
};

use crate::gate::Gate;

pub const MAX_FILE_BYTES: usize = 20 << 20;

impl Gate {
    pub async fn upload(
        &self,
        agent: &Agent,
        name: &str,
        media_type: &str,
        content: Vec<u8>,
    ) -> Result<FileInfo, Refusal> {
        self.limits.check_agent(agent, None)?;
        let info = FileInfo::describe(&agent.id, name, media_type, &content, self.store.secret())?;
        self.store.add_file(&agent.id, &info, content).await?;
        Ok(info)
    }

    /// A file that the current revision or an earlier one names.
    pub async fn download(&self, caller: &Caller, id: &RequestId, file: &str) -> Result<(FileInfo, Vec<u8>), Refusal> {
        let request = self.get(caller, id).await?.request;
        for number in (1..=request.sealed().revision).rev() {
            let revision = self.store.revision(&request, number).await?;
            if let Some(info) = revision
                .and_then(|revision| revision.sealed().files.iter().find(|info| info.id.as_str() == file).cloned())
            {
                let content = self.store.file_content(&info).await?;
                return Ok((info, content));
            }
        }
        Err(Refusal::new(Code::NotFound, "This request has no such file."))
    }
}
