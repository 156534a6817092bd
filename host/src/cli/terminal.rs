//! Shows an agent's text on the terminal, and reads the answers to its questions.

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::Context;

use super::print_line;

pub async fn read_answer(question: &str) -> anyhow::Result<String> {
    eprintln!("{}", for_terminal(question));
    let line = tokio::task::spawn_blocking(|| stdin().lines().next()).await?;
    Ok(line.context("the agent asked a question, and stdin holds no answer")??)
}

/// Prints a result as it grows.
#[derive(Default)]
pub struct Screen {
    /// How many bytes of the result have been printed.
    printed: usize,
    line_is_open: bool,
}

impl Screen {
    pub fn print(&mut self, text: &str) -> std::io::Result<()> {
        self.printed += text.len();
        if !text.is_empty() {
            self.line_is_open = !text.ends_with('\n');
        }
        let mut out = stdout();
        let shown = if out.is_terminal() { &for_terminal(text) } else { text };
        out.write_all(shown.as_bytes())?;
        out.flush()
    }

    /// Prints what is left of a whole result.
    pub fn print_rest(&mut self, text: &str) -> std::io::Result<()> {
        self.print(text.get(self.printed..).unwrap_or_default())
    }

    /// Writes what is left of a file, whose start may have been streamed as text.
    pub fn write_rest(&mut self, file: &[u8]) -> std::io::Result<()> {
        stdout().write_all(file.get(self.printed..).unwrap_or_default())?;
        stdout().flush()?;
        // A line break would corrupt the file.
        self.line_is_open = false;
        Ok(())
    }

    pub fn end_line(&mut self) {
        if self.line_is_open {
            self.line_is_open = false;
            print_line("");
        }
    }
}

/// An error or Ctrl-C may come in the middle of a line.
impl Drop for Screen {
    fn drop(&mut self) {
        self.end_line();
    }
}

/// Strips control characters, so that an agent's text can't send escape sequences to the terminal.
pub fn for_terminal(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}
