//! One flow with every embedded flow expanded, shared by all runs of it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use crate::condition::Macro;
use crate::ids::NodeId;
use crate::project::{Flow, Node, Project};

/// Parents come before their children, and an embedded flow's nodes directly after it.
///
/// Stored runs name their jobs by position, so this order is part of the stored format.
#[derive(Debug)]
pub struct Plan {
    project: Arc<Project>,
    flow: usize,
    places: Vec<Place>,
    by_name: HashMap<(Option<NodeId>, Arc<str>), NodeId>,
    /// Whether any of its files sets a key that steers placement.
    pub(super) steers_placement: bool,
}

#[derive(Debug)]
struct Place {
    definition: usize,
    container: Option<NodeId>,
    parents: Vec<NodeId>,
    children: Vec<NodeId>,
    /// The first position past everything inside this node.
    after: u32,
}

impl Plan {
    /// `None` if the project has no flow of that name.
    pub fn new(project: Arc<Project>, flow: &str) -> Option<Self> {
        let flow = *project.runnable.get(flow)?;
        let mut plan = Self { project, flow, places: Vec::new(), by_name: HashMap::new(), steers_placement: false };
        plan.expand(flow, None, &mut HashMap::new());
        let scopes = plan.project.scopes.iter().map(|scope| &scope.properties);
        let mut layers =
            scopes.chain([&plan.flow().config]).chain(plan.nodes().map(|node| &plan.definition(node).properties));
        let steers_placement = layers.any(super::needs::is_steered_by);
        drop(layers);
        Some(Self { steers_placement, ..plan })
    }

    /// Recurses only as deep as flows nest, which the loader bounds.
    fn expand(&mut self, flow: usize, container: Option<NodeId>, orders: &mut HashMap<usize, Rc<[usize]>>) {
        let project = self.project.clone();
        let order = orders.entry(flow).or_insert_with(|| in_dependency_order(&project, &project.flows[flow])).clone();
        let mut placed: HashMap<usize, NodeId> = HashMap::with_capacity(order.len());
        for &definition in order.iter() {
            let node = &project.nodes[definition];
            let id = NodeId(self.places.len() as u32);
            let parents: Vec<NodeId> = node.depends_on.iter().map(|parent| placed[parent]).collect();
            for parent in &parents {
                self.places[parent.index()].children.push(id);
            }
            self.places.push(Place { definition, container, parents, children: Vec::new(), after: 0 });
            self.by_name.insert((container, node.name.clone()), id);
            placed.insert(definition, id);
            if let Some(inner) = node.embeds {
                self.expand(inner, Some(id), orders);
            }
            self.places[id.index()].after = self.places.len() as u32;
        }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn flow(&self) -> &Flow {
        &self.project.flows[self.flow]
    }

    /// How many jobs and embedded flows there are.
    pub fn size(&self) -> usize {
        self.places.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.places.len() as u32).map(NodeId)
    }

    pub fn jobs(&self) -> impl Iterator<Item = NodeId> {
        self.nodes().filter(|&node| !self.is_flow(node))
    }

    /// In `Project::nodes`.
    pub fn position(&self, node: NodeId) -> usize {
        self.places[node.index()].definition
    }

    pub fn definition(&self, node: NodeId) -> &Node {
        &self.project.nodes[self.position(node)]
    }

    pub fn is_flow(&self, node: NodeId) -> bool {
        self.definition(node).embeds.is_some()
    }

    pub fn status_macro(&self, node: NodeId) -> Macro {
        self.definition(node).condition.as_ref().map(|condition| condition.status_macro()).unwrap_or_default()
    }

    pub fn parents(&self, node: NodeId) -> &[NodeId] {
        &self.places[node.index()].parents
    }

    pub fn children(&self, node: NodeId) -> &[NodeId] {
        &self.places[node.index()].children
    }

    /// The embedded flow that directly holds `node`, or `None` at the top.
    pub fn container(&self, node: NodeId) -> Option<NodeId> {
        self.places[node.index()].container
    }

    /// The embedded flows around `node`, innermost first.
    pub fn containers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.container(node), |&flow| self.container(flow))
    }

    /// The nodes directly inside an embedded flow, or inside the top flow.
    pub fn members(&self, flow: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        let (first, end) = match flow {
            Some(flow) => (flow.0 + 1, self.places[flow.index()].after),
            None => (0, self.places.len() as u32),
        };
        let within = move |at: u32| (at < end).then_some(NodeId(at));
        std::iter::successors(within(first), move |node| within(self.places[node.index()].after))
    }

    pub fn ends(&self, flow: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        self.members(flow).filter(|&node| self.children(node).is_empty())
    }

    /// Everything inside an embedded flow, at any depth. Nothing for a job.
    pub fn inside(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        (node.0 + 1..self.places[node.index()].after).map(NodeId)
    }

    /// Every node that depends, however indirectly, on one of `nodes` or on a flow around one.
    pub fn followers(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let (mut leads, mut follows) = (vec![false; self.size()], vec![false; self.size()]);
        nodes.iter().flat_map(|&node| self.containers(node).chain([node])).for_each(|step| leads[step.index()] = true);
        for node in self.nodes() {
            follows[node.index()] = self.container(node).is_some_and(|flow| follows[flow.index()])
                || self.parents(node).iter().any(|parent| leads[parent.index()] || follows[parent.index()]);
        }
        self.nodes().filter(|node| follows[node.index()]).collect()
    }

    /// The nested id, `outer:inner`.
    pub fn id(&self, node: NodeId) -> String {
        let name = &self.definition(node).name;
        match self.container(node) {
            Some(flow) => format!("{}:{name}", self.id(flow)),
            None => name.to_string(),
        }
    }

    pub fn find(&self, id: &str) -> Option<NodeId> {
        id.split(':').try_fold(None, |flow, name| self.find_in(flow, name).map(Some))?
    }

    pub fn find_in(&self, flow: Option<NodeId>, name: &str) -> Option<NodeId> {
        self.by_name.get(&(flow, name.into())).copied()
    }

    /// Like [`Self::require`], where an embedded flow will not do.
    pub fn require_job(&self, id: &str) -> Result<NodeId, String> {
        match self.require(id)? {
            node if self.is_flow(node) => {
                Err(format!("`{id}` is an embedded flow; name a job in it, as in `{}`", self.id(NodeId(node.0 + 1))))
            }
            node => Ok(node),
        }
    }

    /// Like [`Self::find`], with a message for the person who mistyped the id.
    pub fn require(&self, id: &str) -> Result<NodeId, String> {
        self.find(id).ok_or_else(|| {
            let missing = format!("flow `{}` has no job `{id}`", self.flow().name);
            let name = id.rsplit(':').next().unwrap_or(id);
            let near = |other: &str| other.len().abs_diff(name.len()) <= 2 && strsim::osa_distance(name, other) <= 2;
            let candidates = self.nodes().filter(|&node| near(&self.definition(node).name));
            match candidates.min_by_key(|&node| strsim::osa_distance(name, &self.definition(node).name)) {
                Some(node) => format!("{missing}; the nearest is `{}`", self.id(node)),
                None => missing,
            }
        })
    }
}

/// A flow's nodes with parents first, and otherwise in the order in which they were written.
fn in_dependency_order(project: &Project, flow: &Flow) -> Rc<[usize]> {
    let mut waiting_on: HashMap<usize, usize> = HashMap::new();
    let mut children: HashMap<usize, Vec<usize>> = HashMap::new();
    let mut free = BinaryHeap::new();
    let mut to_visit = flow.ends.clone();
    while let Some(node) = to_visit.pop() {
        let parents = &project.nodes[node].depends_on;
        if waiting_on.contains_key(&node) {
            continue;
        }
        waiting_on.insert(node, parents.len());
        if parents.is_empty() {
            free.push(Reverse(node));
        }
        for &parent in parents {
            children.entry(parent).or_default().push(node);
            to_visit.push(parent);
        }
    }
    let mut order = Vec::with_capacity(waiting_on.len());
    while let Some(Reverse(node)) = free.pop() {
        order.push(node);
        for child in children.remove(&node).unwrap_or_default() {
            if *waiting_on.entry(child).and_modify(|count| *count -= 1).or_default() == 0 {
                free.push(Reverse(child));
            }
        }
    }
    order.into()
}
