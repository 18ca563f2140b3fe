//! What each job of a run needs of its worker. Jobs with the same need wait in one line.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::read;
use super::{Claim, Plan, Run, RunSpec, Site};
use crate::ids::{NodeId, RunId};
use crate::job::Resolver;
use crate::keys;
use crate::properties::Properties;

pub type Labels = BTreeSet<String>;

pub(super) const KEYS: [&str; 4] = [keys::PLACEMENT, keys::LABELS, keys::POOL, keys::POOL_WEIGHT];
const MOST_NEEDS: usize = 64;
const MOST_CLAIMS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NeedId(u8);

impl NeedId {
    /// The need of the jobs that share the run's own directory, and so one worker. Any other is that of spread jobs.
    pub const HOME: Self = Self(0);

    pub(super) fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    /// For each need. The first holds the labels of all the jobs that share the run's directory.
    labels: Vec<Arc<Labels>>,
    /// For each node, up to the last whose need is not the first.
    of_nodes: Vec<NeedId>,
    claims: Vec<Claim>,
    /// For each node, up to the last that has one: its position in `claims`.
    claim_of_nodes: Vec<Option<u16>>,
}

impl Default for Needs {
    fn default() -> Self {
        Self { labels: vec![Arc::default()], of_nodes: Vec::new(), claims: Vec::new(), claim_of_nodes: Vec::new() }
    }
}

impl Needs {
    pub fn all(&self) -> impl Iterator<Item = NeedId> + use<> {
        (0..self.labels.len() as u8).map(NeedId)
    }

    pub fn of(&self, node: NodeId) -> NeedId {
        self.of_nodes.get(node.index()).copied().unwrap_or(NeedId::HOME)
    }

    pub fn labels(&self, need: NeedId) -> &Arc<Labels> {
        &self.labels[need.index()]
    }

    pub fn claim(&self, node: NodeId) -> Option<&Claim> {
        self.claims.get(usize::from((*self.claim_of_nodes.get(node.index())?)?))
    }

    /// Those that any job claims. One may come several times.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.claims.iter().map(|claim| &*claim.pool)
    }

    fn add_claim(&mut self, node: NodeId, claim: Claim) -> Result<(), String> {
        let at = self.claims.iter().position(|known| *known == claim).unwrap_or(self.claims.len());
        if at == MOST_CLAIMS {
            return Err(format!("the flow's jobs have more than {MOST_CLAIMS} different pairs of pool and weight"));
        }
        self.claims.extend((at == self.claims.len()).then_some(claim));
        self.claim_of_nodes.resize(node.index(), None);
        self.claim_of_nodes.push(Some(at as u16));
        Ok(())
    }

    fn add_spread(&mut self, node: NodeId, labels: Labels) -> Result<(), String> {
        let need = (1..self.labels.len()).find(|&need| *self.labels[need] == labels).unwrap_or(self.labels.len());
        if need > MOST_NEEDS {
            return Err(format!("the flow's spread jobs ask for more than {MOST_NEEDS} different sets of labels"));
        }
        self.labels.extend((need == self.labels.len()).then(|| labels.into()));
        self.of_nodes.resize(node.index(), NeedId::HOME);
        self.of_nodes.push(NeedId(need as u8));
        Ok(())
    }
}

pub(super) fn is_steered_by(properties: &Properties) -> bool {
    KEYS.iter().any(|key| properties.get(key).is_some())
}

impl RunSpec {
    /// Needs are settled before any job has run, so outputs have no say in them.
    pub(super) fn with_needs(mut self, plan: &Arc<Plan>, site: &Arc<Site>) -> Result<Self, String> {
        self.needs = Needs::default();
        let for_jobs = self.options.job_params.values().flat_map(|values| values.keys());
        let is_steered = plan.steers_placement
            || is_steered_by(&site.properties)
            || is_steered_by(&self.options.parameters().collect())
            || for_jobs.map(String::as_str).any(|key| KEYS.contains(&key));
        if !is_steered {
            return Ok(self);
        }
        let (disabled, time) = (self.options.disabled_nodes(plan), self.logical_time());
        let is_enabled =
            |&node: &NodeId| std::iter::once(node).chain(plan.containers(node)).all(|step| !disabled[step.index()]);
        let run = Run::new(RunId(0), plan.clone(), self.clone(), site.clone());
        for node in plan.jobs().filter(is_enabled) {
            let properties = run.known_properties(node);
            let resolver = &mut Resolver::new(&properties, &time, &site.limits);
            let in_job = |cause| format!("job `{}`: {cause}", plan.id(node));
            if let Some(pool) = read(resolver, keys::POOL, keys::pool).map_err(in_job)? {
                let weight = read(resolver, keys::POOL_WEIGHT, keys::weight).map_err(in_job)?.unwrap_or(1);
                self.needs.add_claim(node, Claim { pool: pool.into(), weight })?;
            }
            let labels = read(resolver, keys::LABELS, keys::labels).map_err(in_job)?.unwrap_or_default();
            let is_spread = read(resolver, keys::PLACEMENT, keys::is_spread).map_err(in_job)? == Some(true);
            if is_spread && self.settings.pinned_to.is_none() {
                self.needs.add_spread(node, labels)?;
            } else {
                Arc::make_mut(&mut self.needs.labels[0]).extend(labels);
            }
        }
        Ok(self)
    }
}
