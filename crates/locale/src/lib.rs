//! The words of every surface, in each language. They are in `messages/`, as Fluent messages.

use std::sync::LazyLock;

use fluent_bundle::{FluentArgs, FluentResource, FluentValue, concurrent::FluentBundle};
use visto_core::{Period, words};

words! {
    pub enum Language {
        English = "en",
        Spanish = "es",
    }
}

static BUNDLES: LazyLock<Vec<FluentBundle<FluentResource>>> = LazyLock::new(|| {
    let bundle = |language: &Language| {
        let mut bundle = FluentBundle::new_concurrent(language.as_str().parse().into_iter().collect());
        // The marks would be taken for hidden characters.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(
            FluentResource::try_new(language.source().into()).unwrap_or_else(|(part, _)| part),
        );
        bundle
    };
    Language::ALL.iter().map(bundle).collect()
});

impl Language {
    fn source(self) -> &'static str {
        match self {
            Self::English => concat!(include_str!("../messages/en.ftl"), include_str!("../messages/cards/en.ftl")),
            Self::Spanish => concat!(include_str!("../messages/es.ftl"), include_str!("../messages/cards/es.ftl")),
        }
    }

    /// The best fit for an `Accept-Language` header, or else English.
    pub fn accepted(header: &str) -> Self {
        let weigh = |range: &str| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok().filter(|weight| *weight > 0.0)?;
            Some((tag.trim().split('-').next()?.parse::<Self>().ok()?, weight))
        };
        let best = header.split(',').filter_map(weigh).reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.map_or(Self::English, |(language, _)| language)
    }

    /// The message, or nothing if there is none by that key.
    pub fn find(self, key: &str, values: &[(&str, FluentValue<'_>)]) -> Option<String> {
        let bundle = BUNDLES.get(self as usize)?;
        let values: FluentArgs<'_> = values.iter().cloned().collect();
        Some(bundle.format_pattern(bundle.get_message(key)?.value()?, Some(&values), &mut Vec::new()).into())
    }

    /// The message, or its key in brackets if there is none.
    pub fn say(self, key: &str, values: &[(&str, FluentValue<'_>)]) -> String {
        self.find(key, values).unwrap_or_else(|| format!("[[{key}]]"))
    }

    /// Such as "23 hours". It rounds down, so that nobody is promised time that they do not have.
    pub fn length(self, period: Period) -> String {
        let (key, count) = match period.0.saturating_abs() / 1000 {
            seconds @ ..60 => ("seconds", seconds),
            seconds @ ..7200 => ("minutes", seconds / 60),
            seconds @ ..172_800 => ("hours", seconds / 3600),
            seconds => ("days", seconds / 86_400),
        };
        self.say(key, &[("n", count.into())])
    }

    /// Such as "in 23 hours" or "5 minutes ago".
    pub fn distance(self, from_now: Period) -> String {
        let key = match from_now.0 {
            1.. => "time-in",
            -59_999..=0 => "time-now",
            _ => "time-ago",
        };
        self.say(key, &[("x", self.length(from_now).into())])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    /// Each key, with the variables that its first line uses.
    fn keys(language: Language) -> BTreeMap<&'static str, BTreeSet<&'static str>> {
        let variables =
            |text: &'static str| text.split('$').skip(1).filter_map(|rest| rest.split(' ').next()).collect();
        let entries = language.source().lines().filter(|line| line.starts_with(char::is_alphabetic));
        entries.filter_map(|line| line.split_once(" =")).map(|(key, text)| (key, variables(text))).collect()
    }

    #[test]
    fn every_language_has_the_same_messages() {
        for language in Language::ALL {
            assert!(FluentResource::try_new(language.source().into()).is_ok(), "{language} does not parse");
            assert_eq!(keys(*language), keys(Language::English));
        }
    }

    #[test]
    fn every_message_that_a_template_names_exists() {
        let (known, mut named) = (keys(Language::English), 0);
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../web/templates")).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            for call in ["v.t(\"", "v.with(\"", "v.with2(\"", "v.count(\""] {
                for key in text.split(call).skip(1).filter_map(|rest| rest.split('"').next()) {
                    assert!(known.contains_key(key), "{key} is missing");
                    named += 1;
                }
            }
        }
        assert!(named > 100);
    }

    #[test]
    fn the_browser_s_weights_choose_the_language() {
        for header in ["es", "es-MX,es;q=0.9,en;q=0.8", "fr, en;q=0.2, ES;q=0.5"] {
            assert_eq!(Language::accepted(header), Language::Spanish, "{header}");
        }
        for header in ["", "*", "en,es", "es;q=0", "fr", "es;q=x"] {
            assert_eq!(Language::accepted(header), Language::English, "{header}");
        }
    }
}
