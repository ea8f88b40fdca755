//! `arrived_when`: whether the receiver's answer to `confirm` shows that a message is there.

use super::{Condition, Shape, shape::Content};
use crate::{Json, delivery::Finding, json::Object, revision::FieldType};

pub struct ArrivedWhen(Condition);

impl ArrivedWhen {
    /// The error continues a sentence that starts with the setting's key.
    pub fn compile(source: &str) -> Result<Self, String> {
        let json = |name| (name, FieldType::Json);
        let names = [("status", FieldType::Integer), json("body"), json("content"), json("visto")];
        let condition = Condition::compile(source, &names)?;
        if !condition.reads("status") && !condition.reads("body") {
            return Err("must read `status` or `body`, as in `body.data | length > 0`".into());
        }
        Ok(Self(condition))
    }

    /// A slip would otherwise show only once a message is in doubt.
    pub(super) fn check_fields(&self, shape: &Shape) -> Result<(), String> {
        let Content::Fields(fields) = &shape.content else { return Ok(()) };
        let unknown = self.0.members_of("content").into_iter().find(|name| !fields.contains_key(name));
        unknown.map_or(Ok(()), |name| Err(format!("names `content.{name}`, which is not a declared field")))
    }

    /// `body` is the answer's JSON, or else its text. The error is why the answer tells nothing.
    pub fn judge(&self, status: u16, body: &Json, content: &Json, key: &str) -> Result<Finding, String> {
        match status {
            200..=299 => {}
            404 | 410 if self.0.reads("status") => {}
            404 | 410 => return Ok(Finding::Absent),
            // `status != 404` is true of an outage too.
            _ => return Err(format!("The destination answered {status}.")),
        }
        // And `not body.error` is true of a page of maintenance.
        let lacks_members = self.0.looks_into("body") && !matches!(body, Json::Object(_) | Json::Array(_));
        if lacks_members && status < 300 {
            return Err("The answer is not the JSON that `arrived_when` reads.".into());
        }
        let values = Object::from([
            ("status".into(), u32::from(status).into()),
            ("body".into(), body.clone()),
            ("content".into(), content.clone()),
            ("visto".into(), Object::from([("key".into(), key.into())]).into()),
        ]);
        match self.0.holds(&values) {
            Ok(true) => Ok(Finding::Arrived),
            Ok(false) => Ok(Finding::Absent),
            Err(problem) => Err(format!("`arrived_when` cannot be evaluated: {problem}.")),
        }
    }
}
