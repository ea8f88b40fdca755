//! Uploaded files. They never change, and each belongs to one agent.

use visto_core::{
    id::{AgentId, FileId},
    revision::FileInfo,
    secret::sha256,
};

use crate::{
    Error, Result, Store,
    driver::{Row, Statement},
};

impl Store {
    /// Adding a file again only restarts the time for which it is kept unused.
    pub async fn add_file(&self, agent: &AgentId, info: &FileInfo, content: Vec<u8>) -> Result<()> {
        let sql = "INSERT INTO visto.files AS f (id, agent, unused_since, record, content) VALUES (?1, ?2, visto.now_ms(), ?3, ?4)
            ON CONFLICT (id) DO UPDATE SET unused_since = visto.now_ms() WHERE f.unused_since IS NOT NULL";
        let insert =
            Statement::new(sql).bind(info.id.as_str()).bind(agent.as_str()).bind(self.secret.to_record("file", info));
        self.write(vec![insert.bind(content).heavy()]).await
    }

    /// Those of `ids` that this agent uploaded.
    pub async fn files(&self, agent: &AgentId, ids: &[FileId]) -> Result<Vec<FileInfo>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut query = Statement::new("SELECT id, agent, record FROM visto.files WHERE agent = ?1 AND id IN ")
            .bind(agent.as_str());
        query.push_list(ids.iter().map(FileId::as_str));
        self.all(query, |mut row| self.file_from(&mut row)).await
    }

    /// Takes a file's id, agent and record from the row, and holds the record to the two.
    pub(super) fn file_from(&self, row: &mut Row) -> Result<FileInfo> {
        let (id, agent, record): (String, String, Vec<u8>) = (row.next()?, row.next()?, row.next()?);
        let belongs = |info: &FileInfo| info.id.as_str() == id && info.was_uploaded_by(&agent, &self.secret);
        let info = self.secret.read_record("file", &record).filter(belongs);
        info.ok_or_else(|| Error::Corrupt(format!("the stored file {id} was altered, or copied from another row")))
    }

    /// The file's bytes, if they still have the hash that was sealed. The caller has taken room for them.
    pub async fn file_content(&self, info: &FileInfo) -> Result<Vec<u8>> {
        let query = Statement::new("SELECT content FROM visto.files WHERE id = ?1").bind(info.id.as_str());
        let row = self.first(query.bulky()).await?;
        let content =
            row.and_then(|mut row| row.next::<Vec<u8>>().ok()).filter(|content| sha256(content) == info.sha256);
        content.ok_or_else(|| Error::Corrupt(format!("the stored file {} does not match its hash", info.id)))
    }
}
