//! The comments of a component's WIT, which some tools keep as JSON in a `package-docs` section.

use serde_json::Value;
use wasmparser::{Parser, Payload};

/// Null if the file has none.
pub struct Docs(Value);

impl Docs {
    pub fn in_file(file: &[u8]) -> Self {
        let found = Parser::new(0).parse_all(file).map_while(Result::ok).find_map(|payload| match payload {
            // Its first byte is the format's version.
            Payload::CustomSection(section) if section.name() == "package-docs" => {
                serde_json::from_slice(section.data().get(1..)?).ok()
            }
            _ => None,
        });
        Self(found.unwrap_or_default())
    }

    pub fn of_component(&self) -> Option<&str> {
        self.worlds().chain([&self.0]).find_map(text)
    }

    pub fn of_function(&self, interface: Option<&str>, name: &str) -> Option<&str> {
        // A world's export is listed apart only if one of its imports has the same name.
        let Some(interface) = interface else {
            return self
                .worlds()
                .find_map(|world| text(&world["func_exports"][name]).or(text(&world["funcs"][name])));
        };
        let inline = self.worlds().flat_map(|world| [&world["interface_exports"], &world["interfaces"]]);
        inline.chain([&self.0["interfaces"]]).find_map(|all| text(&all[interface]["funcs"][name]))
    }

    fn worlds(&self) -> impl Iterator<Item = &Value> {
        self.0["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values())
    }
}

/// The first version of the format has a function's text alone, and the second has an object.
fn text(item: &Value) -> Option<&str> {
    item.as_str().or(item["docs"].as_str()).map(str::trim)
}
