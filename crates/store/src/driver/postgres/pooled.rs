//! Queries through a transaction pooler. Some poolers hand their server connection on as soon as it says that it is
//! ready, and lose whatever was sent meanwhile. So nothing is sent before the server has said that.

use std::pin::pin;

use deadpool_postgres::Object;
use futures_util::StreamExt;

use super::{Answer, BEGIN_WALK, conclude, time_limit};
use crate::{
    Error, Result,
    driver::{Row, Statement},
};

/// A walk's transaction spans three round trips, and must not outlast a node that freezes between them.
const END_IF_IDLE: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// It runs to its end even if the caller leaves, or the connection would go back to the pool in mid-answer.
pub(super) async fn run(client: Object, sql: String, statements: Vec<Statement>) -> Result<Vec<Row>> {
    let task = tokio::spawn(async move {
        match tokio::time::timeout(time_limit(&statements), exchange(&client, &sql, &statements)).await {
            Ok(Ok(answer)) => conclude(client, Ok(answer)),
            Ok(Err(error)) => {
                drop(Object::take(client));
                Err(error.into())
            }
            Err(elapsed) => conclude(client, Err(elapsed)),
        }
    });
    task.await.map_err(|_| Error::Unavailable("the call was dropped".into()))?
}

/// After an outer error, it is not known whether the server is ready.
async fn exchange(
    client: &Object,
    sql: &str,
    statements: &[Statement],
) -> std::result::Result<Answer, tokio_postgres::Error> {
    let is_walk = statements.iter().any(|statement| statement.is_walk);
    if is_walk {
        client.batch_execute(&format!("{BEGIN_WALK}; {END_IF_IDLE}")).await?;
    }
    let values = statements.iter().flat_map(|statement| &statement.values);
    let values: Vec<_> = values.map(|value| (value, value.postgres_type())).collect();
    let (mut stream, mut rows, mut refusal) = (pin!(client.query_typed_raw(sql, values).await?), Vec::new(), None);
    // A refusal, such as a guard's, comes ahead of the word that the server is ready. The stream ends with that word.
    while let Some(row) = stream.next().await {
        match row {
            Ok(row) => rows.push(row),
            Err(error) if error.as_db_error().is_some() => refusal = Some(error),
            Err(error) => return Err(refusal.unwrap_or(error)),
        }
    }
    if is_walk {
        client.batch_execute("COMMIT").await?;
    }
    Ok(refusal.map_or(Ok(rows), Err))
}
