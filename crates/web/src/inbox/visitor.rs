//! Who is looking at a page, and how they want it: their language, their theme, and their sign-in if they have one.

use std::fmt::Display;

use askama::filters::Safe;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, HeaderName, Method, header, request::Parts},
};
use visto_channels::card::{Field, Value};
use visto_connect::jwt::Entrance;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    action::DestinationKind,
    authority::{Caller, Person},
    pause::Cover,
    request::{Request, State},
    revision::FieldType,
    words,
};
use visto_gate::{CredentialKind, admin::COMMAND_LINE, application_issuer, capacity, relying_party};
use visto_locale::Language;

use super::{assets, page::ErrorPage, unsaved::Typed};
use crate::{app::App, oauth};

pub const SIGN_IN_COOKIE: &str = "visto";
pub const LANGUAGE_COOKIE: &str = "visto-language";
pub const THEME_COOKIE: &str = "visto-theme";

words! {
    pub enum Theme {
        Auto = "auto",
        Light = "light",
        Dark = "dark",
    }
}

/// Tells the forms of one drawing of a page from those of the next. A request that has one draws it into its forms.
#[derive(Clone)]
pub struct Nonce(pub String);

impl Nonce {
    pub fn random() -> Self {
        Self(format!("{:032x}", rand::random::<u128>()))
    }
}

/// Templates know this as `v`.
#[derive(Clone)]
pub struct Visitor {
    pub language: Language,
    pub theme: Theme,
    /// The page to come back to after signing in or choosing a language.
    pub here: String,
    pub now: Timestamp,
    /// Empty unless they are signed in.
    pub name: String,
    /// Each of their forms carries this.
    pub csrf: String,
    /// Empty on pages whose forms need no [`Nonce`].
    pub nonce: String,
    /// Of the whole installation.
    pub is_admin: bool,
    /// The tenants that they administer, unless they administer all.
    pub tenants: Vec<String>,
    /// The application whose grants to them have lapsed.
    pub unconfirmed_at: Option<Entrance>,
    /// The name and label of each provider whose grants to them have lapsed.
    pub unconfirmed: Vec<(String, String)>,
    /// The provider that they have just come back from, or else empty.
    pub back_from: String,
    pub has_mailbox: bool,
    pub has_tool_servers: bool,
    pub has_two_admins: bool,
    /// Whether any action allows delegation.
    pub has_stand_ins: bool,
    /// Where passkeys work, if they can.
    pub passkey_origin: Option<String>,
    /// Whether they have a passkey that counts for approvals.
    pub can_sign: bool,
    /// What they typed in the form that this page refuses.
    pub unsaved: Vec<Typed>,
}

impl Visitor {
    pub fn new(app: &App, parts: &Parts) -> Self {
        let accepted = parts.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let (path, whole) = (parts.uri.path(), parts.uri.path_and_query().map_or("/", |whole| whole.as_str()));
        let here = match parts.method {
            _ if path.starts_with("/sign-") || path.starts_with("/oidc/") || path == "/preferences" => "/".into(),
            Method::GET | Method::HEAD => whole.into(),
            _ if path == oauth::AUTHORIZE => whole.into(),
            _ if path.starts_with("/account") => "/account".into(),
            // What a form posts to lies below the page that holds it.
            _ => path.split('/').take(3).collect::<Vec<_>>().join("/"),
        };
        let catalog = app.gate.catalog();
        let mut kinds = catalog.destinations().iter().map(|destination| &destination.identity.kind);
        Self {
            language: cookie(app, &parts.headers, LANGUAGE_COOKIE)
                .parse()
                .unwrap_or(Language::accepted(accepted.unwrap_or(""))),
            theme: cookie(app, &parts.headers, THEME_COOKIE).parse().unwrap_or(Theme::Auto),
            here,
            now: jiff::Timestamp::now().into(),
            name: String::new(),
            csrf: String::new(),
            nonce: parts.extensions.get::<Nonce>().map(|nonce| nonce.0.clone()).unwrap_or_default(),
            is_admin: false,
            tenants: Vec::new(),
            unconfirmed_at: None,
            unconfirmed: Vec::new(),
            back_from: path.strip_prefix("/oidc/").and_then(|rest| rest.strip_suffix("/callback")).unwrap_or("").into(),
            unsaved: Vec::new(),
            has_tool_servers: kinds.clone().any(|kind| matches!(kind, DestinationKind::Mcp)),
            has_two_admins: catalog.admin_desk().takes_two(),
            has_stand_ins: catalog.all_settings().iter().any(|action| action.allow_delegation),
            passkey_origin: relying_party(&app.public_url).map(|_| app.origin().into()),
            can_sign: false,
            has_mailbox: kinds.any(|kind| matches!(kind, DestinationKind::Mailbox { .. })),
        }
    }

    pub fn t(&self, key: &str) -> String {
        self.language.say(key, &[])
    }

    pub fn with(&self, key: &str, x: impl Display) -> String {
        self.with2(key, x, "")
    }

    pub fn with2(&self, key: &str, x: impl Display, y: impl Display) -> String {
        self.language.say(key, &[("x", x.to_string().into()), ("y", y.to_string().into())])
    }

    pub fn count(&self, key: &str, n: impl Display) -> String {
        self.language.say(key, &[("n", n.to_string().parse::<i64>().unwrap_or(0).into())])
    }

    /// The message for one of a family of words, such as a state.
    pub fn of(&self, family: &str, word: impl Display) -> String {
        self.t(&format!("{family}-{word}"))
    }

    /// An administrator's change is made, where any other request is sent.
    pub fn state(&self, request: &Request) -> String {
        let is_made = request.is_admin_change() && request.state == State::Sent;
        if is_made { self.t("change-done") } else { self.of("state", request.state) }
    }

    /// In UTC, until the script puts it in the reader's zone.
    pub fn moment(&self, at: &Timestamp) -> Safe<String> {
        Safe(format!(r#"<time datetime="{at}">{}</time>"#, at.to_jiff().strftime("%Y-%m-%d %H:%M UTC")))
    }

    pub fn distance(&self, at: &Timestamp) -> Safe<String> {
        Safe(format!(r#"<time datetime="{at}" data-relative>{}</time>"#, self.language.distance(*at - self.now)))
    }

    pub fn countdown(&self, at: &Timestamp) -> Safe<String> {
        Safe(format!(r#"<time datetime="{at}" data-countdown>{}</time>"#, self.language.length(*at - self.now)))
    }

    /// A field's true or false, in words.
    pub fn yes_or_no(&self, field: &Field<'_>, value: &Value<'_>) -> Option<String> {
        value.text.parse::<bool>().ok().filter(|_| field.kind == Some(FieldType::Boolean)).map(|is| self.of("is", is))
    }

    /// A field's time, which is written with the agent's offset, as the reader's clock has it.
    pub fn own_time(&self, field: &Field<'_>, value: &Value<'_>) -> Option<Safe<String>> {
        let text = Some(&value.text).filter(|_| field.kind == Some(FieldType::Datetime))?;
        text.parse().ok().map(|at| self.moment(&at))
    }

    /// What a pause covers, in words.
    pub fn cover(&self, cover: &Cover) -> String {
        let parts: Vec<_> =
            cover.parts().iter().map(|(kind, name)| self.with(&format!("cover-{kind}"), name)).collect();
        if parts.is_empty() { self.t("cover-all") } else { parts.join(", ") }
    }

    /// Such as "by ana@example.com", or "on the command line".
    pub fn by(&self, actor: &str) -> String {
        if actor == COMMAND_LINE { self.t("by-command-line") } else { self.with("by", actor) }
    }

    pub fn is_soon(&self, at: &Timestamp) -> bool {
        *at - self.now < Period::hours(1)
    }

    /// Where a sign-in through this provider begins that leads on to `next`.
    pub fn sign_in_through(&self, provider: &str, next: &str) -> String {
        format!("/oidc/{provider}?next={}", form_urlencoded::byte_serialize(next.as_bytes()).collect::<String>())
    }

    pub fn asset(&self, name: &str) -> String {
        format!("/assets/{name}?v={}", *assets::VERSION)
    }

    /// The value of `aria-current` for a link to this part of the inbox.
    pub fn is_in(&self, part: &str) -> bool {
        let is_request = ["/?", "/requests/", "/batch/", "/standing"].iter().any(|start| self.here.starts_with(start));
        if part == "/" { self.here == "/" || is_request } else { self.here.starts_with(part) }
    }
}

impl FromRequestParts<App> for Visitor {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ErrorPage> {
        Ok(Self::new(app, parts))
    }
}

/// Someone who is signed in, with the grants that they hold at this moment.
pub struct Reviewer {
    pub person: Person,
    pub v: Visitor,
    pub cookie: String,
}

impl Reviewer {
    pub fn caller(&self) -> Caller {
        Caller::Person(self.person.clone())
    }

    pub async fn of(app: &App, parts: &Parts) -> Result<Self, Refusal> {
        let cookie = cookie(app, &parts.headers, SIGN_IN_COOKIE);
        let person = app.gate.identify_person(cookie, CredentialKind::Cookie).await?;
        let person = person.ok_or_else(|| Refusal::new(Code::Unauthenticated, ""))?;
        capacity::identify_person(&person);
        let csrf = app.gate.secret().short_hash("csrf", &[cookie.as_bytes()]);
        let name = if person.id.is_guest() { person.name_in_history() } else { person.name().into() };
        let mut v = Visitor { name, csrf, is_admin: person.admin, ..Visitor::new(app, parts) };
        let providers = app.providers.iter().map(|provider| &provider.settings);
        let lapsed = providers.filter(|provider| person.lapsed.iter().any(|lapsed| lapsed.issuer == provider.issuer));
        v.unconfirmed = lapsed.map(|provider| (provider.name.clone(), provider.label.clone())).collect();
        v.can_sign = person.passkeys.iter().any(|passkey| passkey.is_confirmed());
        v.tenants = person.admin_of.iter().filter(|_| !person.admin).map(|scope| scope.as_str().into()).collect();
        let has_lapsed = |issuer: &str| person.lapsed.iter().any(|lapsed| lapsed.issuer == application_issuer(issuer));
        v.unconfirmed_at = app.entrances().find(|(issuer, _)| has_lapsed(issuer)).map(|(_, entrance)| entrance.clone());
        Ok(Self { person, v, cookie: cookie.into() })
    }
}

impl FromRequestParts<App> for Reviewer {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ErrorPage> {
        Ok(Self::of(app, parts).await?)
    }
}

/// With `__Host-`, browsers let no neighbouring subdomain set the cookie. They allow it only for a whole host.
fn prefix_and_flag(app: &App) -> (&'static str, &'static str) {
    match (app.public_url.starts_with("https:"), app.prefix()) {
        (false, _) => ("", ""),
        (true, "") => ("__Host-", "; Secure"),
        (true, _) => ("__Secure-", "; Secure"),
    }
}

/// Empty if there is none.
pub fn cookie<'a>(app: &App, headers: &'a HeaderMap, wanted: &str) -> &'a str {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    cookies.find(|(name, _)| name.strip_prefix(prefix_and_flag(app).0) == Some(wanted)).map_or("", |(_, value)| value)
}

pub fn set_cookie(app: &App, name: &str, value: &str, lifetime: Period) -> (HeaderName, String) {
    let ((prefix, secure), seconds) = (prefix_and_flag(app), lifetime.0 / 1000);
    let path = Some(app.prefix()).filter(|path| !path.is_empty()).unwrap_or("/");
    (
        header::SET_COOKIE,
        format!("{prefix}{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )
}
