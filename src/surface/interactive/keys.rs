//! The bytes that a terminal sends, as what the person means by them.

use terminput::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::editor::MOST_BYTES;

const ESC: u8 = 0x1b;
/// Enough of a paste's end to recognise it by.
const PASTE_END: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    Start,
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// Typed or pasted.
    Text(String),
    Move(Motion),
    Delete(Motion),
    Yank,
    Up,
    Down,
    Tab,
    Enter,
    Escape,
    Interrupt,
    Leave,
    Suspend,
    Redraw,
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence.
    pending: Vec<u8>,
}

impl Decoder {
    /// An escape is the key itself only if no `more` follows at once.
    pub fn feed(&mut self, bytes: &[u8], more: bool) -> Vec<Key> {
        let mut keys = Vec::new();
        for (at, &byte) in bytes.iter().enumerate() {
            self.pending.push(byte);
            if self.pending == [ESC] && (more || at + 1 < bytes.len()) {
                continue;
            }
            match Event::parse_from(&self.pending) {
                Ok(None) => continue,
                Ok(Some(Event::Key(key))) => keys.extend(meaning(key)),
                Ok(Some(Event::Paste(text))) => keys.push(Key::Text(text)),
                _ => {}
            }
            self.pending.clear();
        }
        // What is left is still too much for the editor, which says so.
        let end = self.pending.len().saturating_sub(PASTE_END);
        self.pending.drain(end.min(2 * MOST_BYTES)..end);
        keys
    }
}

fn meaning(key: KeyEvent) -> Option<Key> {
    use Motion::*;
    let ctrl = key.modifiers.contains(KeyModifiers::CTRL);
    let alt = key.modifiers.contains(KeyModifiers::ALT);
    let newline = || Key::Text("\n".into());
    Some(match key.code {
        KeyCode::Char(c) if ctrl => match c {
            'a' => Key::Move(Start),
            'b' => Key::Move(Left),
            'c' => Key::Interrupt,
            'd' => Key::Leave,
            'e' => Key::Move(End),
            'f' => Key::Move(Right),
            'h' => Key::Delete(Left),
            'j' => newline(),
            'k' => Key::Delete(End),
            'l' => Key::Redraw,
            'n' => Key::Down,
            'p' => Key::Up,
            'u' => Key::Delete(Start),
            'w' => Key::Delete(WordLeft),
            'y' => Key::Yank,
            'z' => Key::Suspend,
            _ => return None,
        },
        KeyCode::Char('b') if alt => Key::Move(WordLeft),
        KeyCode::Char('f') if alt => Key::Move(WordRight),
        KeyCode::Char('d') if alt => Key::Delete(WordRight),
        KeyCode::Char(c) if !alt => Key::Text(c.into()),
        KeyCode::Enter if key.modifiers.is_empty() => Key::Enter,
        KeyCode::Enter => newline(),
        KeyCode::Left if ctrl || alt => Key::Move(WordLeft),
        KeyCode::Right if ctrl || alt => Key::Move(WordRight),
        KeyCode::Backspace if alt => Key::Delete(WordLeft),
        KeyCode::Left => Key::Move(Left),
        KeyCode::Right => Key::Move(Right),
        KeyCode::Home => Key::Move(Start),
        KeyCode::End => Key::Move(End),
        KeyCode::Backspace => Key::Delete(Left),
        KeyCode::Delete => Key::Delete(Right),
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Tab => Key::Tab,
        KeyCode::Esc => Key::Escape,
        _ => return None,
    })
}
