//! Picks the reasoning out of a reply while it streams, so that a person reads prose and not JSON.

/// A line is given out at the first space past this many bytes, if no sentence has ended by then.
const LINE_BYTES: usize = 100;

#[derive(Debug, Default)]
pub struct Tap {
    /// The raw text of the string that is open, since the last line given out.
    open: Option<String>,
    escaped: bool,
    /// The last string that closed.
    previous: String,
    /// Whether the string that is open, or opens next, is the value of `reasoning`.
    wanted: bool,
}

impl Tap {
    /// The lines of reasoning that this piece of the reply completes.
    pub fn feed(&mut self, piece: &str) -> Vec<String> {
        let lines = piece.chars().filter_map(|c| self.step(c));
        let decoded =
            lines.filter_map(|raw| serde_json::from_str::<String>(&format!("\"{raw}\"")).ok());
        decoded
            .map(|line| line.trim().to_owned())
            .filter(|line| !line.is_empty())
            .collect()
    }

    fn step(&mut self, c: char) -> Option<String> {
        let Some(open) = &mut self.open else {
            match c {
                '"' => self.open = Some(String::new()),
                ':' => self.wanted = self.previous == "reasoning",
                c if c.is_whitespace() => {}
                _ => self.wanted = false,
            }
            return None;
        };
        if c == '"' && !self.escaped {
            self.previous = self.open.take()?;
            return std::mem::take(&mut self.wanted).then(|| std::mem::take(&mut self.previous));
        }
        self.escaped = c == '\\' && !self.escaped;
        // No escape has a space in it, so a line never ends inside one.
        if self.wanted && c == ' ' && (open.ends_with(['.', '!', '?']) || open.len() >= LINE_BYTES)
        {
            return Some(std::mem::take(open));
        }
        open.push(c);
        None
    }
}
