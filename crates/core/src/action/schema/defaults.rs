//! Many tools declare an optional argument as `{"type": "string", "default": null}`, and models then send that null.
//! The tool's own check would refuse it, and leaving it out means the same.

use crate::{Json, json::Object};

/// Of the parts of a schema that are followed for one value, since references can form a circle.
const MOST_PARTS: usize = 32;

/// Takes those nulls out of `arguments`.
pub fn drop_default_nulls(schema: &Json, arguments: &mut Object) {
    in_object(schema, &parts(schema, vec![schema]), arguments);
}

fn in_object(root: &Json, schemas: &[&Json], object: &mut Object) {
    object.retain(|name, value| {
        let own = parts(root, schemas.iter().filter_map(|schema| schema.get("properties")?.get(name)).collect());
        let is_required = || schemas.iter().any(|schema| lists(schema, "required", &name.as_str().into()));
        in_value(root, &own, value);
        *value != Json::Null || !is_default_but_refused(&own) || is_required()
    });
}

fn in_value(root: &Json, schemas: &[&Json], value: &mut Json) {
    match value {
        _ if schemas.is_empty() => {}
        Json::Object(object) => in_object(root, schemas, object),
        Json::Array(items) => {
            let own = parts(root, schemas.iter().filter_map(|schema| schema.get("items")).collect());
            items.iter_mut().for_each(|item| in_value(root, &own, item));
        }
        _ => {}
    }
}

fn is_default_but_refused(schemas: &[&Json]) -> bool {
    let has = |keyword| schemas.iter().any(|schema| schema.get(keyword).is_some());
    let takes_null = |schema: &&Json| lists(schema, "type", &"null".into()) || lists(schema, "enum", &Json::Null);
    schemas.iter().any(|schema| schema.get("default") == Some(&Json::Null))
        && (has("type") || has("enum"))
        && !schemas.iter().any(takes_null)
}

fn lists(schema: &Json, keyword: &str, value: &Json) -> bool {
    schema.get(keyword).is_some_and(|listed| listed.items().contains(value))
}

/// These schemas, with those that they refer to or are composed of.
fn parts<'a>(root: &'a Json, mut schemas: Vec<&'a Json>) -> Vec<&'a Json> {
    for index in 0..MOST_PARTS {
        let Some(&schema) = schemas.get(index) else { break };
        let path = schema.get("$ref").and_then(|reference| reference.as_str()?.strip_prefix('#'));
        schemas.extend(path.and_then(|path| path.split('/').skip(1).try_fold(root, Json::get)));
        schemas.extend(["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)).flat_map(Json::items));
    }
    schemas.truncate(MOST_PARTS);
    schemas
}
