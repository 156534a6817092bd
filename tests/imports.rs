//! The host's modules import along the arrows in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::Visit;

use crate::harness::repository;

/// Each may use only those before it, and every other module may use them all.
const FOR_ALL: [&str; 4] = ["model", "config", "error", "wire"];

/// Each other module, and those beside `FOR_ALL` that it may use.
const ARROWS: [(&str, &[&str]); 16] = [
    ("metrics", &[]),
    ("outbound", &[]),
    ("store", &[]),
    ("turn", &["outbound"]),
    ("large", &["turn"]),
    ("bus", &["metrics", "store"]),
    ("sandbox", &["large", "turn", "outbound"]),
    ("executor", &["sandbox", "turn", "outbound"]),
    ("directory", &["executor", "sandbox", "store"]),
    ("access", &["directory", "executor"]),
    ("tasks", &["access", "directory", "executor", "large", "turn", "bus", "store", "outbound", "metrics"]),
    ("cluster", &["tasks", "directory", "executor", "turn", "bus", "store"]),
    ("delivery", &["tasks", "directory", "executor", "large", "bus", "store", "outbound"]),
    (
        "gateway",
        &["delivery", "tasks", "access", "directory", "executor", "large", "turn", "bus", "store", "metrics"],
    ),
    ("api", &["gateway", "tasks", "large", "outbound", "metrics"]),
    (
        "cli",
        &["api", "gateway", "cluster", "tasks", "directory", "turn", "sandbox", "bus", "store", "outbound"],
    ),
];

/// All that a protocol may name in `tasks`: what it hands to the gateway, and what it gets back.
const TASKS_FOR_PROTOCOLS: [&str; 6] =
    ["NewTask", "Submission", "Target", "Update", "Watch", "unwrap_message"];

/// All that a protocol may name in `delivery`: how a broker's calls are handed to it.
const DELIVERY_FOR_PROTOCOLS: [&str; 3] = ["Call", "CallHandler", "CallOutcome"];

/// The paths that one file names, each from the crate's root.
#[derive(Default)]
struct Names {
    /// The path of the module that is being read.
    module: Vec<String>,
    /// What its `use` items call each path.
    imported: BTreeMap<String, Vec<String>>,
    used: BTreeSet<Vec<String>>,
    /// Those that it passes on, with `pub use` or `pub type`.
    exported: BTreeSet<Vec<String>>,
    is_exporting: bool,
}

impl Names {
    fn of(module: &[&str], source: &str) -> Self {
        let mut names = Self { module: module.iter().map(|it| it.to_string()).collect(), ..Self::default() };
        names.visit_file(&syn::parse_file(source).unwrap_or_else(|error| panic!("{module:?}: {error}")));
        names
    }

    /// `None` for a path in another crate, or in the file's own module.
    fn resolve(&self, written: &[String]) -> Option<Vec<String>> {
        let supers = written.iter().take_while(|segment| *segment == "super").count();
        match written[0].as_str() {
            "crate" => Some(written[1..].to_vec()),
            "super" => Some([&self.module[..self.module.len() - supers], &written[supers..]].concat()),
            first => Some([self.imported.get(first)?, &written[1..]].concat()),
        }
    }

    fn note(&mut self, written: &[String]) -> Option<Vec<String>> {
        let path = self.resolve(written).filter(|path| !path.is_empty())?;
        self.used.insert(path.clone());
        if self.is_exporting {
            self.exported.insert(path.clone());
        }
        Some(path)
    }

    fn note_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
        let (written, name) = match tree {
            syn::UseTree::Path(step) => return self.note_use(&with(&step.ident), &step.tree),
            syn::UseTree::Group(group) => return group.items.iter().for_each(|it| self.note_use(prefix, it)),
            syn::UseTree::Name(it) if it.ident == "self" => (prefix.to_vec(), prefix.last().unwrap().clone()),
            syn::UseTree::Name(it) => (with(&it.ident), it.ident.to_string()),
            syn::UseTree::Rename(it) => (with(&it.ident), it.rename.to_string()),
            syn::UseTree::Glob(_) => (with(&"*"), "*".into()),
        };
        if let Some(path) = self.note(&written) {
            self.imported.insert(name, path);
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.is_exporting = !matches!(item.vis, syn::Visibility::Inherited);
        self.note_use(&[], &item.tree);
        self.is_exporting = false;
    }

    fn visit_item_type(&mut self, item: &syn::ItemType) {
        self.is_exporting = !matches!(item.vis, syn::Visibility::Inherited);
        self.visit_type(&item.ty);
        self.is_exporting = false;
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        syn::visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// A macro's arguments are only tokens, among which a path from the root is easy to find.
    fn visit_macro(&mut self, call: &syn::Macro) {
        for rest in call.tokens.to_string().split("crate :: ").skip(1) {
            let module = rest.split(' ').next().unwrap();
            self.note(&["crate".into(), module.into()]);
        }
    }
}

fn may_use(module: &str, path: &[String]) -> bool {
    let used = path[0].as_str();
    if (module, used) == ("api", "tasks") {
        return path.get(1).is_some_and(|item| TASKS_FOR_PROTOCOLS.contains(&item.as_str()));
    }
    if (module, used) == ("api", "delivery") {
        return path.get(1).is_some_and(|item| DELIVERY_FOR_PROTOCOLS.contains(&item.as_str()));
    }
    let mut shared = FOR_ALL.iter().take_while(|it| **it != module);
    let has_arrow = ARROWS.iter().any(|(from, to)| *from == module && to.contains(&used));
    used == module || used == "testing" || has_arrow || shared.any(|it| *it == used)
}

/// What is wrong with the file of the module at this path.
fn faults(module: &[&str], source: &str) -> Vec<String> {
    let names = Names::of(module, source);
    let forbidden = names.used.iter().filter(|path| !may_use(module[0], path));
    // A re-export would give a module's users what they have no arrow to.
    let is_foreign = |path: &&Vec<String>| path[0] != module[0] && !FOR_ALL.contains(&path[0].as_str());
    let passed_on = names.exported.iter().filter(is_foreign);
    let uses = forbidden.map(|path| format!("uses {}", path.join("::")));
    uses.chain(passed_on.map(|path| format!("re-exports {}", path.join("::")))).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|it| *it == "rs").map(|_| path.into()).into_iter().collect(),
    }
}

#[test]
fn no_import_points_the_wrong_way() {
    let root = repository().join("host/src");
    let folders = fs::read_dir(&root).unwrap().flatten().filter(|entry| entry.path().is_dir());
    let folders: Vec<_> = folders.map(|entry| entry.path()).collect();
    assert_eq!(folders.len(), FOR_ALL.len() + ARROWS.len(), "a new module needs its arrows");
    let mut all = Vec::new();
    for file in folders.iter().flat_map(|folder| sources(folder)) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<_> =
            relative.iter().map(|it| it.to_str().unwrap()).filter(|it| *it != "mod").collect();
        let found = faults(&module, &fs::read_to_string(&file).unwrap());
        all.extend(found.iter().map(|fault| format!("{} {fault}", file.display())));
    }
    assert!(all.is_empty(), "{all:#?}");
}

#[test]
fn no_spelling_or_re_export_hides_an_import() {
    for (module, source, fault) in [
        (&["api"][..], "use crate::store::Store;", "uses store::Store"),
        (&["api"], "use crate::{model::Json, store::Store};", "uses store::Store"),
        (&["api", "rest"], "use super::super::store::Store;", "uses store::Store"),
        (&["api"], "mod inner { fn f() { super::super::store::open(); } }", "uses store::open"),
        (&["api"], "fn f() { assert!(crate::store::is_open()); }", "uses store"),
        (&["api"], "use crate::tasks::Tasks;", "uses tasks::Tasks"),
        (&["api"], "use crate::delivery::Delivery;", "uses delivery::Delivery"),
        (&["model"], "use crate::wire::Input;", "uses wire::Input"),
        (&["gateway"], "pub use crate::store::Store;", "re-exports store::Store"),
        (&["gateway"], "use crate::store as kept; pub(crate) use kept::*;", "re-exports store::*"),
        (&["gateway"], "use crate::store::Offset; pub type Position = Offset;", "re-exports store::Offset"),
    ] {
        assert_eq!(faults(module, source), [fault], "{source}");
    }
}
