//! The log store. It has a pool of its own, so that a flood of logs never delays a change of state.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use deadpool_postgres::{Manager, ManagerConfig, Pool, RecyclingMethod, Runtime};
use tokio_postgres::NoTls;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;
use weir_shared::ids::AttemptId;
use weir_shared::message::{LogChunk, PIECE_BYTES};

const TIMEOUT: Option<Duration> = Some(Duration::from_secs(10));

#[derive(Clone)]
pub struct LogStore(Pool);

impl LogStore {
    pub async fn open(url: &str) -> Result<Self> {
        let mut config: tokio_postgres::Config = url.parse().context("the log store cannot use the database's URL")?;
        config.application_name("weir-logs");
        // Each connection is tried before use, because one that was cut silently would otherwise hang its user.
        let checked = ManagerConfig { recycling_method: RecyclingMethod::Verified };
        let pool = Pool::builder(Manager::from_config(config, NoTls, checked)).max_size(4).runtime(Runtime::Tokio1);
        let pool = pool.wait_timeout(TIMEOUT).create_timeout(TIMEOUT).recycle_timeout(TIMEOUT).build()?;
        drop(pool.get().await.context("the log store cannot connect to Postgres")?);
        Ok(Self(pool))
    }

    pub async fn add(&self, chunks: impl Iterator<Item = &LogChunk>) -> Result<()> {
        let client = self.0.get().await?;
        let copy =
            client.prepare_cached("COPY log_chunks (run_id, node, attempt, start, data) FROM STDIN BINARY").await?;
        let columns = [Type::INT8, Type::INT4, Type::INT4, Type::INT8, Type::BYTEA];
        let mut writer = pin!(BinaryCopyInWriter::new(client.copy_in(&copy).await?, &columns));
        for LogChunk { attempt: AttemptId { run, node, attempt }, offset, data } in chunks {
            writer
                .as_mut()
                .write(&[&run.0, &(node.0 as i32), &(*attempt as i32), &(*offset as i64), &&data[..]])
                .await?;
        }
        writer.finish().await?;
        Ok(())
    }

    /// How far the stored chunks go.
    pub async fn length(&self, id: AttemptId) -> Result<u64> {
        let select = "SELECT start + octet_length(data) FROM log_chunks
                      WHERE run_id = $1 AND node = $2 AND attempt = $3 ORDER BY start DESC LIMIT 1";
        let row =
            self.0.get().await?.query_opt(select, &[&id.run.0, &(id.node.0 as i32), &(id.attempt as i32)]).await?;
        Ok(row.map(|row| row.try_get::<_, i64>(0)).transpose()?.unwrap_or(0) as u64)
    }

    /// The stored bytes from `offset` on, as far as they go without a gap, and at most `most` of them.
    pub async fn read(&self, id: AttemptId, offset: u64, most: usize) -> Result<Vec<u8>> {
        let client = self.0.get().await?;
        let select = client
            .prepare_cached(
                "SELECT start, data FROM log_chunks
                 WHERE run_id = $1 AND node = $2 AND attempt = $3 AND start > $4::bigint - $5::bigint AND start < $6
                   AND start + octet_length(data) > $4
                 ORDER BY start",
            )
            .await?;
        let from = i64::try_from(offset).unwrap_or(i64::MAX);
        let (node, attempt, longest, to) =
            (id.node.0 as i32, id.attempt as i32, PIECE_BYTES as i64, from.saturating_add(most as i64));
        let mut bytes = Vec::new();
        for row in client.query(&select, &[&id.run.0, &node, &attempt, &from, &longest, &to]).await? {
            let (start, data): (i64, &[u8]) = (row.try_get(0)?, row.try_get(1)?);
            let Ok(already_read) = usize::try_from(from + bytes.len() as i64 - start) else { break };
            bytes.extend(data.get(already_read..).unwrap_or_default());
        }
        bytes.truncate(most);
        Ok(bytes)
    }
}
