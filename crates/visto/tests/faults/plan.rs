//! What is done with each request. It follows from the request's number, so nobody has to remember it.

use visto_client::{Json, Proposal, Verdict};

pub const TENANTS: usize = 6;
/// The request whose first attempt is never answered. The load begins after it.
pub const HELD: usize = 2;

/// What the gate knows about a receiver. All of them act on every message that arrives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Deduplicating,
    Plain,
    /// It does not deduplicate, but answers `confirm`.
    Confirming,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Deduplicating, Self::Plain, Self::Confirming];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deduplicating => "deduplicating",
            Self::Plain => "plain",
            Self::Confirming => "confirming",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub number: usize,
    pub kind: Kind,
    pub tenant: Option<usize>,
    pub has_facts: bool,
    pub is_revised: bool,
    pub verdict: Option<Verdict>,
    /// Its record changes before it is approved, so it takes a second approval.
    pub has_stale_facts: bool,
    /// The receiver acts on its first attempt, and answers 500.
    pub loses_receipt: bool,
}

impl Plan {
    /// The divisors share no factor, so every combination comes up.
    pub fn of(number: usize, kinds: &[Kind]) -> Self {
        let kind = kinds[number % kinds.len()];
        let verdict = [None, Some(Verdict::Reject)].get(number % 20).copied().unwrap_or(Some(Verdict::Approve));
        Self {
            number,
            kind,
            tenant: Some(number % 11).filter(|tenant| *tenant < TENANTS),
            has_facts: number % 13 < 3,
            is_revised: number % 10 == 5,
            verdict,
            has_stale_facts: number.is_multiple_of(13) && number % 7 < 2 && verdict == Some(Verdict::Approve),
            // A plain receiver's would only add to the `unknown` that the faults cause.
            loses_receipt: number % 47 == 7 && kind != Kind::Plain,
        }
    }

    pub fn name(&self) -> String {
        format!("request-{}", self.number)
    }

    pub fn number_in(name: &str) -> Option<usize> {
        name.strip_prefix("request-")?.parse().ok()
    }

    pub fn proposal(&self) -> Proposal {
        // Each pause goes through all that waits, so a long run would slow down if nothing undecided expired.
        let expires_soon = self.verdict.is_none() && !self.number.is_multiple_of(1000);
        Proposal {
            key: Some(self.name()),
            scope: self.tenant.map(scope),
            expires_in: expires_soon.then_some(10),
            ..Proposal::new(action(self.kind, self.tenant.is_some(), self.has_facts), self.content(false))
        }
    }

    pub fn content(&self, is_revised: bool) -> Json {
        Json::parse(&self.text(is_revised)).unwrap()
    }

    pub fn text(&self, is_revised: bool) -> String {
        let text = if is_revised { "second" } else { "first" };
        format!(r#"{{"name":"{}","price":10.10,"text":"{text}"}}"#, self.name())
    }
}

pub fn scope(tenant: usize) -> String {
    format!("tenant-{tenant}")
}

pub fn destination(kind: Kind, is_per_tenant: bool) -> String {
    format!("{}{}", kind.name(), if is_per_tenant { "_own" } else { "" })
}

fn action(kind: Kind, is_per_tenant: bool, has_facts: bool) -> String {
    format!("{}{}", destination(kind, is_per_tenant), if has_facts { "_with_facts" } else { "" })
}

/// The part of the configuration that all nodes share.
pub fn configuration(kinds: &[Kind], receiver: &str) -> String {
    let mut text = format!(
        r#"limits.requests_per_minute = 0
        tenants.allow_hosts = ["127.0.0.1"]
        destinations.records = {{ type = "http", url = "{receiver}" }}
        "#
    );
    for (kind, is_per_tenant) in kinds.iter().flat_map(|kind| [(*kind, false), (*kind, true)]) {
        let via = destination(kind, is_per_tenant);
        let dedupes = if kind == Kind::Deduplicating { r#", dedupes_for = "24h""# } else { "" };
        text += &format!(
            "destinations.{via} = {{ type = 'http', url = '{receiver}', per_tenant = {is_per_tenant}{dedupes} }}\n"
        );
        for has_facts in [false, true] {
            let key = format!("actions.{}", action(kind, is_per_tenant, has_facts));
            text += &format!(
                "{key}.permission = 'approve'
                {key}.fields = {{ name.type = 'string', price.type = 'number', text.type = 'string' }}
                {key}.send.via = '{via}'\n"
            );
            if kind == Kind::Confirming {
                let confirm = "{ path = '/arrived/{{ name }}/{{ visto.key }}', arrived_when = 'status == 200' }";
                text += &format!("{key}.send.confirm = {confirm}\n");
            }
            if has_facts {
                let order = "{ via = 'records', path = '/orders/{{ name }}', fields.edition = { from = '/edition', type = 'integer' } }";
                text += &format!("{key}.facts.order = {order}\n");
            }
        }
    }
    text
}
