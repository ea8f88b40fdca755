//! Content described by the operator's JSON Schema file.

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde_json::Value;

use super::FieldType;
use crate::{
    Json,
    json::{self, Object},
    refusal::Flaws,
    revision::FieldLook,
};

#[derive(Debug)]
pub(super) struct Schema {
    document: Value,
    validator: Validator,
}

impl Schema {
    pub fn compile(document: Value) -> Result<Self, String> {
        if !document.is_object() || document.get("type").is_some_and(|kind| kind != "object") {
            return Err(r#"must describe an object. Set its "type" to "object""#.into());
        }
        // This engine takes linear time, so no pattern lets an agent's text stall the gate.
        let options = jsonschema::options().should_validate_formats(true).with_pattern_options(PatternOptions::regex());
        let validator = options.build(&document).map_err(|error| {
            format!("is not a usable JSON Schema: {error}. It must be self-contained, with no look-around in patterns")
        })?;
        Ok(Self { document, validator })
    }

    pub fn document(&self) -> Json {
        Json::parse(&json::to_bytes(&self.document)).unwrap_or_default()
    }

    fn properties(&self) -> Option<&serde_json::Map<String, Value>> {
        self.document.get("properties")?.as_object()
    }

    /// The names that templates and rules may use, where the schema lists them in one place.
    pub fn declared(&self) -> Option<Vec<&str>> {
        let composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| self.document.get(keyword).is_some());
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
            editable: property["x-editable"] == true,
        };
        self.properties().into_iter().flatten().map(look).collect()
    }

    pub fn check(&self, content: &Object, flaws: &mut Flaws) -> Vec<String> {
        let required = self.document["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let missing: Vec<_> =
            required.filter(|name| content.get(*name).is_none_or(Json::is_blank)).map(String::from).collect();
        let Ok(mut instance) = serde_json::from_slice::<serde_json::Map<String, Value>>(&json::to_bytes(content))
        else {
            flaws.add("content", "has a number too large to check against the schema");
            return missing;
        };
        instance.retain(|name, _| !missing.contains(name));
        for error in self.validator.iter_errors(&instance.into()) {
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
