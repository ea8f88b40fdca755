//! The keys of `[destinations.NAME]` that open it to the proxy. They come to an action that bears its name.

use indexmap::IndexMap;
use reqwest::header::HeaderName;
use visto_core::{
    Period,
    action::{Action, ActionSpec, Destination, Mistake, Vars, is_reserved_header},
    proxy::Settings,
};

use super::source::{ConfigError, Source};

const HOLD: Period = Period::seconds(25);
/// No common client waits longer.
const LONGEST_HOLD: Period = Period::minutes(5);

pub(super) struct ProxySpec {
    pub calls: Option<ActionSpec>,
    pub pass_through: Vec<String>,
    pub forward_headers: Vec<String>,
    pub hold: Option<Period>,
    pub key_header: Option<String>,
}

pub(super) fn add_actions(
    actions: &mut IndexMap<String, Action>,
    proxies: Vec<(String, ProxySpec)>,
    destinations: &[Destination],
    vars: &Vars,
    source: &Source<'_>,
) -> Result<(), ConfigError> {
    for (name, spec) in proxies {
        if actions.contains_key(&name) {
            let problem =
                format!("has the same name as [destinations.{name}], whose `calls` already use it. Choose another");
            return Err(source.error(&["actions", &name], problem));
        }
        let action = spec.compile(&name, destinations, vars).map_err(|Mistake { path, problem }| {
            source.error(&[vec!["destinations".into(), name.clone()], path].concat(), problem)
        })?;
        actions.insert(name, action);
    }
    let routed: Vec<_> =
        actions.values().filter_map(|action| Some((&action.name, action.destination()?, action.route()?))).collect();
    for (index, (name, via, route)) in routed.iter().enumerate() {
        let error = |key, problem: String| Err(source.error(&["actions", name.as_str(), "match", key], problem));
        let Some(settings) = actions.get(*via).and_then(Action::proxy_settings) else {
            return error(
                "via",
                format!("names a destination that takes no calls. Add `calls` to [destinations.{via}]"),
            );
        };
        if let Some((other, ..)) =
            routed[..index].iter().find(|(_, same, other)| same == via && other.is_same_as(route))
        {
            return error("route", format!("is also used by the action `{other}`. Keep one"));
        }
        if settings.pass_through.iter().any(|passing| passing.is_same_as(route)) {
            return error("route", "is in the destination's `pass_through` too. Keep one".into());
        }
    }
    Ok(())
}

impl ProxySpec {
    fn compile(self, name: &str, destinations: &[Destination], vars: &Vars) -> Result<Action, Mistake> {
        let at = |key: &str, problem: String| Mistake { path: vec![key.into()], problem };
        let missing = r#"is missing, and the proxy's other keys need it. Add calls = { permission = "calls.approve" }"#;
        let calls = self.calls.ok_or_else(|| at("calls", missing.into()))?;
        let hold = self.hold.unwrap_or(HOLD);
        if hold > LONGEST_HOLD {
            return Err(at(
                "hold",
                format!("must be at most {LONGEST_HOLD}. A caller that repeats its call can wait for days"),
            ));
        }
        let own: Vec<_> = destinations.iter().filter(|one| one.name == name).flat_map(|one| &one.headers).collect();
        for (index, header) in self.forward_headers.iter().enumerate() {
            let is_it = |other: &String| other.eq_ignore_ascii_case(header);
            let problem = match header.to_ascii_lowercase().as_str() {
                _ if HeaderName::try_from(header).is_err() => "is not a header's name",
                "content-type" => "is always forwarded",
                "accept-encoding" => "would keep secrets in an answer from being masked",
                lower if is_reserved_header(lower) || lower.starts_with("visto-") => "no agent may set",
                _ if own.iter().copied().any(is_it) => "the destination sets itself",
                _ if self.forward_headers[..index].iter().any(is_it) => "is there twice",
                _ => continue,
            };
            return Err(at("forward_headers", format!("has `{header}`, which {problem}. Remove it")));
        }
        let pass_through = self.pass_through.iter().map(|route| route.parse()).collect::<Result<_, _>>();
        let settings = Settings {
            pass_through: pass_through.map_err(|problem| at("pass_through", problem))?,
            forward_headers: self.forward_headers,
            key_header: self.key_header.unwrap_or("Idempotency-Key".into()),
            hold,
        };
        let action = calls
            .with_vars(vars)
            .for_calls_of(name, settings)
            .and_then(|spec| Action::compile(name, spec, None, destinations));
        action.map_err(|Mistake { path, problem }| Mistake { path: [vec!["calls".into()], path].concat(), problem })
    }
}
