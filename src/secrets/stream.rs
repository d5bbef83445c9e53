//! Redacting text that comes in pieces, where a secret may lie across two.

use std::io::{self, Cursor, Read};

use super::Secrets;

#[derive(Debug)]
pub struct Redactor {
    secrets: Secrets,
    held: Vec<u8>,
}

impl Redactor {
    pub fn new(secrets: &Secrets) -> Self {
        Self {
            secrets: secrets.clone(),
            held: Vec::new(),
        }
    }

    /// All that is safe to pass on so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        self.release(true)
    }

    /// What was held back for fear that it began a secret.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(false)
    }

    fn release(&mut self, more: bool) -> Vec<u8> {
        let mut safe = Vec::with_capacity(self.held.len());
        let taken = self.secrets.known().replace(&self.held, more, &mut safe);
        self.held.drain(..taken);
        safe
    }

    pub fn reading(self, source: impl Read) -> impl Read {
        Redacting {
            source,
            redactor: self,
            ready: Cursor::default(),
        }
    }
}

struct Redacting<R> {
    source: R,
    redactor: Redactor,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Redacting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let length @ 1.. = self.ready.read(buffer)? {
                return Ok(length);
            }
            let length = self.source.read(buffer)?;
            if length == 0 {
                self.ready = Cursor::new(self.redactor.finish());
                return self.ready.read(buffer);
            }
            self.ready = Cursor::new(self.redactor.push(&buffer[..length]));
        }
    }
}
