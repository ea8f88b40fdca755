//! A crate's modules, and where a path that one of them writes leads.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use quote::ToTokens;
use syn::{
    Attribute, Item, UseTree,
    parse::{ParseStream, Parser},
};

use super::paths::{self, Segments};

/// How many imports a name is followed through. Globs may import each other for ever.
const MAX_HOPS: usize = 8;

/// Each module under its path from the root. Those for tests are left out.
pub struct Crate(pub BTreeMap<Segments, Module>);

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub mentions: BTreeSet<Segments>,
    defined: BTreeSet<String>,
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
}

/// The modules that a path passes through, and whether it names the last of them or something inside.
struct Trail {
    modules: Vec<Segments>,
    is_module: bool,
}

impl Crate {
    pub fn read(root: &Path) -> Result<Self> {
        let mut this = Self(BTreeMap::new());
        this.add(Vec::new(), root, root.parent().unwrap_or(root), parse(root)?)?;
        Ok(this)
    }

    fn add(&mut self, name: Segments, file: &Path, folder: &Path, items: Vec<Item>) -> Result<()> {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items.into_iter().filter(|item| !is_for_tests(item)) {
            if let Item::Mod(child) = item {
                let word = child.ident.to_string();
                let folder = folder.join(word.trim_start_matches("r#"));
                let name = [name.as_slice(), &[word]].concat();
                let own = Some(folder.with_extension("rs")).filter(|own| own.exists()).unwrap_or(folder.join("mod.rs"));
                match child.content {
                    Some((_, items)) => self.add(name, file, &folder, items)?,
                    None => self.add(name, &own, &folder, parse(&own)?)?,
                }
                continue;
            }
            if let Item::Use(import) = &item {
                module.import(Vec::new(), &import.tree);
            }
            module.defined.extend(defined_by(&item));
            module.mentions.extend(paths::within(item.into_token_stream()));
        }
        self.0.insert(name, module);
        Ok(())
    }

    /// The first module on the way that is neither `from` nor an ancestor of it.
    pub fn target(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let trail = self.follow(from, path, MAX_HOPS)?;
        // A lone word that is a module's name is a variable.
        let is_variable = path.len() == 1 && trail.is_module;
        trail.modules.into_iter().find(|module| !is_variable && !from.starts_with(module))
    }

    /// Gives nothing for what is not in this crate.
    fn follow(&self, from: &[String], path: &[String], hops: usize) -> Option<Trail> {
        let mut trail = Trail { modules: vec![from.to_vec()], is_module: true };
        for (index, name) in path.iter().enumerate() {
            let here = trail.modules.last()?;
            match name.as_str() {
                _ if !trail.is_module => break,
                "self" => {}
                "crate" => trail.modules.push(Vec::new()),
                "super" => trail.modules.push(here.split_last()?.1.to_vec()),
                _ => match self.look_up(here, name, hops) {
                    Some(next) => trail = next.after(trail.modules),
                    None if index == 0 => return None,
                    None => trail.is_module = false,
                },
            }
        }
        Some(trail)
    }

    fn look_up(&self, here: &[String], name: &str, hops: usize) -> Option<Trail> {
        let (module, child, hops) = (self.0.get(here)?, [here, &[name.into()]].concat(), hops.checked_sub(1)?);
        let own = || Trail { modules: vec![here.to_vec()], is_module: false };
        if self.0.contains_key(&child) {
            Some(Trail { modules: vec![child], is_module: true })
        } else if module.defined.contains(name) {
            Some(own())
        } else if let Some(path) = module.imports.get(name) {
            Some(self.follow(here, path, hops).unwrap_or_else(own))
        } else {
            let sources = module.globs.iter().filter_map(|glob| self.follow(here, glob, hops));
            sources
                .filter(|source| source.is_module)
                .find_map(|source| Some(self.look_up(source.modules.last()?, name, hops)?.after(source.modules)))
        }
    }
}

impl Trail {
    fn after(self, earlier: Vec<Segments>) -> Self {
        Self { modules: [earlier, self.modules].concat(), ..self }
    }
}

impl Module {
    fn import(&mut self, prefix: Segments, tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix.as_slice(), &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.import(with(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(prefix.clone(), tree)),
            UseTree::Glob(_) => return self.globs.push(prefix),
            UseTree::Name(own) if own.ident == "self" => (prefix.last().cloned().unwrap_or_default(), prefix),
            UseTree::Name(item) => (item.ident.to_string(), with(&item.ident)),
            UseTree::Rename(item) => (item.rename.to_string(), with(&item.ident)),
        };
        self.imports.insert(name, path);
    }
}

fn parse(file: &Path) -> Result<Vec<Item>> {
    let read = || anyhow::Ok(syn::parse_file(&fs::read_to_string(file)?)?.items);
    read().with_context(|| format!("cannot read {}", file.display()))
}

fn is_for_tests(item: &Item) -> bool {
    let leading = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse::<proc_macro2::TokenStream>()?));
    let is_test = |attribute: &Attribute| attribute.meta.to_token_stream().to_string().replace(' ', "") == "cfg(test)";
    leading.parse2(item.to_token_stream()).is_ok_and(|(attributes, _)| attributes.iter().any(is_test))
}

fn defined_by(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
