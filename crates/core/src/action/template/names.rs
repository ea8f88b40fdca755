//! Which names a template reads, and whose they are.

use std::collections::BTreeSet;

use minijinja::machinery::{Instruction, get_compiled_template};

use crate::action::{Shape, given::Access, shape::Given};

/// The engine's own list misses some, such as those in `text[:50]` and `{% set price = price * 2 %}`.
pub(super) fn read_by(template: &minijinja::Template<'_, '_>, shape: &Shape) -> BTreeSet<String> {
    let instructions = &get_compiled_template(template).instructions;
    let (mut read, mut set) = (Vec::new(), vec!["loop", "self"]);
    for instruction in (0..).map_while(|index| instructions.get(index)) {
        match instruction {
            Instruction::Lookup(name) => read.push(*name),
            Instruction::StoreLocal(name) => set.push(*name),
            _ => {}
        }
    }
    let declared = shape.declared().unwrap_or_default();
    read.retain(|name| !set.contains(name) || declared.contains(name));
    read.into_iter().map(String::from).chain(template.undeclared_variables(false)).collect()
}

/// The gate's name that `name` is in this template, or nothing if it is the content's.
pub(super) fn resolve(
    template: &minijinja::Template<'_, '_>,
    name: &str,
    shape: &Shape,
) -> Result<Option<Given>, String> {
    let compiled = &get_compiled_template(template).instructions;
    let instructions: Vec<_> = (0..).map_while(|index| compiled.get(index)).collect();
    let mut meanings = Vec::new();
    for rest in (0..instructions.len()).map(|start| &instructions[start..]) {
        let [Instruction::Lookup(read), after @ ..] = rest else { continue };
        if *read == name {
            let meaning = shape.resolve(name, access(after))?;
            let path =
                after.iter().map_while(|next| if let Instruction::GetAttr(name) = next { Some(*name) } else { None });
            meaning.map_or(Ok(()), |given| shape.check_given(given, &path.collect::<Vec<_>>()))?;
            meanings.push(meaning);
        }
    }
    meanings.dedup();
    match meanings[..] {
        [] => shape.resolve(name, Access::Whole),
        [meaning] => Ok(meaning),
        _ => Err(format!("reads both the gate's `{name}` and the content's. One template can read only one of them")),
    }
}

/// How the value that was just looked up is used.
fn access<'a>(after: &[&'a Instruction<'_>]) -> Access<'a> {
    match after {
        [Instruction::GetAttr(member), ..] => Access::Dot(member),
        [Instruction::LoadConst(key), Instruction::GetItem, ..] => Access::Brackets(key.as_str().unwrap_or("0")),
        [Instruction::StoreLocal(_), ..] | [Instruction::Lookup(_), Instruction::GetItem, ..] => Access::Computed,
        _ => Access::Whole,
    }
}
