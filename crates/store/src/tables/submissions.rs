//! The forms that have been submitted, and their encrypted answers.

use visto_core::Period;

use crate::{Conflict, Result, Store, driver::Statement};

impl Store {
    /// Conflicts if another copy came first.
    pub async fn add_submission(&self, id: &str) -> Result<()> {
        let sql = "INSERT INTO visto.submissions (id, at) VALUES (?1, visto.now_ms()) ON CONFLICT DO NOTHING";
        self.write(vec![Statement::new(sql).bind(id).or(Conflict::Row)]).await
    }

    pub async fn answer_submission(&self, id: &str, answer: Vec<u8>) -> Result<()> {
        self.write(vec![Statement::new("UPDATE visto.submissions SET answer = ?2 WHERE id = ?1").bind(id).bind(answer)])
            .await
    }

    pub async fn remove_submission(&self, id: &str) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.submissions WHERE id = ?1").bind(id)]).await
    }

    /// Its age, and its answer if it has been given one.
    pub async fn submission(&self, id: &str) -> Result<Option<(Period, Option<Vec<u8>>)>> {
        let sql = "SELECT visto.now_ms() - at, answer FROM visto.submissions WHERE id = ?1";
        let Some(mut row) = self.first(Statement::new(sql).bind(id)).await? else { return Ok(None) };
        Ok(Some((Period(row.next()?), row.next()?)))
    }

    /// Empties the answers older than `answers_last`, and drops the rows older than `rows_last`.
    pub async fn tidy_submissions(&self, answers_last: Period, rows_last: Period) -> Result<()> {
        let old = Statement::new("DELETE FROM visto.submissions WHERE at <= (SELECT visto.now_ms()) - ?1");
        self.write(vec![old.bind(rows_last.0).heavy()]).await?;
        let sql =
            "UPDATE visto.submissions SET answer = ?2 WHERE at <= (SELECT visto.now_ms()) - ?1 AND length(answer) > 0";
        self.write(vec![Statement::new(sql).bind(answers_last.0).bind(Vec::new()).heavy()]).await
    }
}
