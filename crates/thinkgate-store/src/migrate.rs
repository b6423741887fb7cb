//! Schema versions. Pending ones are applied in one transaction, under a lock that replicas share.

use sqlx::AssertSqlSafe;

use crate::StoreError;
use crate::database::{Database, Dialect};

/// Released migrations never change; add a new one at the end.
fn migrations(dialect: Dialect) -> [String; 3] {
    let (key, clustered, append_only) = match dialect {
        Dialect::Sqlite => {
            ("TEXT", "WITHOUT ROWID", include_str!("../migrations/0002_append_only.sqlite.sql"))
        }
        Dialect::Postgres => {
            ("TEXT COLLATE \"C\"", "", include_str!("../migrations/0002_append_only.postgres.sql"))
        }
    };
    [
        include_str!("../migrations/0001_initial.sql"),
        append_only,
        include_str!("../migrations/0003_sightings.sql"),
    ]
    .map(|sql| sql.replace("{KEY}", key).replace("{CLUSTERED}", clustered))
}

pub(crate) async fn run(database: &Database) -> Result<(), StoreError> {
    let mut transaction = database.begin().await?;
    if database.dialect == Dialect::Postgres {
        let lock = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('thinkgate migrations'))";
        sqlx::query(lock).execute(&mut *transaction).await?;
    }
    sqlx::query("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)")
        .execute(&mut *transaction)
        .await?;
    let found: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM schema_versions")
        .fetch_one(&mut *transaction)
        .await?;
    let migrations = migrations(database.dialect);
    let known = migrations.len() as i64;
    if found > known {
        return Err(StoreError::NewerSchema { found, known });
    }
    for (version, sql) in (1_i64..).zip(migrations).filter(|(version, _)| *version > found) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await?;
        let note = sqlx::query("INSERT INTO schema_versions VALUES ($1)").bind(version);
        note.execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}
