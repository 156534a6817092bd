//! Reads a settings file, and says where it is wrong.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::model::name;
use crate::model::text::{self, Lookalike};

/// A settings file that is missing or empty for less than this is taken to be in the middle of a copy.
pub const MISSING_FILE_GRACE: std::time::Duration = std::time::Duration::from_secs(10);
const MAX_FILE: u64 = 4 << 20;
/// Bytes kept from each end of a long message.
const MESSAGE_END: usize = 400;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl SettingsError {
    pub fn new(path: &Path, problem: impl std::fmt::Display) -> Self {
        Self(format!("{}: {}", path.display(), readable(&problem.to_string())))
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, SettingsError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| SettingsError::new(path, format_args!("can't read it: {error}")))?;
    if bytes.len() as u64 > MAX_FILE {
        return Err(SettingsError::new(path, "a settings file may be 4MiB at most"));
    }
    Ok(bytes)
}

/// As much as can be read of a file that may be damaged.
pub fn read_lossy(path: &Path) -> String {
    encoding_rs::UTF_8.decode(&read_bytes(path).unwrap_or_default()).0.into_owned()
}

pub fn read_text(path: &Path) -> Result<String, SettingsError> {
    let bytes = read_bytes(path)?;
    let text =
        text::decode(&bytes).ok_or_else(|| SettingsError::new(path, "it is not UTF-8; save it as UTF-8"));
    Ok(text?.into_owned())
}

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, SettingsError> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = 1 + before.matches('\n').count();
        // Neither the line nor a misplaced value is quoted, since either may be a secret.
        let message = error.message().trim();
        let problem = unknown_key(message)
            .or_else(|| misplaced_value(message))
            .or_else(|| lookalike(text, before.len()))
            .unwrap_or_else(|| message.to_owned());
        SettingsError(format!("{}:{line}: {}", path.display(), readable(&problem)))
    })
}

/// Makes `problem` one short line. A long one loses its middle: the cause is at the start, and the
/// hint at the end.
fn readable(problem: &str) -> String {
    let line = text::printable(problem);
    if line.len() <= 2 * MESSAGE_END {
        return line;
    }
    text::shorten(&line, MESSAGE_END).into_owned()
        + &line[line.ceil_char_boundary(line.len() - MESSAGE_END)..]
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" with a suggestion, if one is close.
fn unknown_key(message: &str) -> Option<String> {
    let (key, expected) = message.strip_prefix("unknown field `")?.split_once("`, expected ")?;
    let valid: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let keys = valid.join(", ");
    Some(match name::nearest(key, valid) {
        Some(nearest) => format!("unknown key `{key}`; did you mean `{nearest}`? The keys here are: {keys}"),
        None => format!("unknown key `{key}`. The keys here are: {keys}"),
    })
}

/// Names the character that breaks the syntax of the line at `position`, if it only looks like a plain one.
fn lookalike(text: &str, position: usize) -> Option<String> {
    // One in a string or a comment does no harm, so a suspect is tried by putting it right.
    let error_line = |text: &str| {
        let start = text.parse::<toml::Table>().err()?.span()?.start;
        Some(text.get(..start)?.matches('\n').count())
    };
    let start = text[..position].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next()?;
    let from_error = line.get(position - start..).unwrap_or_default();
    let suspect = from_error.chars().chain(line.chars()).find_map(Lookalike::of)?;
    let plain: String =
        line.chars().map(|c| Lookalike::of(c).map_or(c.to_string(), |it| it.plain.into())).collect();
    let mended = [&text[..start], &plain, &text[start + line.len()..]].concat();
    (error_line(&mended) != error_line(text)).then(|| suspect.advice())
}

/// Rewrites serde's "invalid type: string "a", expected a boolean" in TOML's words, without the string.
fn misplaced_value(message: &str) -> Option<String> {
    if message == "invalid type: map, expected a sequence" {
        return Some(
            "found a table, but expected a list; a list of tables has double brackets, like [[routes]]"
                .into(),
        );
    }
    let (_, expected) = message.strip_prefix("invalid type: string ")?.rsplit_once(", expected ")?;
    let expected = match expected {
        "a boolean" => "true or false, without quotes",
        "u32" | "usize" => "a whole number, without quotes",
        "a sequence" => "a list, in square brackets",
        table if table.starts_with("struct ") || table == "a map" => "a table",
        other => other,
    };
    Some(format!("found text, but expected {expected}"))
}

/// The folder from which the relative paths in the file at `path` start.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// A file's inode, length and change time, compared to detect that the file has changed.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// Follows links. Anything but a regular file has no stamp.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Self { inode: file.ino(), length: file.len(), changed: (file.ctime(), file.ctime_nsec()) })
    }

    pub fn length(self) -> u64 {
        self.length
    }
}
