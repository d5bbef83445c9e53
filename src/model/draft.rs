//! A reply while it arrives, and the one gate by which it becomes a [`Reply`].

use std::collections::HashSet;
use std::mem::take;

use serde_json::{Map, Value};

use super::codec::layout::Layout;
use super::codec::{replay, to_json};
use super::fault::Fault;
use super::think::Splitter;
use super::{Call, CallId, Progress, Reply, Request, Usage, written_calls};
use crate::text::{json_depth, one_line};

pub(super) const MAX_CALLS: usize = 512;
/// Of a reply's text, reasoning and arguments: some thirty times the longest that a model writes.
pub(super) const MAX_CONTENT_BYTES: usize = 16 << 20;
/// It must still be read once a journal or a request has wrapped it in more levels.
const MAX_DEPTH: usize = 100;

/// How the provider says that a reply ended.
#[derive(Debug)]
pub(super) enum Finish {
    Whole,
    /// Whole, and said to hold calls. Text alone is then not the answer.
    Calls,
    Short(Fault),
}

#[derive(Default)]
pub(super) struct DraftCall {
    /// The position by which a stream refers to this call.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    /// JSON text.
    pub arguments: String,
    pub opaque: Map<String, Value>,
}

pub(super) struct Draft<'a> {
    progress: &'a mut (dyn FnMut(Progress<'_>) + Send),
    text: Splitter,
    /// The bytes of text and reasoning so far.
    spoken: usize,
    pub refusal: String,
    pub calls: Vec<DraftCall>,
    pub opaque: Map<String, Value>,
    pub layout: Layout,
    pub usage: Usage,
    /// The part of the input that went into the provider's cache.
    pub cache_written: u64,
    /// Whether the server is known to cut a long prompt without saying so.
    pub cuts_prompts: bool,
    pub finish: Option<Finish>,
}

impl<'a> Draft<'a> {
    pub fn new(progress: &'a mut (dyn FnMut(Progress<'_>) + Send)) -> Self {
        Self {
            progress,
            text: Splitter::default(),
            spoken: 0,
            refusal: String::new(),
            calls: Vec::new(),
            opaque: Map::new(),
            layout: Layout::default(),
            usage: Usage::default(),
            cache_written: 0,
            cuts_prompts: false,
            finish: None,
        }
    }

    pub fn say(&mut self, piece: &str) {
        self.spoken += piece.len();
        self.layout.add_text(piece.len());
        self.text.push(piece, self.progress);
    }

    pub fn think(&mut self, piece: &str) {
        self.spoken += piece.len();
        if !piece.is_empty() {
            (self.progress)(Progress::Reasoning(piece));
        }
    }

    pub fn add_call(&mut self, call: DraftCall) -> Result<(), Fault> {
        if self.calls.len() == MAX_CALLS {
            return Err(too_many_calls());
        }
        self.layout.add_call();
        self.calls.push(call);
        Ok(())
    }

    pub fn check_size(&self) -> Result<(), Fault> {
        let arguments = self.calls.iter().map(|call| call.arguments.len());
        match self.spoken + self.refusal.len() + arguments.sum::<usize>() > MAX_CONTENT_BYTES {
            true => Err(Fault::TooLarge(MAX_CONTENT_BYTES)),
            false => Ok(()),
        }
    }

    /// The reply of the model called `author`, if it is whole and every call in it can be read.
    pub fn reply(&mut self, request: &Request<'_>, author: &str) -> Result<Reply, Fault> {
        self.check_size()?;
        let promised_calls = match self.finish.take() {
            None => return Err(Fault::Cut),
            Some(_) if !self.refusal.is_empty() => {
                return Err(Fault::Refused(take(&mut self.refusal)));
            }
            Some(Finish::Short(fault)) => return Err(fault),
            Some(Finish::Whole) => false,
            Some(Finish::Calls) => true,
        };
        let calls = self.calls.drain(..).map(DraftCall::complete);
        let mut reply = Reply {
            text: self.text.answer().into(),
            calls: calls.collect::<Result<_, _>>()?,
            opaque: take(&mut self.opaque),
        };
        if reply.calls.is_empty() && !request.tools.is_empty() && request.schema.is_none() {
            written_calls::extract(&mut reply, request.tools).map_err(Fault::Malformed)?;
        }
        if promised_calls && reply.calls.is_empty() {
            return Err(Fault::Malformed(
                "the server could not read the call".into(),
            ));
        }
        if reply.calls.len() > MAX_CALLS {
            return Err(too_many_calls());
        }
        make_ids_unique(&mut reply.calls);
        take(&mut self.layout).store(&mut reply);
        replay::sign(&mut reply, author);
        if json_depth(&to_json(&(&reply.calls, &reply.opaque))) > MAX_DEPTH {
            let why = format!("the reply is nested more than {MAX_DEPTH} levels deep");
            return Err(Fault::Malformed(why));
        }
        Ok(reply)
    }
}

impl DraftCall {
    fn complete(self) -> Result<Call, Fault> {
        if self.name.is_empty() {
            return Err(Fault::Malformed("a call names no tool".into()));
        }
        let arguments = match self.arguments.trim() {
            "" | "null" => Map::new(),
            json => serde_json::from_str(json).map_err(|why| {
                let name = one_line(&self.name, 64);
                Fault::Malformed(format!(
                    "the arguments of `{name}` are not a JSON object: {why}"
                ))
            })?,
        };
        Ok(Call {
            id: CallId(self.id),
            name: self.name,
            arguments,
            opaque: self.opaque,
        })
    }
}

fn too_many_calls() -> Fault {
    Fault::Malformed(format!("one reply makes more than {MAX_CALLS} calls"))
}

fn make_ids_unique(calls: &mut [Call]) {
    let mut taken = HashSet::new();
    for call in calls {
        while call.id.0.is_empty() || !taken.insert(call.id.clone()) {
            // Nine letters and digits are the one form that every provider takes.
            call.id = CallId((0..9).map(|_| fastrand::alphanumeric()).collect());
        }
    }
}
