//! Tools' schemas as real servers write them: in older drafts, in OpenAPI's manner, and in no fixed order.

use crate::{Json, json::Object};

/// Their values are a schema, or a list of them.
const NESTED: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Their values are tables of schemas.
const NAMED: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Lists whose order means nothing.
const SETS: [&str; 6] = ["required", "enum", "type", "allOf", "anyOf", "oneOf"];

fn subschemas(schema: &mut Object) -> impl Iterator<Item = &mut Object> {
    let values = schema.iter_mut().flat_map(|(keyword, value)| -> Vec<&mut Json> {
        if NAMED.contains(&keyword.as_str()) {
            value.as_object_mut().into_iter().flat_map(|named| named.values_mut()).collect()
        } else if !NESTED.contains(&keyword.as_str()) {
            Vec::new()
        } else if let Json::Array(list) = value {
            list.iter_mut().collect()
        } else {
            vec![value]
        }
    });
    values.filter_map(Json::as_object_mut)
}

/// The same schema with its sets in one order, since servers often build them from hash tables.
pub fn ordered(mut schema: Json) -> Json {
    fn order(schema: &mut Object) {
        subschemas(schema).for_each(order);
        for keyword in SETS {
            if let Some(Json::Array(set)) = schema.get_mut(keyword) {
                set.sort_by_cached_key(Json::canonical);
            }
        }
    }
    schema.as_object_mut().into_iter().for_each(order);
    schema
}

/// Rewrites what a schema has taken from another dialect than the one that it declares. Validators refuse such a mix,
/// and so do the models' providers.
pub fn modernised(mut schema: Json) -> Json {
    let draft = schema.get("$schema").and_then(Json::as_str).unwrap_or("");
    let (takes_flags, takes_tuples) = (draft.contains("draft-04"), !draft.is_empty() && !draft.contains("2020-12"));
    let mut pending: Vec<_> = schema.as_object_mut().into_iter().collect();
    while let Some(part) = pending.pop() {
        if !takes_flags {
            mend_bounds(part);
        }
        if !takes_tuples {
            mend_tuple(part);
        }
        mend_required(part);
        mend_nullable(part);
        pending.extend(subschemas(part));
    }
    schema
}

/// In draft 4 and OpenAPI 3.0, `exclusiveMinimum` is a flag beside the bound.
fn mend_bounds(schema: &mut Object) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(&Json::Bool(is_exclusive)) = schema.get(flag) else { continue };
        schema.shift_remove(flag);
        if is_exclusive && let Some(limit) = schema.shift_remove(bound) {
            schema.insert(flag.into(), limit);
        }
    }
}

fn mend_tuple(schema: &mut Object) {
    if matches!(schema.get("items"), Some(Json::Array(_))) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            let moved = schema.shift_remove(old);
            schema.extend(moved.map(|value| (new.into(), value)));
        }
    }
}

/// In draft 3, `required` is a flag on the property. Go writes an empty list as null.
fn mend_required(schema: &mut Object) {
    let mut required = if let Some(Json::Array(names)) = schema.get("required") {
        names.clone()
    } else {
        schema.shift_remove("required");
        Vec::new()
    };
    for (name, property) in schema.get("properties").and_then(Json::as_object).into_iter().flatten() {
        if property.get("required") == Some(&Json::Bool(true)) && !required.contains(&name.as_str().into()) {
            required.push(name.as_str().into());
        }
    }
    if !required.is_empty() {
        schema.insert("required".into(), Json::Array(required));
    }
}

fn mend_nullable(schema: &mut Object) {
    if schema.get("nullable") == Some(&Json::Bool(true))
        && let Some(kind @ Json::String(_)) = schema.get_mut("type")
        && kind.as_str() != Some("null")
    {
        *kind = Json::Array(vec![kind.clone(), "null".into()]);
    }
}
