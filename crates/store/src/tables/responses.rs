//! Answers that are kept whole. They lie apart, so that loading a request never reads them.

use visto_core::{request::Request, secret::sha256};

use crate::{Error, Result, Store, capacity, driver::Statement};

/// Room for the longest, which is 4 MiB in base64, and for the copies that are made of it.
const ROOM: usize = 16 << 20;

pub(super) fn put_whole(request: &Request) -> Option<Statement> {
    let whole = request.delivery.answer.whole.as_ref()?;
    let sql = "INSERT INTO visto.responses (request, content) VALUES (?1, ?2) ON CONFLICT (request) DO UPDATE SET content = ?2";
    Some(Statement::new(sql).bind(&request.id).bind(whole.as_bytes().to_vec()))
}

impl Store {
    /// All that is kept of the last attempt's answer.
    pub async fn response(&self, request: &Request) -> Result<Option<String>> {
        let answer = &request.delivery.answer;
        let Some(hash) = &answer.whole_hash else { return Ok(answer.response.clone()) };
        let _room = capacity::take(ROOM).await?;
        let query = Statement::new("SELECT content FROM visto.responses WHERE request = ?1").bind(&request.id);
        let content = self.first(query.heavy()).await?.and_then(|mut row| row.next::<Vec<u8>>().ok());
        let text = content.filter(|content| sha256(content) == *hash).and_then(|bytes| String::from_utf8(bytes).ok());
        text.map(Some)
            .ok_or_else(|| Error::Corrupt(format!("the stored answer to {} does not match its hash", request.id)))
    }
}
