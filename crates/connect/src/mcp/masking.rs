//! Masks a tool's definition. Its name and its schema say how to call it, so they stay as the server gave them.

use visto_core::{Json, json::Object};
use visto_gate::Mask;

/// Tables whose keys are the server's own names, and whose values are schemas.
const NAMED_SCHEMAS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// For readers, and of no weight in validation.
const PROSE: [&str; 7] = ["title", "description", "default", "examples", "$comment", "_meta", "icons"];
const STRUCTURE: [&str; 12] = [
    "name",
    "type",
    "required",
    "dependentRequired",
    "format",
    "pattern",
    "$ref",
    "$id",
    "$anchor",
    "$schema",
    "$dynamicRef",
    "x-mcp-header",
];

pub(super) fn mask_definition(mask: &Mask, part: Json) -> Json {
    match part {
        Json::Array(items) => Json::Array(items.into_iter().map(|item| mask_definition(mask, item)).collect()),
        Json::Object(object) => map_values(*object, |key, value| match value {
            Json::Object(named) if NAMED_SCHEMAS.contains(&key) => {
                map_values(*named, |_, schema| mask_definition(mask, schema))
            }
            _ if STRUCTURE.contains(&key) => value,
            _ if PROSE.contains(&key) => mask.json(value),
            _ => mask_definition(mask, value),
        }),
        // Such as one of an `enum`.
        Json::String(text) => Json::String(mask.word(text)),
        other => other,
    }
}

fn map_values(object: Object, change: impl Fn(&str, Json) -> Json) -> Json {
    let changed = object.into_iter().map(|(key, value)| {
        let value = change(&key, value);
        (key, value)
    });
    changed.collect::<Object>().into()
}
