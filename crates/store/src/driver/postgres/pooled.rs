//! Queries through a transaction pooler. Some poolers hand their server connection on as soon as it says that it is
//! ready, and lose whatever was sent meanwhile. So nothing is sent before the server has said that.

use std::pin::pin;

use deadpool_postgres::Object;
use futures_util::StreamExt;
use tokio_postgres::{
    SimpleQueryMessage,
    types::{ToSql, Type},
};

use super::{Answer, BEGIN_WALK, bytes_of, conclude, time_limit};
use crate::{
    Result,
    driver::{Row, Statement},
};

/// A walk's transaction spans three round trips, and must not outlast a node that freezes between them.
const END_IF_IDLE: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// After this error, it is not known whether the server is ready.
type Broken = tokio_postgres::Error;

/// It must be run to its end.
pub(super) async fn run(client: Object, sql: &str, statements: &[Statement]) -> Result<Vec<Row>> {
    match tokio::time::timeout(time_limit(statements), exchange(&client, sql, statements)).await {
        Ok(Ok(answer)) => conclude(client, bytes_of(statements), Ok(answer)),
        Ok(Err(error)) => {
            drop(Object::take(client));
            Err(error.into())
        }
        Err(elapsed) => conclude(client, 0, Err(elapsed)),
    }
}

async fn exchange(client: &Object, sql: &str, statements: &[Statement]) -> std::result::Result<Answer, Broken> {
    let is_walk = statements.iter().any(|statement| statement.is_walk);
    if is_walk {
        client.batch_execute(&format!("{BEGIN_WALK}; {END_IF_IDLE}")).await?;
    }
    let values = statements.iter().flat_map(|statement| &statement.values);
    let values: Vec<_> = values.map(|value| (value, value.postgres_type())).collect();
    let answer = query(client, sql, values).await?;
    if is_walk {
        client.batch_execute("COMMIT").await?;
    }
    Ok(answer)
}

pub(super) async fn query(
    client: &Object,
    sql: &str,
    values: Vec<(impl ToSql, Type)>,
) -> std::result::Result<Answer, Broken> {
    let (mut stream, mut rows, mut refusal) = (pin!(client.query_typed_raw(sql, values).await?), Vec::new(), None);
    // A refusal, such as a guard's, comes ahead of the word that the server is ready. The stream ends with that word.
    while let Some(row) = stream.next().await {
        match row {
            Ok(row) => rows.push(row),
            Err(error) if error.as_db_error().is_some() => refusal = Some(error),
            Err(error) => return Err(refusal.unwrap_or(error)),
        }
    }
    Ok(refusal.map_or(Ok(rows), Err))
}

/// The types that the server gives to the statement's parameters. One message is one transaction, so the prepared
/// statement is gone before the pooler hands the connection on.
pub(super) async fn parameter_types(client: &Object, sql: &str) -> std::result::Result<Vec<Type>, Broken> {
    let name = format!("visto_{:016x}", rand::random::<u64>());
    let ask = format!(
        "PREPARE {name} AS {sql}; SELECT unnest(parameter_types) FROM pg_prepared_statements WHERE name = '{name}';
         DEALLOCATE {name}"
    );
    let kind = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => Some(match row.try_get(0) {
            Ok(Some("bigint")) => Type::INT8,
            Ok(Some("bytea")) => Type::BYTEA,
            _ => Type::TEXT,
        }),
        _ => None,
    };
    Ok(client.simple_query(&ask).await?.iter().filter_map(kind).collect())
}
