//! The version that the history has of each request, as a tree of keyed records over the digits of their ids.
//!
//! Each node names when its children were written, and the newest batch when the root was, so none can be removed or
//! put back unnoticed. Ids begin with their time, so the nodes in use are few, and stay in memory.

use std::{collections::BTreeMap, sync::Arc};

use super::{batch::Item, memory::Node};
use crate::{Error, Result, Store, driver::Statement};

const PURPOSE: &str = "history index";
/// The length of the prefix at each level. A leaf has the requests of 16 ms.
const LEVELS: [usize; 5] = [0, 5, 7, 9, 11];
const NODES_KEPT: usize = 1024;

/// The prefix of each node on the way to `key`, and the name under which that node lists what comes next.
fn way(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = LEVELS.into_iter().skip(1).chain([key.len()]);
    LEVELS.into_iter().zip(ends).filter_map(|(start, end)| key.get(..start).zip(key.get(start..end)))
}

impl Store {
    /// 0 if the index under `root` lacks the key.
    pub(super) async fn indexed_version(&self, root: Option<i64>, key: &str) -> Result<u32> {
        let mut found = root;
        for (prefix, child) in way(key) {
            let Some(written_at) = found else { break };
            found = self.node(prefix, written_at).await?.children.get(child).copied();
        }
        Ok(found.and_then(|version| version.try_into().ok()).unwrap_or(0))
    }

    /// The nodes that change when `items` join the index under `root`. The root is always among them.
    pub(super) async fn index(&self, root: Option<i64>, items: &[Item], now: i64) -> Result<Vec<Node>> {
        let mut changed = BTreeMap::from([("", self.node_to_change("", root, now).await?)]);
        for (key, version) in items.iter().filter_map(Item::indexed) {
            let mut written_at = root;
            for (prefix, child) in way(key) {
                if !changed.contains_key(prefix) {
                    changed.insert(prefix, self.node_to_change(prefix, written_at, now).await?);
                }
                let value = if prefix.len() + child.len() == key.len() { version.into() } else { now };
                written_at = changed.get_mut(prefix).and_then(|node| node.children.insert(child.into(), value));
            }
        }
        Ok(changed.into_values().collect())
    }

    pub(super) fn put_nodes(&self, nodes: &[Node]) -> Statement {
        let mut put = Statement::new("INSERT INTO visto.history_index (prefix, written_at, record) VALUES ");
        for (index, node) in nodes.iter().enumerate() {
            put.push(if index == 0 { "(" } else { ", (" }).push_value(&*node.prefix).push(", ");
            put.push_value(node.written_at).push(", ").push_value(self.secret.to_record(PURPOSE, node)).push(")");
        }
        put.push(" ON CONFLICT (prefix) DO UPDATE SET written_at = excluded.written_at, record = excluded.record");
        put
    }

    pub(super) fn keep_node(&self, node: Node) -> Arc<Node> {
        let (node, nodes) = (Arc::new(node), &mut self.history.memory.lock().nodes);
        if nodes.len() >= NODES_KEPT {
            nodes.clear();
        }
        nodes.insert(node.prefix.clone(), node.clone());
        node
    }

    async fn node_to_change(&self, prefix: &str, written_at: Option<i64>, now: i64) -> Result<Node> {
        let children = match written_at {
            Some(written_at) => self.node(prefix, written_at).await?.children.clone(),
            None => BTreeMap::new(),
        };
        Ok(Node { prefix: prefix.into(), written_at: now, children })
    }

    /// One that was written later will do, since versions only rise.
    async fn node(&self, prefix: &str, written_at: i64) -> Result<Arc<Node>> {
        let fits = |node: &Node| node.prefix == prefix && node.written_at >= written_at;
        let kept = self.history.memory.lock().nodes.get(prefix).cloned();
        if let Some(node) = kept.filter(|node| fits(node)) {
            return Ok(node);
        }
        let query = Statement::shared("SELECT record FROM visto.history_index WHERE prefix = ?1").bind(prefix);
        let record = self.first(query).await?.and_then(|mut row| row.next::<Vec<u8>>().ok());
        let node = record.and_then(|record| self.secret.read_record(PURPOSE, &record)).filter(fits);
        node.map(|node| self.keep_node(node)).ok_or_else(|| Error::Corrupt("the history's index was altered".into()))
    }
}
