//! Statements, values and rows, as both databases understand them.
//!
//! Parameters are `?1`, `?2` and so on. Tables and functions are written `visto.name`. A comment that starts with
//! `/*FOR ` is a locking clause, which only PostgreSQL needs.

use std::{borrow::Cow, fmt::Write};

use visto_core::{Timestamp, id::RequestId};

use crate::{Conflict, Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone)]
pub struct Statement {
    /// Fixed text is prepared once; text that was built is not kept.
    pub sql: Cow<'static, str>,
    pub values: Vec<Value>,
    /// What it means if the statement finds or changes no row. The transaction then fails.
    pub guard: Option<Conflict>,
    /// It may take long, so it must not run on a thread that serves calls.
    pub is_heavy: bool,
    /// See [`Statement::bulky`].
    pub is_bulky: bool,
    /// See [`Statement::walk`].
    pub is_walk: bool,
    /// See [`Statement::shared`].
    pub is_shared: bool,
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self {
            sql: sql.into(),
            values: Vec::new(),
            guard: None,
            is_heavy: false,
            is_bulky: false,
            is_walk: false,
            is_shared: false,
        }
    }

    /// A statement that the driver may run once for many callers, who then neither see nor lock each other's rows.
    ///
    /// If guarded, it touches at most one row. It has a parameter, though none after `ON CONFLICT`, and an update has no
    /// subquery before its `WHERE`.
    pub fn shared(sql: &'static str) -> Self {
        Self { is_shared: true, ..Self::new(sql) }
    }

    /// A query that must follow indexes and stop early, whatever the planner believes about the tables.
    ///
    /// Each table needs a condition or an order that an index serves. Otherwise PostgreSQL adds so large a penalty to
    /// every plan that they all look alike to it, and it may read all requests.
    pub fn walk(sql: String) -> Self {
        Self { is_walk: true, ..Self::new(sql).heavy() }
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn or(self, conflict: Conflict) -> Self {
        Self { guard: Some(conflict), ..self }
    }

    pub fn heavy(self) -> Self {
        Self { is_heavy: true, ..self }
    }

    /// A query for a value that may have megabytes.
    pub fn bulky(self) -> Self {
        Self { is_bulky: true, ..self.heavy() }
    }

    pub fn push(&mut self, sql: &str) -> &mut Self {
        self.sql.to_mut().push_str(sql);
        self
    }

    /// Appends a parameter that stands for `value`.
    pub fn push_value(&mut self, value: impl Into<Value>) -> &mut Self {
        self.values.push(value.into());
        let _ = write!(self.sql.to_mut(), "?{}", self.values.len());
        self
    }

    /// Appends `(a, b, …)`. There must be at least one value.
    pub fn push_list<V: Into<Value>>(&mut self, values: impl IntoIterator<Item = V>) -> &mut Self {
        for (index, value) in values.into_iter().enumerate() {
            self.push(if index == 0 { "(" } else { ", " }).push_value(value);
        }
        self.push(")")
    }
}

macro_rules! values {
    ($($type:ty => |$name:ident| $value:expr),+ $(,)?) => {
        $(impl From<$type> for Value {
            fn from($name: $type) -> Self {
                $value
            }
        })+
    };
}

values! {
    i64 => |number| Self::Integer(number),
    u32 => |number| Self::Integer(number.into()),
    usize => |number| Self::Integer(i64::try_from(number).unwrap_or(i64::MAX)),
    Timestamp => |time| Self::Integer(time.0),
    String => |text| Self::Text(text),
    &str => |text| Self::Text(text.into()),
    &RequestId => |id| Self::Text(id.as_str().into()),
    Vec<u8> => |bytes| Self::Bytes(bytes),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Gives its columns from left to right.
#[derive(Debug)]
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    #[expect(clippy::should_implement_trait, reason = "each column has a type of its own")]
    pub fn next<T: FromValue>(&mut self) -> Result<T> {
        self.0.next().and_then(T::from_value).ok_or_else(|| Error::Corrupt("a column holds an unexpected value".into()))
    }

    /// Passes as many columns as have been taken from `other`, a row of the same query.
    pub fn catch_up_with(&mut self, other: &Self) {
        while self.0.len() > other.0.len() {
            self.0.next();
        }
    }

    pub fn into_values(self) -> Vec<Value> {
        self.0.collect()
    }
}

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! columns {
    ($($type:ty: $pattern:pat => $value:expr),+ $(,)?) => {
        $(impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                if let $pattern = value { $value } else { None }
            }
        })+
    };
}

columns! {
    i64: Value::Integer(number) => Some(number),
    u32: Value::Integer(number) => number.try_into().ok(),
    Timestamp: Value::Integer(number) => Some(Self(number)),
    String: Value::Text(text) => Some(text),
    RequestId: Value::Text(text) => Self::parse(&text),
    Vec<u8>: Value::Bytes(bytes) => Some(bytes),
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}
