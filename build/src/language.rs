//! The languages that a project can be in.

/// A language that a project can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Rust, built with cargo
    #[value(alias = "rs")]
    Rust,
    /// Python
    #[value(alias = "py")]
    Python,
    /// JavaScript, with types for TypeScript
    #[value(alias = "javascript")]
    Js,
    /// C, built with clang
    C,
    /// Go, as a WASI command
    #[value(alias = "golang")]
    Go,
}

impl Language {
    /// Its name in `skep-project.toml`, which is also its SDK's folder.
    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
            Self::C => "c",
            Self::Go => "go",
        }
    }
}
