//! A condition in the language of rules, over named values that are not an action's content.

use super::{
    Shape, Values,
    expression::{Binary, Expression},
    shape::{Content, Given},
};
use crate::{json::Object, revision::FieldType};

#[derive(Debug, Clone)]
pub struct Condition {
    expression: Expression,
    shape: Shape,
}

impl Condition {
    /// The error continues a sentence that starts with the setting's key.
    pub fn compile(source: &str, names: &[(&str, FieldType)]) -> Result<Self, String> {
        let field = |(name, kind): &(&str, FieldType)| {
            serde_json::from_value(serde_json::json!({ "type": kind })).map(|field| (name.to_string(), field))
        };
        let fields = names.iter().map(field).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        let shape = Shape { content: Content::Fields(fields), ..Shape::default() };
        let expression = Expression::compile(source, &shape)
            .map_err(|problem| problem.replace("a declared field. Declare it, or use", "known here. Use"))?;
        if expression.reads(Given::Request) {
            return Err("names `request`, which is not known here".into());
        }
        Ok(Self { expression, shape })
    }

    pub fn holds(&self, values: &Object) -> Result<bool, String> {
        self.expression.holds(Values::of(&self.shape, values))
    }

    pub fn reads(&self, name: &str) -> bool {
        self.expression.any_part(&|part| is_name(part, name))
    }

    /// The members of that value that it reads by name.
    pub(super) fn members_of(&self, name: &str) -> Vec<String> {
        let found = std::cell::RefCell::new(Vec::new());
        self.expression.any_part(&|part| {
            if let Expression::Binary(Binary::Member, whole, member) = part
                && let Expression::Constant(member) = &**member
                && is_name(whole, name)
            {
                found.borrow_mut().extend(member.as_str().map(String::from));
            }
            false
        });
        found.into_inner()
    }

    /// Whether it reads a member or an item of that value.
    pub fn looks_into(&self, name: &str) -> bool {
        self.expression
            .any_part(&|part| matches!(part, Expression::Binary(Binary::Member, whole, _) if is_name(whole, name)))
    }
}

fn is_name(expression: &Expression, name: &str) -> bool {
    matches!(expression, Expression::Field(field) if field == name)
}
