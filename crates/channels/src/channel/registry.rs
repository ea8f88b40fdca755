//! The services that a channel's `type` can name.

use std::{num::NonZeroU32, sync::Arc};

use axum::Router;
use visto_core::notify::ChannelScopes;
use visto_gate::Mask;
use visto_locale::Language;

use super::{
    Channel, Context,
    pace::Pace,
    service::{Kind, Service},
    table::{Mistake, Table},
};

/// The keys that every channel has.
const COMMON_KEYS: [&str; 5] = ["type", "scopes", "show_content", "language", "cards_per_minute"];
const CARDS_PER_MINUTE: NonZeroU32 = NonZeroU32::MIN.saturating_add(19);

#[derive(Default, Clone)]
pub struct Services(Vec<Registered>);

#[derive(Clone)]
struct Registered {
    kind: Kind,
    configure: fn(&mut Table<'_>) -> Result<Box<dyn Service>, Mistake>,
    routes: fn() -> Router<Context>,
}

impl Services {
    pub fn with<S: Service>(mut self) -> Self {
        self.0.push(Registered {
            kind: S::kind(),
            configure: |table| Ok(Box::new(S::configure(table)?)),
            routes: S::routes,
        });
        self
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.0.iter().map(|service| service.kind)
    }

    pub fn routes(&self) -> Router<Context> {
        self.0.iter().fold(Router::new(), |router, service| router.merge((service.routes)()))
    }

    pub fn configure(&self, mut table: Table<'_>) -> Result<Channel, Mistake> {
        let name: String = table.get("type")?.ok_or_else(|| Mistake::missing("type"))?;
        let Some(Registered { kind, configure, .. }) =
            self.0.iter().find(|service| service.kind.name.eq_ignore_ascii_case(&name))
        else {
            let names: Vec<_> = self.kinds().map(|kind| kind.name).collect();
            return Err(Mistake::new("type", format!("must be one of {}", names.join(", "))));
        };
        let keys = [&COMMON_KEYS, kind.keys].concat();
        if let Some(key) = table.values.keys().find(|key| !keys.contains(&key.as_str())) {
            let problem = format!(
                r#"does not go with type = "{}", which takes {}. Correct or remove it"#,
                kind.name,
                keys.join(", ")
            );
            return Err(Mistake::new(key, problem));
        }
        let service = configure(&mut table)?;
        let scopes = table.get::<Vec<String>>("scopes")?.unwrap_or_default();
        let scopes = scopes.iter().map(|scope| scope.parse()).collect::<Result<_, String>>();
        let cards_per_minute = table.get("cards_per_minute")?.unwrap_or(CARDS_PER_MINUTE);
        Ok(Channel {
            scopes: ChannelScopes {
                name: table.name.into(),
                scopes: scopes.map_err(|problem| Mistake::new("scopes", problem))?,
            },
            show_content: table.get("show_content")?.unwrap_or(true),
            language: table.get("language")?.unwrap_or(Language::English),
            kind: *kind,
            pace: Arc::new(Pace::new(cards_per_minute, service.calls_per_minute())),
            service,
            mask: Mask::new(&table.secrets),
            tenant: None,
        })
    }
}
