//! What PostgreSQL says of itself: which database this is, and which of its commits may still be under way.

use visto_core::Timestamp;

use crate::{
    Error, Result,
    driver::{Driver, FromValue, Statement},
};

/// Restoring files takes a restart, and restoring a dump makes the tables anew. `VACUUM FULL` keeps their ids.
pub(super) const ERA: &str =
    "SELECT concat_ws(' ', floor(date_part('epoch', pg_postmaster_start_time()) * 1000)::BIGINT,
    (SELECT oid FROM pg_database WHERE datname = current_database()), to_regclass('visto.history')::OID) AS era";

async fn ask<T: FromValue>(driver: &dyn Driver, sql: &'static str) -> Result<T> {
    let row = driver.read(Statement::new(sql)).await?.pop();
    row.ok_or_else(|| Error::Corrupt("a query gave no row".into()))?.next()
}

/// Empty where a host withholds it.
async fn system_identifier(driver: &dyn Driver) -> Result<String> {
    if ask::<i64>(driver, "SELECT has_function_privilege('pg_control_system()', 'EXECUTE')::INT").await? == 0 {
        return Ok(String::new());
    }
    ask(driver, "SELECT system_identifier::TEXT FROM pg_control_system()").await
}

pub(super) async fn name(driver: &dyn Driver) -> Result<String> {
    let database: String = ask(driver, "SELECT current_database()::TEXT").await?;
    Ok(format!("{} {database}", system_identifier(driver).await?))
}

pub(super) async fn place(driver: &dyn Driver) -> Result<String> {
    // A restore gives each table its key once its rows are in.
    let keyless =
        "SELECT count(*) FROM unnest(ARRAY['settings', 'agents', 'people', 'journal', 'requests', 'revisions',
            'events', 'jobs', 'history', 'history_index']) name
        WHERE NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = to_regclass('visto.' || name) AND indisprimary)";
    if ask::<i64>(driver, keyless).await? > 0 {
        return Err(Error::Unavailable("a restore of it has not finished".into()));
    }
    let may_ask = "SELECT (has_function_privilege('pg_walfile_name(pg_lsn)', 'EXECUTE')
        AND has_function_privilege('pg_current_wal_lsn()', 'EXECUTE'))::INT";
    let timeline: String = match ask::<i64>(driver, may_ask).await? {
        0 => String::new(),
        _ => ask(driver, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)").await?,
    };
    let ids =
        "SELECT oid || '/' || to_regclass('visto.history')::OID FROM pg_database WHERE datname = current_database()";
    Ok(format!("postgres {}/{} {timeline}", system_identifier(driver).await?, ask::<String>(driver, ids).await?))
}

/// The start of the oldest write that is under way. Only those of Visto count, so that a long dump delays nothing.
pub(super) async fn settled(driver: &dyn Driver) -> Result<Timestamp> {
    let sql = "SELECT floor(date_part('epoch', least(now(), min(xact_start))) * 1000)::BIGINT FROM pg_stat_activity
        WHERE datname = current_database() AND query LIKE 'WITH step0 %'";
    ask(driver, sql).await
}
