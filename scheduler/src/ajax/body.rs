//! Reads a request's body, which may come from a stranger, in bounded memory.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::params::Params;
use crate::operations::{Error, Result};

const FORM_BYTES: u64 = 10 << 20;
/// What the forms of all requests may take together.
static FORM_ROOM: Semaphore = Semaphore::const_new(64 << 20);
/// A body of this size needs no room, so that large ones cannot crowd ordinary requests out.
const SMALL_BYTES: u64 = 64 << 10;

const LINGER: Duration = Duration::from_secs(30);

pub struct Incoming {
    /// Until it has ended or broken off.
    stream: Option<BodyDataStream>,
    pub announced: Option<u64>,
}

impl Incoming {
    pub fn new(body: Body) -> Self {
        Self { announced: body.size_hint().exact(), stream: Some(body.into_data_stream()) }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let next = stream.next().await.transpose();
        let next = next.map_err(|error| Error::Invalid(format!("the request broke off: {error}")))?;
        self.stream = next.is_some().then_some(stream);
        Ok(next)
    }

    /// The share is to be kept for as long as the parameters are.
    pub async fn add_form(mut self, params: &mut Params) -> Result<Share> {
        let mut share = Share::new(&FORM_ROOM, FORM_BYTES, "a form");
        share.check(self.announced.unwrap_or(0))?;
        let mut form = Vec::new();
        while let Some(bytes) = self.next().await? {
            share.grow(bytes.len())?;
            form.extend(bytes);
        }
        params.add_encoded(&form).map(|()| share)
    }
}

/// Most clients send all of a body before they read the answer, and never see a refusal if the connection closes first.
impl Drop for Incoming {
    fn drop(&mut self) {
        if let Some(rest) = self.stream.take().filter(|_| self.announced != Some(0)) {
            tokio::spawn(timeout(LINGER, rest.take_while(|bytes| std::future::ready(bytes.is_ok())).count()));
        }
    }
}

/// One request's part of the memory or disk that all requests share.
pub struct Share {
    room: &'static Semaphore,
    held: Vec<SemaphorePermit<'static>>,
    length: u64,
    limit: u64,
    what: &'static str,
}

impl Share {
    pub fn new(room: &'static Semaphore, limit: u64, what: &'static str) -> Self {
        Self { room, held: Vec::new(), length: 0, limit, what }
    }

    fn check(&self, length: u64) -> Result<()> {
        if length > self.limit {
            return Err(Error::TooLarge(format!("{} may be at most {} bytes", self.what, self.limit)));
        }
        Ok(())
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.length += bytes as u64;
        self.check(self.length)?;
        while (self.held.len() as u64 + 1) * SMALL_BYTES < self.length {
            let crowded = |_| Error::TooLarge("too many large requests are arriving; try again shortly".into());
            self.held.push(self.room.try_acquire_many(SMALL_BYTES as u32).map_err(crowded)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_bodies_share_the_room_and_never_crowd_small_ones_out() {
        static ROOM: Semaphore = Semaphore::const_new(1 << 20);
        let holding = |bytes| {
            let mut share = Share::new(&ROOM, 1 << 20, "it");
            share.grow(bytes).map(|()| share)
        };
        let first = holding(1 << 20).unwrap();
        assert!(holding(1 << 20).is_err_and(|error| error.to_string().contains("try again")));
        assert!(holding(SMALL_BYTES as usize).is_ok());
        drop(first);
        assert!(holding(1 << 20).is_ok());
    }
}
