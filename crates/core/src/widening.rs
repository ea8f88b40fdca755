//! Two administrators: which part of a change gives access, and the action under which that part is asked for.
//!
//! Whoever asks stands where an agent would, and the gate itself is the destination.

use serde::de::Error;

use crate::{
    Json, Period,
    action::{Action, ActionSpec, Destination, DestinationKind},
    authority::{ADMINISTER, Agent, Grant, Past, Person, Scope},
    id::AgentId,
    json::{Object, object},
    lifecycle::SendPolicy,
    request::Request,
    secret::sha256,
};

/// The name of the action and of its destination. No name in a configuration has a colon.
pub const NAME: &str = "visto:admin";
/// How long a change waits for its approval, and then a new key for whoever asked for it.
pub const WAITS: Period = Period::days(7);

impl Request {
    pub fn is_admin_change(&self) -> bool {
        self.action == NAME
    }

    /// For such a change. The gate knows for good which it has made, so an attempt in doubt can be repeated.
    pub fn inward_policy(&self) -> Option<SendPolicy> {
        let pin = self.sealed().destination.as_ref().filter(|_| self.is_admin_change())?.clone();
        Some(SendPolicy { pin, dedupes_for: Some(WAITS), timeout: Period::seconds(30) })
    }
}

/// `identity` is one that nobody else has ever had, so no later holder of the `name` gets their requests.
pub fn asker(name: &str, identity: &str) -> Agent {
    let bits = u128::from_str_radix(&sha256(format!("asker {identity}").as_bytes())[..32], 16).unwrap_or_default();
    Agent {
        id: AgentId::new(bits),
        name: name.into(),
        actions: vec![NAME.into()],
        scopes: Vec::new(),
        callbacks: Vec::new(),
        is_suspended: false,
        webhook_salt: String::new(),
        retiring_salts: Vec::new(),
        past: Past::default(),
        key: None,
        client: None,
    }
}

/// The action for this very content, whose field `subject` says whom or what it is about.
pub fn action(
    content: &Object,
    (title, subject): (&str, &str),
    label: impl Fn(&str) -> String,
    notify: &[String],
) -> serde_json::Result<Action> {
    let field = |(name, value): (&String, &Json)| {
        let kind = match value {
            Json::Bool(_) => "boolean",
            Json::Number(_) => "integer",
            Json::String(text) if text.contains('\n') => "text",
            _ => "string",
        };
        let list = Json::Bool(matches!(value, Json::Array(_)));
        (name.clone(), object([("type", kind.into()), ("label", Json::String(label(name))), ("list", list)]))
    };
    let spec = object([
        ("permission", "admin".into()),
        ("description", title.into()),
        ("reference", Json::String(format!("{{{{ {subject} }}}}"))),
        ("allow_self_approval", Json::Bool(false)),
        ("notify", Json::Array(notify.iter().map(|channel| channel.as_str().into()).collect())),
        ("fields", content.iter().map(field).collect::<Object>().into()),
        ("send", object([("via", NAME.into())])),
    ]);
    let (origin, kind) = (String::from("visto"), DestinationKind::Http);
    let gate = Destination { name: NAME.into(), base_url: origin.clone(), origin, kind, headers: Vec::new() };
    let spec: ActionSpec = serde_json::from_str(&spec.to_string())?;
    let compiled = Action::compile("admin", spec, None, &[gate]);
    let mut action = compiled.map_err(|mistake| serde_json::Error::custom(mistake.problem))?;
    (action.name, action.permission, action.expires_in) = (NAME.into(), ADMINISTER.into(), WAITS);
    Ok(action)
}

/// `new` without what it gives beyond `old`. What is exchanged for a part of itself gives nothing.
pub fn person_within(old: &Person, mut new: Person) -> Person {
    let lost: Vec<Grant> = old.grants.iter().filter(|grant| !new.grants.contains(grant)).cloned().collect();
    let lost = Person::listed(String::new(), lost);
    new.grants.retain(|grant| old.grants.contains(grant) || lost.holds(&grant.permission, grant.scope.as_ref()));
    let left: Vec<Scope> = old.admin_of.iter().filter(|scope| !new.admin_of.contains(scope)).cloned().collect();
    let steps_down = old.admin && !new.admin;
    new.admin_of
        .retain(|scope| steps_down || old.admin_of.contains(scope) || left.iter().any(|own| own.covers(Some(scope))));
    new.admin &= old.admin;
    new
}

/// `new` without what it allows beyond `old`. An empty list would allow all, so one with nothing left is suspended.
pub fn agent_within(old: &Agent, new: &Agent) -> Agent {
    let actions = shared(&old.actions, &new.actions, |outer, inner| outer == inner);
    let scopes = shared(&old.scopes, &new.scopes, |outer, inner| outer.covers(Some(inner)));
    let mut within = old.clone();
    within.is_suspended |= actions.is_none() || scopes.is_none();
    within.actions = actions.unwrap_or(within.actions);
    scopes.into_iter().filter(|scopes| *scopes != old.scopes).for_each(|scopes| within.move_to(scopes));
    within.callbacks = new.callbacks.iter().filter(|prefix| old.callbacks.contains(prefix)).cloned().collect();
    within
}

/// What both lists allow, if anything.
fn shared<T: Clone + PartialEq>(old: &[T], new: &[T], covers: impl Fn(&T, &T) -> bool) -> Option<Vec<T>> {
    if old.is_empty() || new.is_empty() {
        return Some([old, new].concat());
    }
    let is_under = |list: &[T], item: &T| list.iter().any(|outer| covers(outer, item));
    let mut both: Vec<T> = new.iter().filter(|item| is_under(old, item)).cloned().collect();
    let narrower: Vec<T> = old.iter().filter(|item| is_under(new, item) && !is_under(&both, item)).cloned().collect();
    both.extend(narrower);
    (!both.is_empty()).then_some(both)
}

/// Whether two addresses differ at most in a `+tag`, which mail servers take to the same person.
pub fn is_same_mailbox(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|address| {
        address.rsplit_once('@').map(|(local, domain)| (local.split_once('+').map_or(local, |(name, _)| name), domain))
    });
    one.is_some() && one == other
}
