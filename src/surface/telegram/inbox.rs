//! Who is heard, and what a message asks for. Pure.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::api::Me;
use super::ledger::Seat;
use crate::error::{Error, Result};

/// What a person can send that is not text. Anything else without text is Telegram's own notice.
const MEDIA: [&str; 13] = [
    "animation",
    "audio",
    "contact",
    "dice",
    "document",
    "location",
    "photo",
    "poll",
    "sticker",
    "story",
    "video",
    "video_note",
    "voice",
];

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Who is heard")]
pub struct Allowlist {
    /// A person who may use the bot, by numeric ID; stderr gives the ID of anyone else (repeats)
    #[arg(
        long,
        value_name = "ID",
        value_delimiter = ',',
        allow_negative_numbers = true
    )]
    allow_user: Vec<i64>,

    /// A group in which those people may use it too (repeats)
    #[arg(
        long,
        value_name = "ID",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    allow_chat: Vec<i64>,

    /// A group in which every member may use it, and so read your files (repeats)
    #[arg(
        long,
        value_name = "ID",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    open_chat: Vec<i64>,
}

impl Allowlist {
    pub fn check(&self) -> Result<()> {
        let mut groups = self.allow_chat.iter().chain(&self.open_chat);
        if let Some(id) = groups.find(|id| **id >= 0) {
            Err(Error::usage(format!("{id} is not the ID of a group"))
                .hint("a group's ID is negative; a person is named with --allow-user"))
        } else if let Some(id) = self.allow_user.iter().find(|id| **id < 0) {
            Err(Error::usage(format!("{id} is not the ID of a person"))
                .hint("a group is named with --allow-chat"))
        } else if self.allow_user.is_empty() && self.open_chat.is_empty() {
            Err(Error::usage("nobody is allowed to use the bot").hint(
                "give --allow-user ID. To learn your ID, start with --allow-user 0, \
                 write to the bot and read it here",
            ))
        } else {
            Ok(())
        }
    }

    /// The flags that the seat lacks, if it is not heard.
    pub fn lacks(&self, seat: Seat) -> Option<String> {
        let user = !self.allow_user.contains(&seat.user);
        let chat = seat.is_group() && !self.allow_chat.contains(&seat.chat);
        let flags = [
            user.then(|| format!("--allow-user {}", seat.user)),
            chat.then(|| format!("--allow-chat {}", seat.chat)),
        ];
        ((user || chat) && !self.open_chat.contains(&seat.chat))
            .then(|| Vec::from_iter(flags.into_iter().flatten()).join(" "))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Wish {
    Say(String),
    /// Words in a group that are for nobody in particular, which can only be an answer.
    Remark(String),
    /// With a task, or empty.
    New(String),
    Stop,
    Help,
    Media,
}

pub struct Incoming {
    pub seat: Seat,
    pub message: i64,
    /// The sender's name, for the operator.
    pub name: String,
    pub wish: Wish,
}

#[derive(Deserialize)]
struct Message {
    message_id: i64,
    chat: Chat,
    from: User,
    /// A channel or an anonymous administrator, for whom `from` is a stand-in that many share.
    sender_chat: Option<IgnoredAny>,
    /// Also set for a chain of replies, which is no topic.
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    reply_to_message: Option<Replied>,
    forward_origin: Option<IgnoredAny>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    is_bot: bool,
    first_name: String,
}

#[derive(Deserialize)]
struct Replied {
    from: Option<User>,
    /// Each message of a topic that replies to nothing else replies to this one.
    forum_topic_created: Option<IgnoredAny>,
}

/// Nothing, if the message is not a person's or not for this bot.
pub fn read(raw: &Value, me: &Me) -> Option<Incoming> {
    let message = Message::deserialize(raw).ok()?;
    if message.from.is_bot || message.sender_chat.is_some() {
        return None;
    }
    let seat = Seat {
        chat: message.chat.id,
        topic: (message.message_thread_id).filter(|_| message.is_topic_message),
        user: message.from.id,
    };
    let wish = match &message.text {
        Some(text) => wish(text.trim(), &message, seat, me)?,
        None => MEDIA
            .iter()
            .find_map(|kind| raw.get(kind))
            .map(|_| Wish::Media)?,
    };
    Some(Incoming {
        seat,
        message: message.message_id,
        name: message.from.first_name,
        wish,
    })
}

fn wish(text: &str, message: &Message, seat: Seat, me: &Me) -> Option<Wish> {
    // Forwarded words are somebody else's, and command nothing.
    if message.forward_origin.is_some() {
        return (!seat.is_group()).then(|| Wish::Say(text.into()));
    }
    let is_me = |name: &str| name.eq_ignore_ascii_case(&me.username);
    let replied = message.reply_to_message.as_ref();
    let replied = replied.filter(|it| it.forum_topic_created.is_none());
    let replies_to_me = replied.is_some_and(|it| it.from.as_ref().is_some_and(|by| by.id == me.id));
    let mut mentions = text.split('@').skip(1).map(|after| name(after).0);
    let is_for_me = !seat.is_group() || replies_to_me || mentions.any(is_me);
    let text = match text.strip_prefix('@').map(name) {
        Some((first, rest)) if is_me(first) => rest.trim_start_matches([',', ':']).trim_start(),
        _ => text,
    };
    if let Some((command, bot, rest)) = command(text) {
        match &*command.to_ascii_lowercase() {
            _ if bot.is_some_and(|bot| !is_me(bot)) => return None,
            "start" | "help" => return Some(Wish::Help),
            "stop" | "cancel" => return Some(Wish::Stop),
            "new" => return Some(Wish::New(rest.into())),
            "ask" if !rest.is_empty() => return Some(Wish::Say(rest.into())),
            _ if !is_for_me => return None,
            _ if rest.is_empty() => return Some(Wish::Help),
            // As in "/tmp is full".
            _ => {}
        }
    }
    match is_for_me {
        true if text.is_empty() => Some(Wish::Help),
        true => Some(Wish::Say(text.into())),
        false => replied.is_none().then(|| Wish::Remark(text.into())),
    }
}

/// The parts of `/command@bot rest`.
fn command(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (command, rest) = name(text.strip_prefix('/')?);
    let (bot, rest) = match rest.strip_prefix('@').map(name) {
        Some((bot, rest)) => (Some(bot), rest),
        None => (None, rest),
    };
    let ends = rest.is_empty() || rest.starts_with(char::is_whitespace);
    (ends && !command.is_empty()).then_some((command, bot, rest.trim_start()))
}

/// The name that the text starts with, and what follows it.
fn name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}
