//! Holds the history to its hashes, and all that is stored to the history.

use std::collections::{BTreeMap, BTreeSet};

use visto_core::{Timestamp, secret::sha256};

use super::{
    batch::{Cause, Head, Item, digits, request_id},
    roster::{Fault, Roster},
    witness::IDS_AT_ONCE,
};
use crate::{Error, Result, Store, driver::Statement};

const BATCHES_AT_ONCE: usize = 64;

#[derive(Debug, Default)]
pub struct HistoryFindings {
    /// Each is a subject, and what is wrong with it.
    pub faults: BTreeSet<Fault>,
    pub restorations: Vec<(Timestamp, Cause)>,
}

impl HistoryFindings {
    fn fault(&mut self, fault: impl Into<String>) {
        self.faults.insert(("history".into(), fault.into()));
    }
}

impl Store {
    pub async fn examine_history(&self) -> Result<HistoryFindings> {
        let (mut findings, mut roster) = (HistoryFindings::default(), Roster::default());
        let (marks, status) = (self.history.files.read_all(&self.secret), self.status().await?);
        if status.is_damaged() {
            findings.fault("its end was altered or removed");
        }
        let (mut number, mut previous) = (0, String::new());
        while number < status.last.0 {
            let sql = "SELECT number, record, items FROM visto.history WHERE number > ?1 ORDER BY number LIMIT ?2";
            let rows = self.read(Statement::new(sql).bind(number).bind(BATCHES_AT_ONCE).heavy()).await?;
            if rows.is_empty() {
                break;
            }
            let mut items = Vec::new();
            for mut row in rows {
                let (next, record, bytes): (i64, Vec<u8>, Vec<u8>) =
                    (row.next()?, row.next().unwrap_or_default(), row.next().unwrap_or_default());
                let head =
                    Head::read_earlier(next, &record, &self.secret).filter(|head| head.items_hash == sha256(&bytes));
                if next != number + 1 {
                    findings.fault(format!("batch {} was removed", number + 1));
                } else if head.as_ref().is_none_or(|head| head.previous != previous) {
                    findings.fault(format!("batch {next} or the one before it was altered"));
                }
                if let Some(head) = head {
                    findings.restorations.extend(head.cause.map(|cause| (head.at, cause)));
                    items.extend(serde_json::from_slice::<Vec<Item>>(&bytes).unwrap_or_default());
                }
                (number, previous) = (next, sha256(&record));
            }
            items.iter().for_each(|item| roster.add(item, true));
            self.examine_requests(&items, status.root(), &mut findings).await?;
        }
        for (at, _) in findings.restorations.clone().into_iter().filter(|(_, cause)| *cause == Cause::Altered) {
            findings.fault(format!("its end or its index was found altered at {at}"));
        }

        // The marks have what is too young for the history. A backup that knows itself is expected to lack that.
        for mark in marks.iter().filter(|_| status.restored.is_none()) {
            if self.went_back(mark, &status).await? {
                findings.fault("the database has gone back in time. If you restored it, start the server first");
            } else if mark.seen.epoch == status.epoch() {
                mark.items.iter().for_each(|item| roster.add(item, false));
                self.examine_requests(&mark.items, status.root(), &mut findings).await?;
            }
        }
        findings.faults.extend(self.examine_roster(&roster).await?);
        Ok(findings)
    }

    /// A request only moves on, so it must still have each version and each event that it once had.
    async fn examine_requests(&self, items: &[Item], root: Option<i64>, findings: &mut HistoryFindings) -> Result<()> {
        let request = |item| match item {
            &Item::Request(ref id, version, events, ref hash) => Some((id.as_str(), version, events, hash.as_str())),
            _ => None,
        };
        for requests in items.iter().filter_map(request).collect::<Vec<_>>().chunks(IDS_AT_ONCE) {
            let among = |sql: &'static str| {
                let mut query = Statement::new(sql).heavy();
                query.push_list(requests.iter().map(|(id, ..)| request_id(id)));
                query
            };
            let (mut versions, mut hashes) = (BTreeMap::new(), BTreeMap::new());
            for mut row in self.read(among("SELECT id, version FROM visto.requests WHERE id IN ")).await? {
                versions.insert(digits(&row.next::<String>()?).to_owned(), row.next::<u32>().unwrap_or(0));
            }
            let events = among("SELECT request, number, link FROM visto.events WHERE request IN ");
            for mut row in self.read(events).await? {
                let key = (digits(&row.next::<String>()?).to_owned(), row.next::<u32>().unwrap_or(0));
                hashes.insert(key, row.next::<String>().unwrap_or_default());
            }
            for &(id, version, events, hash) in requests {
                let has_event = hashes.get(&(id.to_owned(), events)).is_some_and(|stored| stored == hash);
                let fault = match versions.get(id) {
                    None => Some("it was removed"),
                    Some(stored) if *stored < version || !has_event => Some("it was put back to an earlier state"),
                    Some(_) => None,
                };
                findings.faults.extend(fault.map(|fault| (request_id(id), fault.into())));
                match self.indexed_version(root, id).await {
                    Err(Error::Corrupt(_)) => findings.fault("its index was altered"),
                    indexed => drop(indexed?),
                }
            }
        }
        Ok(())
    }
}
