//! Uploads, and downloads through a request that the caller may see.

use visto_core::{
    Code, Refusal,
    authority::{Agent, Caller},
    id::RequestId,
    revision::FileInfo,
};
use visto_store::{Store, capacity};

use crate::gate::Gate;

pub const MAX_FILE_BYTES: usize = 20 << 20;

/// Reads a file that its caller holds until the call or job ends. The database's driver makes copies on the way.
pub(crate) async fn read(store: &Store, info: &FileInfo) -> Result<Vec<u8>, Refusal> {
    capacity::keep(info.size as usize * 2).await?;
    Ok(store.file_content(info).await?)
}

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
        let request = request.outlined();
        for number in (1..=request.sealed().revision).rev() {
            let revision = self.store.revision(&request, number).await?;
            if let Some(info) = revision
                .and_then(|revision| revision.sealed().files.iter().find(|info| info.id.as_str() == file).cloned())
            {
                let content = read(&self.store, &info).await?;
                return Ok((info, content));
            }
        }
        Err(Refusal::new(Code::NotFound, "This request has no such file."))
    }
}
