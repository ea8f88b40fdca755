//! What a standing approval covers, in words.

use visto_core::{Json, Period, revision::Sealed, standing::compared};
use visto_locale::Language;

use crate::{
    card::{label, label_of},
    notice::brief,
};

/// What a card's button gives, and the inbox's first one.
pub const NEXT_HOUR: Period = Period::hours(1);

/// One that rests on an approval of `sealed`, and lets `max` more of this agent's requests through.
pub fn coverage(sealed: &Sealed, agent: &str, max: u32, language: Language) -> String {
    let say =
        |key: &str, x: String, y: String| language.say(key, &[("n", max.into()), ("x", x.into()), ("y", y.into())]);
    let condition = |(name, value): (&str, Option<&Json>)| {
        let look = sealed.fields.iter().find(|look| look.name == name);
        let part = name.strip_prefix('/').map(|pointer| pointer.replace('/', "."));
        let label = part.unwrap_or_else(|| look.map_or_else(|| label(name), label_of));
        match value.filter(|value| **value != Json::Null) {
            Some(value) => {
                let text = look
                    .filter(|_| !matches!(value, Json::Array(_)))
                    .map_or_else(|| value.to_text(), |look| look.show(value));
                say("cover-is", label, brief(&text, 80))
            }
            None => say("cover-absent", label, String::new()),
        }
    };
    let same = sealed.standing.as_ref().map_or(&[][..], |terms| terms.same.as_slice());
    let scope = sealed.scope.as_ref().map(|scope| say("cover-in-scope", brief(scope.as_str(), 255), String::new()));
    let conditions: Vec<_> =
        scope.into_iter().chain(compared(same, &sealed.content).into_iter().map(condition)).collect();
    let which = say("cover-which", label(&sealed.action), agent.into());
    if conditions.is_empty() {
        say("cover-any", which, String::new())
    } else {
        say("cover-where", which, conditions.join(", "))
    }
}
