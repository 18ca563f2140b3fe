//! Who has a flow at the moment, for deciding whether another run of it may be added.

use std::collections::HashMap;

use sqlx::{PgConnection, Result};
use weir_shared::ids::RunId;
use weir_shared::schedule::Occupancy;

/// By project and name.
pub type Flows = HashMap<(i32, String), Occupancy>;

/// Until the transaction ends, no other can lock these flows. Runs that are added under the lock are therefore stored
/// in the order of their ids, and each sees those before it.
pub async fn lock(db: &mut PgConnection, flows: impl IntoIterator<Item = (i32, String)>) -> Result<Flows> {
    let mut locked: Flows = flows.into_iter().map(|flow| (flow, Occupancy::default())).collect();
    let (projects, names): (Vec<i32>, Vec<&str>) =
        locked.keys().map(|(project, name)| (*project, name.as_str())).unzip();
    // In one order everywhere, so that two schedulers cannot each wait for the other.
    let locks = sqlx::query(
        "SELECT pg_advisory_xact_lock(project, hash)
         FROM (SELECT project, hashtext(name) AS hash FROM unnest($1, $2) AS flow (project, name) ORDER BY 1, 2) AS ordered",
    );
    locks.bind(&projects).bind(&names).execute(&mut *db).await?;
    let unfinished = sqlx::query_as(
        "SELECT project, name, busy.* FROM unnest($1, $2) AS wanted (project, name), LATERAL (
             SELECT min(id) FILTER (WHERE NOT is_backlog), coalesce(bool_or(is_exclusive AND NOT is_backlog), false),
                    coalesce(bool_or(is_backlog), false)
             FROM runs WHERE project_id = project AND flow = name AND ended_at IS NULL
         ) AS busy",
    );
    let rows: Vec<(i32, String, Option<i64>, bool, bool)> =
        unfinished.bind(&projects).bind(&names).fetch_all(db).await?;
    for (project, name, live, is_exclusive, has_backlog) in rows {
        locked.insert((project, name), Occupancy { live: live.map(RunId), is_exclusive, has_backlog });
    }
    Ok(locked)
}
