//! Reads a body or a query into the type that documents it. It goes on past a bad field, so that one refusal names
//! them all.

mod shape;

use std::{any::TypeId, collections::BTreeMap, sync::Arc};

use parking_lot::RwLock;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use utoipa::{IntoParams, ToSchema};
use visto_core::{
    Json, Period, Refusal,
    json::{self, Object},
    refusal::Flaws,
};
pub use visto_gate::make_room;

pub use self::shape::Shape;

/// What the server takes for the wire types' seconds, which may have a fraction.
#[derive(Clone, Copy, Deserialize)]
pub struct Seconds(f64);

impl From<Seconds> for Period {
    fn from(Seconds(seconds): Seconds) -> Self {
        Self((seconds * 1000.0).round() as i64)
    }
}

/// In `value`, a bad field is absent or, if it is required, empty.
pub struct Input<T> {
    pub value: T,
    pub flaws: Flaws,
}

impl<T: DeserializeOwned + 'static> Input<T> {
    /// An empty body has no fields.
    pub fn of_body(bytes: &[u8]) -> Result<Self, Refusal>
    where
        T: ToSchema,
    {
        let shape = shape_of::<T>(|| {
            let mut named = Vec::new();
            T::schemas(&mut named);
            Shape::new(&json!(T::schema()), &named.into_iter().map(|(name, schema)| (name, json!(schema))).collect())
        });
        match if bytes.is_empty() { Object::new().into() } else { Json::parse(bytes)? } {
            Json::Object(object) => Self::of_object(*object, &shape, Flaws::default()),
            _ => Err(Refusal::invalid("body", "must be a JSON object")),
        }
    }

    /// An empty parameter is absent, since that is how forms and templates leave one out.
    pub fn of_query(query: &str) -> Result<Self, Refusal>
    where
        T: IntoParams,
    {
        let shape = shape_of::<T>(|| {
            let parameters: Vec<Value> = T::into_params(|| None).iter().map(|parameter| json!(parameter)).collect();
            let required: Vec<_> =
                parameters.iter().filter(|one| one["required"] == true).map(|one| &one["name"]).collect();
            let property = |one: &Value| Some((one["name"].as_str()?.to_owned(), one["schema"].clone()));
            let properties: Map<_, _> = parameters.iter().filter_map(property).collect();
            Shape::new(&json!({ "type": "object", "properties": properties, "required": required }), &Map::new())
        });
        let (mut object, mut flaws) = (Object::new(), Flaws::default());
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            if object.insert(name.to_string(), shape.read_parameter(&name, &value)).is_some() {
                flaws.add(name, "is given twice");
            }
        }
        Self::of_object(object, &shape, flaws)
    }

    pub fn of_object(mut object: Object, shape: &Shape, mut flaws: Flaws) -> Result<Self, Refusal> {
        shape.check_fields(&mut object, "", &mut flaws);
        match serde_json::from_slice(&json::append(Vec::with_capacity(1024), &object)) {
            Ok(value) => Ok(Self { value, flaws }),
            Err(error) => flaws.check().and(Err(Refusal::invalid("body", format!("cannot be read: {error}")))),
        }
    }

    /// Refuses if any field was bad.
    pub fn finish(mut self) -> Result<T, Refusal> {
        self.flaws.check().map(|()| self.value)
    }
}

/// Each type's shape is worked out once.
fn shape_of<T: 'static>(new: impl FnOnce() -> Shape) -> Arc<Shape> {
    static SHAPES: RwLock<BTreeMap<TypeId, Arc<Shape>>> = RwLock::new(BTreeMap::new());
    let known = SHAPES.read().get(&TypeId::of::<T>()).cloned();
    known.unwrap_or_else(|| SHAPES.write().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(new())).clone())
}

/// Reads an optional text further, noting what is wrong with it.
pub fn parse<T>(
    flaws: &mut Flaws,
    field: &str,
    text: Option<&str>,
    read: impl FnOnce(&str) -> Result<T, String>,
) -> Option<T> {
    flaws.note(field, read(text.filter(|_| !flaws.has(field))?))
}

/// Whether a browser that is sent there stays on this site.
pub fn is_own_path(path: &str) -> bool {
    let is_plain = path.len() <= 2000 && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    is_plain && path.starts_with('/') && !path.starts_with("//")
}

/// A short string, such as a key.
pub fn name(text: &str) -> Result<String, String> {
    visto_core::authority::check_name(text).map(|()| text.into())
}

/// The core's word for one of the wire's.
pub fn word<T: std::str::FromStr<Err = String>>(field: &str, word: impl ToString) -> Result<T, Refusal> {
    word.to_string().parse().map_err(|problem| Refusal::invalid(field, problem))
}

/// The core's JSON for the wire's.
pub fn content(json: &visto_client::Json) -> Result<Json, Refusal> {
    Json::parse(json.as_str().as_bytes())
}
