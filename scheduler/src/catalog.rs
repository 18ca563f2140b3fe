//! The project versions in recent use, with the plans of their flows. A version never changes, so none goes stale.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use sqlx::PgPool;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use weir_shared::message::Blob;
use weir_shared::project::Project;
use weir_shared::run::{Plan, VersionFacts};
use weir_shared::secret;

use crate::store;

const VERSIONS_KEPT: NonZeroUsize = NonZeroUsize::new(128).unwrap();

pub struct Version {
    pub facts: VersionFacts,
    pub archive: Blob,
    pub project: Arc<Project>,
    /// The names of the secrets that its files refer to.
    pub secrets: BTreeSet<String>,
    plans: tokio::sync::Mutex<HashMap<String, Arc<Plan>>>,
}

impl Version {
    fn new(facts: VersionFacts, archive: Blob, project: Project) -> Arc<Self> {
        let secrets =
            secret::mentions_in_project(&project).filter_map(|mention| mention.name.map(Into::into)).collect();
        Arc::new(Self { facts, archive, project: project.into(), secrets, plans: Default::default() })
    }

    pub async fn plan(&self, flow: &str) -> Option<Arc<Plan>> {
        let mut plans = self.plans.lock().await;
        if let Some(plan) = plans.get(flow) {
            return Some(plan.clone());
        }
        let (project, name) = (self.project.clone(), flow.to_owned());
        let plan = Arc::new(spawn_blocking(move || Plan::new(project, &name)).await.ok()??);
        plans.insert(flow.into(), plan.clone());
        Some(plan)
    }
}

type Slot = Arc<OnceCell<Arc<Version>>>;

pub struct Catalog(Mutex<LruCache<(i32, i32), Slot>>);

impl Default for Catalog {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(VERSIONS_KEPT)))
    }
}

impl Catalog {
    fn slot(&self, project_id: i32, version: i32) -> Slot {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert((project_id, version), Slot::default)
            .clone()
    }

    pub fn add(&self, facts: VersionFacts, archive: Blob, project: Project) {
        let _ = self.slot(facts.project_id, facts.version).set(Version::new(facts, archive, project));
    }

    pub async fn version(&self, db: &PgPool, project_id: i32, version: i32) -> sqlx::Result<Arc<Version>> {
        let load = || async {
            let (facts, archive, definition) = store::versions::load(db, project_id, version).await?;
            let project =
                spawn_blocking(move || definition.decode()).await.map_err(|_| sqlx::Error::WorkerCrashed)??;
            Ok(Version::new(facts, archive, project))
        };
        self.slot(project_id, version).get_or_try_init(load).await.cloned()
    }

    /// For a stored run, whose flow is known to exist.
    pub async fn plan(
        &self,
        db: &PgPool,
        project_id: i32,
        version: i32,
        flow: &str,
    ) -> sqlx::Result<(Arc<Version>, Arc<Plan>)> {
        let version = self.version(db, project_id, version).await?;
        let plan = version.plan(flow).await.ok_or_else(|| sqlx::Error::Decode(format!("no flow `{flow}`").into()))?;
        Ok((version, plan))
    }
}
