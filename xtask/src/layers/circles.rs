//! Finds circles among sibling modules, each of which stands for its descendants too.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::Path,
};

use super::{modules::Crate, paths::Segments};

/// From a module to the siblings that it uses, each with one place where it does.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

/// Describes the shortest circle through each module that is in one.
pub fn find(source: &Crate, workspace: &Path) -> Vec<String> {
    let graph = graph(source, workspace);
    let mut circles: Vec<_> = graph.keys().filter_map(|start| shortest_circle(&graph, start)).collect();
    circles.sort_by_key(Vec::len);
    let mut seen = BTreeSet::new();
    circles.retain(|circle| seen.insert(circle.iter().copied().collect::<BTreeSet<_>>()));
    circles.iter().map(|circle| describe(&graph, circle)).collect()
}

fn graph(source: &Crate, workspace: &Path) -> Graph {
    let mut graph = Graph::new();
    for (from, module) in &source.0 {
        let file = module.file.strip_prefix(workspace).unwrap_or(&module.file).display();
        // The import itself is a better example than a use of what it imports.
        let mut mentions: Vec<_> = module.mentions.iter().collect();
        mentions.sort_by_key(|path| !path.first().is_some_and(|word| word == "crate" || word == "super"));
        for (path, to) in mentions.into_iter().filter_map(|path| Some((path, source.target(from, path)?))) {
            if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                let uses = graph.entry(from[..=fork].to_vec()).or_default();
                uses.entry(to[..=fork].to_vec()).or_insert_with(|| format!("{file} uses {}", path.join("::")));
            }
        }
    }
    graph
}

/// It begins and ends with `start`.
fn shortest_circle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in graph.get(*way.last()?).into_iter().flat_map(BTreeMap::keys).filter(|next| seen.insert(*next)) {
            let longer = [way.as_slice(), &[next]].concat();
            if next == start {
                return Some(longer);
            }
            ways.push_back(longer);
        }
    }
    None
}

fn describe(graph: &Graph, circle: &[&Segments]) -> String {
    let names: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
    let places: String = circle.windows(2).map(|edge| format!("\n  {}", graph[edge[0]][edge[1]])).collect();
    format!("a circle of modules: {}{places}", names.join(" -> "))
}
