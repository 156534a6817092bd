//! Where a secret is read from. It is read at each use, so a changed file needs no restart.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::file;

/// The name of an environment variable that holds a secret.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Variable(String);

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err("expected the name of an environment variable, like \"API_KEY\", not its value");
        }
        Ok(Self(name))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum SecretSource<'a> {
    Variable(&'a Variable),
    File(&'a Path),
}

impl<'a> SecretSource<'a> {
    pub(super) fn of(variable: &'a Option<Variable>, file: &'a Option<PathBuf>) -> Option<Self> {
        variable.as_ref().map(Self::Variable).or(file.as_deref().map(Self::File))
    }

    /// Without the white space around it, such as the line break that `echo` adds.
    pub fn read(self) -> Result<String, String> {
        let (holder, value) = match self {
            Self::Variable(Variable(name)) => {
                (format!("the variable {name}"), std::env::var(name).unwrap_or_default())
            }
            Self::File(path) => {
                let value = file::read_text(path).map_err(|error| format!("the secret in {error}"))?;
                (format!("the file {}", path.display()), value)
            }
        };
        match (value.trim(), self) {
            ("", Self::Variable(_)) => Err(format!("{holder} is not set; set it where the gateway starts")),
            ("", Self::File(_)) => Err(format!("{holder} is empty; write the secret into it")),
            (value, _) if value.contains(char::is_control) => Err(format!("{holder} must be one line")),
            (value, _) => Ok(value.to_owned()),
        }
    }
}

/// Refuses a table that has both `NAME_env` and `NAME_file`.
pub(super) fn check_one_source(
    name: &str,
    variable: &Option<Variable>,
    file: &Option<PathBuf>,
) -> Result<(), String> {
    match (variable, file) {
        (Some(_), Some(_)) => Err(format!("`{name}_env` and `{name}_file` are both set; keep one")),
        _ => Ok(()),
    }
}
