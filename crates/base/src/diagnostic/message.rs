//! Message text that records which registers it mentions.

use std::fmt::Display;
use std::ops::{Add, Range};

use crate::escape::escape_message;

/// The message of a diagnostic: one line, escaped for a terminal, with the register numbers that it mentions.
///
/// Any `Display` value converts into a message, and `+` concatenates. `Message` itself does not implement
/// `Display`, because formatting it into another message would discard the register numbers.
///
/// ```
/// use dexsmith_base::Message;
///
/// let mut message = Message::register(7, "v7") + " holds Lv7;";
/// message.rename_registers(|number| (number == 7).then(|| "t0".to_owned()));
/// assert_eq!(message.as_str(), "t0 holds Lv7;");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
pub struct Message {
    text: String,
    /// In ascending order of `range`.
    registers: Vec<RegisterMention>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct RegisterMention {
    number: u32,
    /// The byte range of the register's name in the message text.
    range: Range<usize>,
}

impl Message {
    /// Creates a message that consists of the register `number`, displayed as `name`.
    pub fn register(number: u32, name: impl Display) -> Self {
        let text = escape_message(name);
        Self { registers: vec![RegisterMention { number, range: 0..text.len() }], text }
    }

    /// The message text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The numbers of the mentioned registers, in text order.
    pub fn registers(&self) -> impl Iterator<Item = u32> {
        self.registers.iter().map(|register| register.number)
    }

    /// Replaces the name of each mentioned register for which `new_name(number)` returns `Some`.
    pub fn rename_registers(&mut self, mut new_name: impl FnMut(u32) -> Option<String>) {
        let Self { text, registers } = std::mem::take(self);
        let mut copied_length = 0;
        for RegisterMention { number, range } in registers {
            self.text.push_str(&text[copied_length..range.start]);
            copied_length = range.end;
            self.append(Self::register(number, new_name(number).as_deref().unwrap_or(&text[range])));
        }
        self.text.push_str(&text[copied_length..]);
    }

    /// Appends `suffix` in place.
    pub fn append(&mut self, suffix: impl Into<Self>) {
        let (Self { text, registers }, shift) = (suffix.into(), self.text.len());
        self.text.push_str(&text);
        self.registers.extend(registers.into_iter().map(|RegisterMention { number, range }| {
            RegisterMention { number, range: range.start + shift..range.end + shift }
        }));
    }
}

impl<T: Display> From<T> for Message {
    fn from(text: T) -> Self {
        Self { text: escape_message(text), registers: Vec::new() }
    }
}

impl<T: Into<Self>> Add<T> for Message {
    type Output = Self;

    fn add(mut self, suffix: T) -> Self {
        self.append(suffix);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_can_be_renamed_repeatedly() {
        let mut message = Message::from("move ")
            + Message::register(20, "v20")
            + ", "
            + Message::register(3, "p0")
            + " v20";
        message.rename_registers(|number| (number == 20).then(|| "t0".to_owned()));
        assert_eq!(message.as_str(), "move t0, p0 v20");
        message.rename_registers(|number| Some(format!("r{number}")));
        assert_eq!(message.as_str(), "move r20, r3 v20");
        assert_eq!(Vec::from_iter(message.registers()), [20, 3]);
    }
}
