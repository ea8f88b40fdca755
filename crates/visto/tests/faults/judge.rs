//! Holds the receiver's ledger and the gate's final word against what was acknowledged.

use std::collections::{BTreeMap, HashMap};

use visto_client::{Request, State, Verdict};

use crate::{Kind, load::Acknowledged, receiver::Ledger};

/// Panics at the first broken promise, and otherwise gives the run's figures.
pub fn judge(
    kind: Kind,
    acknowledged: &HashMap<String, Acknowledged>,
    requests: &[Request],
    ledger: &Ledger,
) -> BTreeMap<&'static str, usize> {
    assert_eq!(requests.len(), acknowledged.len(), "requests were lost, or made twice");
    assert!(ledger.keys().all(|name| acknowledged.contains_key(name)), "something arrived that nobody proposed");
    let mut figures = BTreeMap::from([("requests", requests.len())]);
    let mut count = |what, more| *figures.entry(what).or_default() += more;
    for request in requests {
        let name = request.key.as_ref().unwrap();
        let (told, arrivals) = (&acknowledged[name], ledger.get(name).map_or(&[][..], Vec::as_slice));
        assert_eq!(
            (&*request.id, request.content.as_str()),
            (&*told.id, &*told.content),
            "{name} is not as acknowledged"
        );
        assert_eq!(
            request.decisions.iter().map(|decision| decision.verdict).collect::<Vec<_>>(),
            Vec::from_iter(told.verdict),
            "{name}"
        );
        for arrival in arrivals {
            assert_eq!(arrival.body, told.content, "{name} arrived with other bytes");
            assert_eq!(arrival.idempotency_key, request.delivery.idempotency_key, "{name} arrived under another key");
        }
        let is_right = match (told.verdict, request.state, kind) {
            (None, State::Pending, _) | (Some(Verdict::Reject), State::Rejected, _) => arrivals.is_empty(),
            (Some(Verdict::Approve), State::Sent, Kind::Deduplicating) => !arrivals.is_empty(),
            (Some(Verdict::Approve), State::Sent, Kind::Plain) => arrivals.len() == 1,
            (Some(Verdict::Approve), State::Unknown, Kind::Plain) => arrivals.len() <= 1,
            _ => false,
        };
        assert!(
            is_right,
            "{name}, decided {:?}, is {} and arrived {} times",
            told.verdict,
            request.state,
            arrivals.len()
        );
        assert!(
            arrivals.len() <= request.delivery.attempts as usize,
            "{name} arrived more often than attempts are on record"
        );
        count(request.state.as_str(), 1);
        count("repeats under the same key", arrivals.len().saturating_sub(1));
        count("unknown that had arrived", if request.state == State::Unknown { arrivals.len() } else { 0 });
    }
    figures
}
