//! How PowerSync makes the id of a row's record from the row's key.

use anyhow::{Context, ensure};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, Document};

use super::Record;
use super::documents::{self, pack, unpack};
use crate::polling::PollError;
use crate::tables::{Column, Shape, TableRead};

/// A relational row's id is a UUID of version 5 in this namespace, of its key as a BSON document.
const NAMESPACE: uuid::Uuid = uuid::uuid!("a396dd91-09fc-4017-a28d-3df722f651e9");

/// Its shape's columns are in PowerSync's order, and its key's are in the source's.
pub struct Identity<'a>(pub &'a TableRead);

impl Identity<'_> {
    /// The source's key, in the order of the replica identity.
    pub fn columns(identity: &[String], source: &Shape) -> anyhow::Result<Vec<Column>> {
        let is_key = identity.len() == source.key.len() && identity.iter().all(|name| source.key.contains(name));
        let other = "PowerSync does not know its rows by their primary key, as with REPLICA IDENTITY FULL";
        ensure!(is_key, PollError::new(ErrorClass::Config, other));
        let column = |name: &String| {
            let column = source.column(name)?;
            let kind = match column.kind {
                Kind::Hex | Kind::Fixed(_) => Kind::Bytes,
                kind @ (Kind::Bool | Kind::Integer | Kind::Text | Kind::Uuid | Kind::Bytes) => kind,
                _ => return None,
            };
            Some(Column { kind, ..column.clone() })
        };
        let unknown = "lagline can find PowerSync's records only by keys of integers, text, UUIDs and bytes";
        identity.iter().map(column).collect::<Option<_>>().with_context(|| PollError::new(ErrorClass::Config, unknown))
    }

    /// A document's `_id` is its record's id as it is.
    pub fn is_document_id(columns: &[Column]) -> bool {
        columns.iter().all(documents::is_id)
    }

    pub fn id<'k>(&self, parts: impl Iterator<Item = &'k [u8]>) -> anyhow::Result<Bson> {
        let parts: Vec<&[u8]> = parts.collect();
        if let [part] = parts[..]
            && Identity::is_document_id(&self.0.key)
        {
            return unpack(part);
        }
        let member = |column: &Column| {
            let part = *parts.get(self.0.key.iter().position(|it| it.name == column.name)?)?;
            let value = match column.kind {
                Kind::Bool | Kind::Integer => Bson::Int64(std::str::from_utf8(part).ok()?.parse::<i128>().ok()? as i64),
                Kind::Bytes => Bson::Binary(Binary { subtype: BinarySubtype::Generic, bytes: part.to_vec() }),
                _ => Bson::String(std::str::from_utf8(part).ok()?.to_owned()),
            };
            Some((column.name.clone(), value))
        };
        let key: Document = self.0.shape.columns.iter().map(member).collect::<Option<_>>().with_context(unknown_id)?;
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[NAMESPACE.as_bytes(), &key.to_vec()?[..]].concat());
        let uuid = uuid::Builder::from_sha1_bytes(*hash.as_ref().first_chunk().with_context(unknown_id)?).into_uuid();
        Ok(Bson::Binary(Binary { subtype: BinarySubtype::Uuid, bytes: uuid.as_bytes().to_vec() }))
    }

    /// It fails unless the key gives the record's id, so that ids which lagline gets wrong accuse no row.
    pub fn key(&self, record: &Record) -> anyhow::Result<Vec<Vec<u8>>> {
        if Identity::is_document_id(&self.0.key) {
            return Ok(vec![pack(record.id.clone())?]);
        }
        let row = record.data.as_deref().and_then(|data| Document::from_reader(data).ok()).with_context(unknown_id)?;
        let part = |column: &Column| match row.get(&column.name)? {
            Bson::Int64(number) => Some(number.to_string().into_bytes()),
            Bson::String(text) => Some(text.clone().into_bytes()),
            Bson::Binary(binary) => Some(binary.bytes.clone()),
            _ => None,
        };
        let parts: Vec<Vec<u8>> = self.0.key.iter().map(part).collect::<Option<_>>().with_context(unknown_id)?;
        ensure!(self.id(parts.iter().map(Vec::as_slice))? == record.id, unknown_id());
        Ok(parts)
    }
}

fn unknown_id() -> PollError {
    PollError::new(ErrorClass::Config, "it has a record whose id does not follow from its row's key")
}
