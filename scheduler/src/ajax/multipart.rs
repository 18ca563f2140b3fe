//! Reads a multipart form: small fields, and one file that is never held in memory.

use std::pin::pin;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::task::Poll;

use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use multer::Field;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::sync::Semaphore;

use super::body::{Incoming, Share};
use super::params::Params;
use crate::operations::{Error, Result};

const MOST_PARTS: usize = 64;
/// Of one field, of one part's headers, and of what precedes the first part.
const TEXT_BYTES: usize = 16 << 10;
pub const FRAMING_BYTES: u64 = (2 * MOST_PARTS * TEXT_BYTES) as u64;
const READ_BYTES: usize = 256 << 10;

/// What a file may take on disk before its sender is known, and what all such files may together.
const STRANGERS_FILE_BYTES: u64 = 128 << 20;
static STRANGERS_ROOM: Semaphore = Semaphore::const_new(512 << 20);
static USERS_ROOM: Semaphore = Semaphore::const_new(Semaphore::MAX_PERMITS);

pub type Zip = BoxStream<'static, Result<Bytes>>;

pub struct Multipart {
    parser: multer::Multipart<'static>,
    feeder: Feeder,
    parts: usize,
}

/// Left to itself the parser buffers whatever it can get, so it is given a piece only when it cannot go on without.
struct Feeder {
    body: Incoming,
    to_parser: Option<Sender<Bytes>>,
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the multipart form is malformed: {cause}"))
}

impl Feeder {
    async fn drive<T>(&mut self, step: impl Future<Output = multer::Result<T>>) -> Result<T> {
        let (mut step, mut fed) = (pin!(step), 0);
        loop {
            if let Some(done) = step.as_mut().now_or_never() {
                return done.map_err(malformed);
            }
            let to_parser = self.to_parser.take().filter(|_| fed <= TEXT_BYTES);
            let to_parser = to_parser.ok_or_else(|| malformed("a boundary or a part's headers are missing"))?;
            if let Some(bytes) = self.body.next().await? {
                fed += bytes.len();
                self.to_parser = to_parser.send(bytes).is_ok().then_some(to_parser);
            }
        }
    }
}

impl Multipart {
    pub fn new(content_type: &str, body: Incoming) -> Result<Self> {
        let (to_parser, fed) = mpsc::channel();
        let pieces = stream::poll_fn(move |_| match fed.try_recv() {
            Err(TryRecvError::Empty) => Poll::Pending,
            piece => Poll::Ready(piece.ok().map(Ok::<Bytes, std::convert::Infallible>)),
        });
        let parser = multer::Multipart::new(pieces, multer::parse_boundary(content_type).map_err(malformed)?);
        Ok(Self { parser, feeder: Feeder { body, to_parser: Some(to_parser) }, parts: 0 })
    }

    /// Adds fields to `params`, up to the part named `file` or the end.
    pub async fn read_to_file(&mut self, params: &mut Params) -> Result<Option<Field<'static>>> {
        while let Some(mut part) = self.feeder.drive(self.parser.next_field()).await? {
            self.parts += 1;
            if self.parts > MOST_PARTS {
                return Err(Error::TooLarge(format!("a multipart form may have at most {MOST_PARTS} parts")));
            }
            let name = part.name().unwrap_or_default().to_owned();
            if name == "file" {
                return Ok(Some(part));
            }
            let mut value = Vec::new();
            while let Some(bytes) = self.feeder.drive(part.chunk()).await? {
                value.extend(bytes);
                if value.len() > TEXT_BYTES {
                    return Err(Error::TooLarge(format!(
                        "a field other than `file` may be at most {TEXT_BYTES} bytes"
                    )));
                }
            }
            params.add(name, String::from_utf8_lossy(&value).into())?;
        }
        Ok(None)
    }

    /// The file as it arrives. Fields after it are not read.
    pub fn pass_on(self, file: Field<'static>) -> Zip {
        let next = async |(mut feeder, mut file): (Feeder, Field<'static>)| {
            Ok(feeder.drive(file.chunk()).await?.map(|bytes| (bytes, (feeder, file))))
        };
        stream::try_unfold((self.feeder, file), next).boxed()
    }

    /// Puts the file on disk, to get at the fields after it.
    pub async fn spool(
        mut self,
        mut file: Field<'static>,
        params: &mut Params,
        is_sender_known: bool,
        limit: u64,
    ) -> Result<Zip> {
        let mut share = if is_sender_known {
            Share::new(&USERS_ROOM, limit, "the zip")
        } else {
            Share::new(&STRANGERS_ROOM, limit.min(STRANGERS_FILE_BYTES), "a zip that comes before `session.id`")
        };
        let mut spooled = File::from_std(tempfile::tempfile()?);
        while let Some(bytes) = self.feeder.drive(file.chunk()).await? {
            share.grow(bytes.len())?;
            spooled.write_all(&bytes).await?;
        }
        drop(file);
        if self.read_to_file(params).await?.is_some() {
            return Err(malformed("it has two files"));
        }
        spooled.flush().await?;
        spooled.rewind().await?;
        let next = async |(mut spooled, share): (File, Share)| {
            let mut piece = BytesMut::with_capacity(READ_BYTES);
            Ok((spooled.read_buf(&mut piece).await? > 0).then(|| (piece.freeze(), (spooled, share))))
        };
        Ok(stream::try_unfold((spooled, share), next).boxed())
    }
}
