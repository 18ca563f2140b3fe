//! How values are put in columns and taken out again.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};
use weir_shared::status::Status;

/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH: i64 = 946_684_800_000_000;
const TIMESTAMPTZ: Oid = Oid(1184);
const TIMESTAMPTZ_ARRAY: Oid = Oid(1185);

#[derive(Clone, Copy, Debug)]
pub struct Time(pub Timestamp);

impl Type<Postgres> for Time {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(TIMESTAMPTZ)
    }
}

impl PgHasArrayType for Time {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(TIMESTAMPTZ_ARRAY)
    }
}

impl Encode<'_, Postgres> for Time {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.0.as_microsecond() - POSTGRES_EPOCH, buffer)
    }
}

impl<'r> Decode<'r, Postgres> for Time {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        let micros = <i64 as Decode<Postgres>>::decode(value)?;
        Ok(Self(Timestamp::from_microsecond(micros.saturating_add(POSTGRES_EPOCH))?))
    }
}

pub fn timestamp(time: Option<Time>) -> Option<Timestamp> {
    time.map(|time| time.0)
}

/// Postgres refuses a NUL in text, and one such byte would fail its whole batch at every try.
pub fn text(value: &str) -> String {
    value.replace('\0', "\u{fffd}")
}

pub fn status(name: &str) -> sqlx::Result<Status> {
    name.parse().map_err(|_| sqlx::Error::Decode(format!("unknown status {name:?}").into()))
}

/// The variant of an enum that has this name.
pub fn named<T: std::str::FromStr>(name: &str) -> sqlx::Result<T> {
    name.parse().map_err(|_| sqlx::Error::Decode(format!("unknown name {name:?}").into()))
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored types have only string keys")
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> sqlx::Result<T> {
    serde_json::from_slice(bytes).map_err(|error| sqlx::Error::Decode(error.into()))
}
