//! Depth-first traversals of supertypes and subtypes, safe against cycles and any depth.

use dexsmith_base::LocalBudget;
use dexsmith_dex::Result;
use foldhash::HashSet;

use super::{ClassId, Hierarchy};
use crate::limits::{HIERARCHY_EDGE_COST, MAX_TRAVERSAL_EDGES};

/// Returns the classes that are adjacent to a class, in the direction of a traversal.
type AdjacencyFn<'h> = fn(&'h Hierarchy<'h>, ClassId) -> &'h [ClassId];

/// An iterator over the classes that are reachable from some roots, each once and in preorder. It yields a
/// root only if an edge leads to it.
///
/// One traversal takes linear time. A caller that runs one for each class or reference must use
/// [`collect_charged`](Self::collect_charged) or [`bounded`](Self::bounded).
#[derive(Debug)]
pub struct Traversal<'h> {
    hierarchy: &'h Hierarchy<'h>,
    adjacency: AdjacencyFn<'h>,
    /// The unvisited remainder of each adjacency list on the current path. None is empty.
    stack: Vec<&'h [ClassId]>,
    visited: HashSet<ClassId>,
    edge_count: usize,
    max_edges: usize,
}

impl Hierarchy<'_> {
    /// Traverses every class and interface that one of `roots` extends or implements.
    pub fn supertypes(&self, roots: impl IntoIterator<Item = ClassId>) -> Traversal<'_> {
        Traversal::new(self, Hierarchy::direct_supertypes, roots)
    }

    /// Traverses every class and interface that extends or implements one of `roots`.
    pub fn subtypes(&self, roots: impl IntoIterator<Item = ClassId>) -> Traversal<'_> {
        Traversal::new(self, Hierarchy::direct_subtypes, roots)
    }

    /// Traverses the interfaces that `roots` declare, and the interfaces that those extend. It does not
    /// follow superclasses.
    pub fn superinterfaces(&self, roots: impl IntoIterator<Item = ClassId>) -> Traversal<'_> {
        Traversal::new(self, Hierarchy::interfaces, roots)
    }
}

impl<'h> Traversal<'h> {
    fn new(
        hierarchy: &'h Hierarchy<'h>,
        adjacency: AdjacencyFn<'h>,
        roots: impl IntoIterator<Item = ClassId>,
    ) -> Self {
        let mut traversal = Self {
            hierarchy,
            adjacency,
            stack: Vec::new(),
            visited: HashSet::default(),
            edge_count: 0,
            max_edges: usize::MAX,
        };
        roots.into_iter().for_each(|root| traversal.push_root(root));
        traversal.stack.reverse();
        traversal
    }

    /// Stops the traversal after 512 edges. [`is_truncated`](Self::is_truncated) reports whether it did.
    pub fn bounded(self) -> Self {
        self.with_max_edges(MAX_TRAVERSAL_EDGES)
    }

    /// Returns true if the traversal reached its bound with edges left to follow.
    pub fn is_truncated(&self) -> bool {
        self.edge_count == self.max_edges && !self.stack.is_empty()
    }

    /// Collects the remaining classes, and charges `budget` for each edge.
    pub fn collect_charged(mut self, budget: &mut LocalBudget<'_>) -> Result<Vec<ClassId>> {
        let classes = self.by_ref().collect();
        budget.charge(HIERARCHY_EDGE_COST * self.edge_count)?;
        Ok(classes)
    }

    pub(super) fn with_max_edges(self, max_edges: usize) -> Self {
        Self { max_edges, ..self }
    }

    pub(super) fn edge_count(&self) -> usize {
        self.edge_count
    }

    /// Continues the traversal from `root`. Classes that it has already visited are skipped.
    pub(super) fn push_root(&mut self, root: ClassId) {
        self.push_list((self.adjacency)(self.hierarchy, root));
    }

    fn push_list(&mut self, classes: &'h [ClassId]) {
        if !classes.is_empty() {
            self.stack.push(classes);
        }
    }
}

impl Iterator for Traversal<'_> {
    type Item = ClassId;

    fn next(&mut self) -> Option<ClassId> {
        while self.edge_count < self.max_edges {
            let (&class, siblings) = self.stack.pop()?.split_first()?;
            self.push_list(siblings);
            self.edge_count += 1;
            if self.visited.insert(class) {
                self.push_root(class);
                return Some(class);
            }
        }
        None
    }
}
