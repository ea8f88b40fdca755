//! One suite for both databases. The feature `postgres-tests` adds PostgreSQL.
#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is a test")]

mod commits;
mod crowds;
mod finding;
mod fixture;
mod growth;
mod history;
mod keys;
mod outbox;
mod people;
mod plans;

/// Runs each of these functions as a test on each database.
#[macro_export]
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                super::$test($crate::fixture::Fixture::sqlite().await).await;
            })+
        }

        #[cfg(feature = "postgres-tests")]
        mod postgres {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                super::$test($crate::fixture::Fixture::postgres().await).await;
            })+
        }
    };
}
