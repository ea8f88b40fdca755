//! Content described by a JSON Schema: the operator's file, or an MCP tool's own.

mod defaults;
mod dialect;
mod effort;
mod instance;
mod keywords;
mod patterns;

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde_json::Value;

pub use self::dialect::modernised;
pub(super) use self::dialect::ordered;
use self::{effort::Effort, instance::Exact};
use crate::{
    Json,
    json::Object,
    refusal::Flaws,
    revision::{FieldLook, FieldType},
    weight,
};

const COMPOSING: [&str; 4] = ["allOf", "anyOf", "oneOf", "$ref"];
pub(super) const COMPARE_WITH: &str = "x-compare-with";
const MAX_BACKTRACKS: usize = 100_000;
/// A check is quick while the content's weight, times the size of the largest pattern, stays below this.
const QUICK: usize = 500_000;
/// What the other keywords count for in that.
const LEAST_COST: usize = 16;

pub(super) struct Schema {
    written: Json,
    /// The same, with floats for numbers.
    document: Value,
    validator: Validator<Exact>,
    /// For a tool a blank is a value like any other, as when it is to write an empty file.
    is_of_tool: bool,
    largest_pattern: usize,
    name_cost: usize,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Schema({})", self.written)
    }
}

impl Schema {
    pub fn compile(written: Json) -> Result<Self, String> {
        let (document, options) = keywords::prepare(&written);
        check_is_of_object(&document)?;
        // This engine takes linear time.
        let options = patterns::metered(options, &written, |all| all.with_pattern_options(PatternOptions::regex()));
        let options = options.should_validate_formats(true);
        let validator = options.build(&document).map_err(|error| {
            let place = Some(error.instance_path().as_str()).filter(|path| !path.is_empty()).unwrap_or("its top");
            format!("is not a usable JSON Schema at {place}: {error}. It must be self-contained, with no look-around in patterns")
        })?;
        Ok(Self::new(written, document, validator, false))
    }

    fn new(written: Json, document: Value, validator: Validator<Exact>, is_of_tool: bool) -> Self {
        let (largest_pattern, name_cost) = (patterns::largest(&written), patterns::name_cost(&written));
        Self { written, document, validator, is_of_tool, largest_pattern, name_cost }
    }

    /// The operator cannot mend a tool's schema, so look-around is allowed, and formats are left to the tool.
    pub fn of_tool(written: Json) -> Result<Self, String> {
        let mut written = modernised(written);
        let (mut document, options) = keywords::prepare(&written);
        check_is_of_object(&document)?;
        // Most schemas are silent on other properties, and their tools ignore them: a reviewer would approve an
        // argument that has no effect.
        let opening = ["additionalProperties", "patternProperties", "unevaluatedProperties", "if", "dependentSchemas"];
        if document.get("properties").is_some() && !has_any(&document, &COMPOSING) && !has_any(&document, &opening) {
            document["additionalProperties"] = false.into();
            written
                .as_object_mut()
                .into_iter()
                .for_each(|top| top.extend([("additionalProperties".into(), Json::Bool(false))]));
        }
        let options = patterns::metered(options.should_validate_formats(false), &written, |all| {
            all.with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS))
        });
        let validator = options.build(&document).map_err(|error| format!("cannot be used: {error}"))?;
        Ok(Self::new(written, document, validator, true))
    }

    pub fn document(&self) -> Json {
        self.written.clone()
    }

    /// The content as a tool is to get it.
    pub fn arguments(&self, content: &Object) -> Object {
        let mut arguments = content.clone();
        if self.is_of_tool {
            defaults::drop_default_nulls(&self.written, &mut arguments);
        }
        arguments
    }

    fn properties(&self) -> Option<&serde_json::Map<String, Value>> {
        self.document.get("properties")?.as_object()
    }

    /// The names that templates and rules may use, where the schema lists them in one place.
    pub fn declared(&self) -> Option<Vec<&str>> {
        let composed = has_any(&self.document, &COMPOSING);
        Some(self.properties().filter(|_| !composed)?.keys().map(String::as_str).collect())
    }

    pub fn looks(&self) -> Vec<FieldLook> {
        let look = |(name, property): (&String, &Value)| FieldLook {
            name: name.clone(),
            kind: property["type"].as_str().map_or(FieldType::Json, |kind| match kind {
                "string" => FieldType::Text,
                other => other.parse().unwrap_or(FieldType::Json),
            }),
            label: property["title"].as_str().map(String::from),
            unit: None,
            scale: None,
            // A tool's server knows nothing of the operator's facts.
            compare_with: property
                .get(COMPARE_WITH)
                .filter(|_| !self.is_of_tool)
                .map(|fact| fact.as_str().unwrap_or("").into()),
            editable: property["x-editable"] == true,
        };
        self.properties().into_iter().flatten().map(look).collect()
    }

    pub fn is_slow_for(&self, content: &Json) -> bool {
        weight::of(content).saturating_mul(self.largest_pattern.max(self.name_cost).max(LEAST_COST)) > QUICK
    }

    pub fn check(&self, content: &Object, flaws: &mut Flaws) -> Vec<String> {
        let required = self.document["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_missing = |name: &&str| content.get(*name).is_none_or(|value| value.is_blank() && !self.is_of_tool);
        let missing: Vec<_> = required.filter(is_missing).map(String::from).collect();
        if !content.values().all(has_exact_numbers) {
            flaws.add("content", "has a number too large to check against the schema");
            return missing;
        }
        let mut instance = self.arguments(content);
        instance.retain(|name, _| !missing.contains(name));
        let instance = Json::from(instance);
        let (mut errors, spent) = effort::bounded(weight::of(&instance), self.name_cost, || {
            self.validator.iter_errors(&instance).collect::<Vec<_>>()
        });
        if let Some(effort) = spent {
            // Errors multiply only among alternatives, so those up to the first such are sound.
            let has_alternatives = |error: &jsonschema::ValidationError<'_>| {
                matches!(error.kind(), ValidationErrorKind::AnyOf { .. } | ValidationErrorKind::OneOfNotValid { .. })
            };
            let sound = errors.iter().position(has_alternatives).map_or(errors.len(), |first| first + 1);
            let (sound, problem) = match effort {
                Effort::Errors => (sound, "does not fit the action's schema, in more ways than can be listed"),
                Effort::Steps => (0, "takes too many steps to check against the action's schema. Make it smaller"),
                Effort::Matching => (0, "has too much text to check against a `pattern` of the action's schema"),
            };
            errors.truncate(sound);
            flaws.add("content", problem);
        }
        for error in errors {
            let path = format!("content{}", error.instance_path().as_str().replace('/', "."));
            match error.kind() {
                ValidationErrorKind::Required { property }
                    if path == "content" && missing.iter().any(|name| property == name) => {}
                ValidationErrorKind::AdditionalProperties { unexpected } => {
                    unexpected
                        .iter()
                        .for_each(|name| flaws.add(format!("{path}.{name}"), "is not in the action's schema"));
                }
                _ => flaws.add(path, format!("does not fit the action's schema: {}", error.masked())),
            }
        }
        missing
    }
}

fn has_exact_numbers(value: &Json) -> bool {
    match value {
        Json::Number(number) => number.exact().is_some() && number.digits().parse().is_ok_and(f64::is_finite),
        Json::Array(items) => items.iter().all(has_exact_numbers),
        Json::Object(object) => object.values().all(has_exact_numbers),
        _ => true,
    }
}

fn check_is_of_object(document: &Value) -> Result<(), String> {
    if !document.is_object() || document.get("type").is_some_and(|kind| kind != "object") {
        return Err(r#"must describe an object. Set its "type" to "object""#.into());
    }
    Ok(())
}

fn has_any(document: &Value, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| document.get(keyword).is_some())
}
