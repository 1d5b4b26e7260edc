//! The top-level modules of the core form layers, and each may use only earlier ones.
//!
//! The check reads the sources, unit tests included. It follows every path that starts with
//! `crate::`, `$crate::`, `super::` or `self::`, and resolves re-exports through `lib.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The layers, earliest first. Modules of one layer may not use each other, except in the first.
const LAYERS: &[&[&str]] = &[
    &["error", "control", "params", "random", "limits", "parallel", "sort"],
    &["kernels"],
    &["linalg"],
    &["values"],
    &["text"],
    &["file"],
    &["data"],
    &["model"],
    &["sgd", "tree", "retrieval"],
    &["fm", "neural", "ratings", "recommender", "forest", "boost", "lars"],
    &["cascade"],
    &["auto"],
    &["kinds"],
];

/// The text of each source file, by its path below `rust/core`.
type Sources = BTreeMap<String, String>;
/// A path from the crate's root, as its segments.
type ItemPath<'a> = Vec<&'a str>;

#[test]
fn the_core_keeps_to_its_layers() {
    let core = Path::new(option_env!("CARGO_MANIFEST_DIR").unwrap_or(".")).join("rust/core");
    let mut sources = Sources::new();
    read_sources(&core, "", &mut sources);
    let violations = violations(&sources);
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

fn read_sources(folder: &Path, prefix: &str, sources: &mut Sources) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = format!("{prefix}{}", path.file_name().unwrap().to_str().unwrap());
        if path.is_dir() {
            read_sources(&path, &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, std::fs::read_to_string(path).unwrap());
        }
    }
}

fn violations(sources: &Sources) -> Vec<String> {
    let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let files = || sources.iter().filter(|(file, _)| *file != "lib.rs");
    let modules: BTreeSet<_> = files().map(|(file, _)| module_of(file)[0]).collect();
    let unlisted = modules.iter().filter(|module| layer(module).is_none());
    let mut found: BTreeSet<_> = unlisted.map(|module| format!("{module} has no layer")).collect();

    let re_exports = mentions("lib.rs", &sources["lib.rs"]);
    let mut uses = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (file, text) in files() {
        let user = module_of(file)[0];
        for Mention { path, .. } in mentions(file, text) {
            let Some(used) = top_level_module(&path, &modules, &re_exports) else {
                found.insert(format!("{file}: crate::{} is in no module", path.join("::")));
                continue;
            };
            if used == user {
                continue;
            }
            uses.entry(user).or_default().insert(used);
            let (Some(own), Some(other)) = (layer(user), layer(used)) else { continue };
            if other > own {
                found.insert(format!("{file} uses {used}, a later layer"));
            } else if other == own && own > 0 {
                found.insert(format!("{file} uses {used}, of the same layer"));
            }
        }
    }
    let cycles = modules.iter().filter_map(|module| cycle_from(module, &uses));
    found.extend(cycles.map(|cycle| format!("cycle: {}", cycle.join(" -> "))));
    found.into_iter().collect()
}

/// The module that defines the item at `path`, which may go through a re-export of `lib.rs`.
fn top_level_module<'a>(
    path: &[&'a str],
    modules: &BTreeSet<&str>,
    re_exports: &[Mention<'a>],
) -> Option<&'a str> {
    let module = |path: &[&'a str]| path.first().copied().filter(|first| modules.contains(first));
    module(path).or_else(|| module(&re_exports.iter().find(|r| path.starts_with(&r.alias))?.path))
}

/// A shortest cycle on which `start` is the first module by name, so that each is reported once.
fn cycle_from<'a>(
    start: &'a str,
    uses: &BTreeMap<&str, BTreeSet<&'a str>>,
) -> Option<Vec<&'a str>> {
    let (mut queue, mut visited) =
        (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = queue.pop_front() {
        for &next in uses.get(route[route.len() - 1]).into_iter().flatten() {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if next > start && visited.insert(next) {
                queue.push_back(longer);
            }
        }
    }
    None
}

fn module_of(file: &str) -> ItemPath<'_> {
    let segments = file.trim_end_matches(".rs").split('/');
    if file == "lib.rs" { Vec::new() } else { segments.filter(|&name| name != "mod").collect() }
}

/// An item that a file names.
struct Mention<'a> {
    path: ItemPath<'a>,
    /// The path that the item also gets, if it is named by a `use`.
    alias: ItemPath<'a>,
}

fn mentions<'a>(file: &'a str, text: &'a str) -> Vec<Mention<'a>> {
    let (tokens, mut scope, mut found) = (tokens(text), module_of(file), Vec::new());
    // For each open brace, whether it starts an inline module.
    let mut braces = Vec::new();
    let mut rest = &tokens[..];
    loop {
        rest = match rest {
            [] => return found,
            ["crate" | "super" | "self", "::", ..] => parse_tree(rest, &scope, &scope, &mut found),
            // At the root, a `use` reaches the modules without a prefix.
            ["use", tree @ ..] if scope.is_empty() => parse_tree(tree, &scope, &scope, &mut found),
            ["mod", name, "{", after @ ..] => {
                scope.push(name);
                braces.push(true);
                after
            }
            ["{", after @ ..] => {
                braces.push(false);
                after
            }
            ["}", after @ ..] => {
                if braces.pop().expect("the braces balance") {
                    scope.pop();
                }
                after
            }
            [_, after @ ..] => after,
        };
    }
}

/// Parses a path below `prefix`, which may end in a `{...}` group, and returns the tokens after it.
fn parse_tree<'a, 't>(
    mut rest: &'t [&'a str],
    prefix: &[&'a str],
    scope: &[&'a str],
    found: &mut Vec<Mention<'a>>,
) -> &'t [&'a str] {
    let mut path = prefix.to_vec();
    loop {
        match rest[0] {
            "{" => {
                rest = &rest[1..];
                while rest[0] != "}" {
                    rest = parse_tree(rest, &path, scope, found);
                    rest = rest.strip_prefix(&[","]).unwrap_or(rest);
                }
                return &rest[1..];
            }
            "crate" => path.clear(),
            "super" => path.truncate(path.len() - 1),
            "self" => {}
            segment => path.push(segment),
        }
        let (name, after) = match &rest[1..] {
            ["::", after @ ..] => {
                rest = after;
                continue;
            }
            ["as", name, after @ ..] => (*name, after),
            after => (path.last().copied().unwrap_or("crate"), after),
        };
        found.push(Mention { path, alias: [scope, &[name]].concat() });
        return after;
    }
}

/// The words and punctuation of Rust source, without its comments, strings and characters.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        if let Some(length) = comment_length(text).or_else(|| literal_length(text)) {
            text = &text[length..];
            continue;
        }
        let length = match first {
            ':' if text.starts_with("::") => 2,
            _ if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

/// The length of the comment that `text` starts with, if any. Block comments nest.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    let mut rest = text.strip_prefix("/*")?;
    while !rest.starts_with("*/") {
        let nested = rest.starts_with("/*").then(|| comment_length(rest)).flatten();
        rest = &rest[nested.unwrap_or(rest.chars().next()?.len_utf8())..];
    }
    Some(text.len() - rest.len() + 2)
}

/// The length of the string or character literal that `text` starts with, if any.
fn literal_length(text: &str) -> Option<usize> {
    if let Some(raw) = text.strip_prefix(['b', 'c']).unwrap_or(text).strip_prefix('r') {
        let body = raw.trim_start_matches('#').strip_prefix('"')?;
        let end = format!("\"{}", &raw[..raw.len() - body.len() - 1]);
        return Some(text.len() - body.len() + body.find(&end)? + end.len());
    }
    let mut chars = text.char_indices();
    let quote = chars.next().map(|(_, c)| c).filter(|&c| c == '"' || c == '\'')?;
    let is_lifetime = || !text.starts_with("'\\") && text.chars().nth(2) != Some('\'');
    if quote == '\'' && is_lifetime() {
        return None;
    }
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return Some(at + 1);
        }
        if c == '\\' {
            chars.next();
        }
    }
    None
}

/// The violations of a made-up crate with these files.
fn planted(files: &[(&str, &str)]) -> Vec<String> {
    let lib = "pub use model::{Model, Scratch as Buffer};
               pub mod internal { pub use crate::model::Predictions; }";
    let base = [("lib.rs", lib), ("model/mod.rs", "")];
    violations(&base.iter().chain(files).map(|&(file, text)| (file.into(), text.into())).collect())
}

#[test]
fn a_planted_cycle_is_caught() {
    let error = ("error.rs", "use crate::limits::MAX;");
    let limits = ("limits.rs", "use super::control::Control;");
    assert!(planted(&[error, limits, ("control.rs", "")]).is_empty());
    assert_eq!(
        planted(&[error, limits, ("control.rs", "use crate::error::Error;")]),
        ["cycle: control -> error -> limits -> control"]
    );
}

#[test]
fn every_way_to_name_a_later_layer_is_caught() {
    for text in [
        "fn f() { crate::model::load() }",
        "macro_rules! m { () => { $crate::model::load() }; }",
        "use crate::{data::{self, Column}, model::Family};",
        "use super::super::model::Family;",
        "use super::{Column, super::model};",
        "mod tests { use super::super::super::model::*; }",
        "mod tests { fn f() {} } use super::super::model::Family;",
        "fn f<'a>(_: &'a u8, _: [u8; '\"' as usize], _: crate::Model) {}",
        "use crate::Buffer;",
        "use crate::internal::Predictions;",
    ] {
        let found = planted(&[("data/block.rs", text)]);
        assert_eq!(found, ["data/block.rs uses model, a later layer"], "{text}");
    }
}

#[test]
fn comments_strings_and_paths_within_a_module_do_not_count() {
    let text = r##"
        /// See [`Model`](crate::Model).
        /* crate::model /* nested */ crate::model */
        const TEXTS: [&str; 2] = ["\" crate::model", r#"" crate::model"#];
        pub(crate) use super::model;
        mod tests { use super::super::model; }
    "##;
    assert_eq!(planted(&[("data/block.rs", text)]), [""; 0]);
}

#[test]
fn siblings_unlisted_modules_and_root_globs_are_caught() {
    let files = [
        ("fm/mod.rs", "use crate::*;"),
        ("neural/mod.rs", "use crate::{Model, fm::Fm};"),
        ("stray.rs", ""),
    ];
    assert_eq!(
        planted(&files),
        [
            "fm/mod.rs: crate::* is in no module",
            "neural/mod.rs uses fm, of the same layer",
            "stray has no layer",
        ]
    );
}
