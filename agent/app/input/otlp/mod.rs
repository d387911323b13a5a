//! Logs and spans that are sent by OTLP. A request becomes lines, which are then read as a file's would be.

mod body;
mod forgotten;
mod forwarded;
mod json;
mod logs;
mod resends;
mod resource;
mod spans;

use lagline_core::{Naming, Problem, Time};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use self::body::{BodyFault, OtlpEncoding};
pub use self::forgotten::ForgottenLogs;
pub use self::forwarded::{ForwardedLog, ForwardedLogs};
use self::resends::RecordMark;
use self::resource::OtlpSender;

/// However small the limit on requests is, these two multiply at least this much.
const LEAST_BASIS: usize = 1 << 20;
/// A request may take this many times the limit on its size once it is decoded, and this many as lines.
const DECODED_FACTOR: usize = 8;
const LINES_FACTOR: usize = 4;
/// A piece ends with the log that takes it to either of these. A retry must be cut at the same places, also after an
/// upgrade, since the pieces' keys go by them.
const PIECE_PARCELS: usize = 256;
const PIECE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtlpSignal {
    Logs,
    Traces,
}

/// One request, decoded.
#[derive(Debug, Default)]
pub struct OtlpBatch {
    parcels: Vec<Parcel>,
    /// What was turned away for its Resource or its shape.
    pub rejections: Rejections,
    /// Everything in it is for namespaces that its token may not write to.
    pub is_foreign: bool,
    /// Without a time in it, a repeat of a request cannot be told from a new one.
    is_timed: bool,
    pub bytes: usize,
    most_bytes: usize,
}

/// As much of a request as the engine takes at once.
#[derive(Debug)]
pub struct OtlpPiece {
    parcels: Vec<Parcel>,
    /// A kill between two pieces leaves the first applied, so each has a key of its own. The last has the request's.
    pub key: Option<u64>,
    pub request_key: Option<u64>,
    pub is_last: bool,
}

/// The lines that a request holds for one log.
#[derive(Debug)]
struct Parcel {
    log: u64,
    name: String,
    naming: Naming,
    records: u64,
    /// Whole lines.
    text: Vec<u8>,
    /// One for each log record, and none for spans.
    marks: Vec<RecordMark>,
}

/// The records or spans of a request that were of no use, with the first cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rejections {
    pub count: u64,
    pub cause: String,
}

impl Rejections {
    pub fn add(&mut self, count: u64, cause: impl ToString) {
        if self.count == 0 && count > 0 {
            self.cause = cause.to_string();
        }
        self.count += count;
    }
}

impl OtlpBatch {
    /// `namespace` confines it, and `limit` is that on the size of a request.
    pub fn parse(
        signal: OtlpSignal,
        encoding: OtlpEncoding,
        body: &[u8],
        namespace: Option<&str>,
        limit: usize,
    ) -> Result<OtlpBatch, BodyFault> {
        let times = |factor| limit.max(LEAST_BASIS).saturating_mul(factor);
        let mut delivery = OtlpBatch { most_bytes: times(LINES_FACTOR), ..OtlpBatch::default() };
        let room = times(DECODED_FACTOR);
        match signal {
            OtlpSignal::Logs => logs::add(&mut delivery, &body::decode(body, signal, encoding, room)?, namespace)?,
            OtlpSignal::Traces => spans::add(&mut delivery, &body::decode(body, signal, encoding, room)?, namespace)?,
        }
        delivery.is_foreign &= delivery.parcels.is_empty();
        Ok(delivery)
    }

    /// `key` is the same for a retry of the request.
    pub fn into_pieces(self, key: u64) -> impl Iterator<Item = OtlpPiece> {
        let request_key = self.is_timed.then_some(key);
        let mut rest = self.parcels.into_iter();
        (0_u64..).map_while(move |number| {
            let (mut parcels, mut bytes) = (Vec::new(), 0);
            while parcels.len() < PIECE_PARCELS
                && bytes < PIECE_BYTES
                && let Some(parcel) = rest.next()
            {
                bytes += parcel.text.len();
                parcels.push(parcel);
            }
            let is_last = rest.len() == 0;
            let key = request_key.map(|key| if is_last { key } else { xxh3_64_with_seed(&number.to_le_bytes(), key) });
            (!parcels.is_empty()).then_some(OtlpPiece { parcels, key, request_key, is_last })
        })
    }

    fn reject(&mut self, count: usize, problem: Problem) {
        self.is_foreign |= count > 0 && problem == Problem::ForeignNamespace;
        self.rejections.add(count as u64, problem);
    }

    /// Counts one more record of a sender's file.
    fn begin_record(&mut self, sender: &OtlpSender, file: &str) -> Result<(), BodyFault> {
        let log = sender.log_of(file);
        if self.parcels.last().is_none_or(|parcel| parcel.log != log) {
            let (name, naming) = (sender.name.clone(), sender.naming.clone());
            self.spend(size_of::<Parcel>() + 2 * name.len())?;
            self.parcels.push(Parcel { log, name, naming, records: 0, text: Vec::new(), marks: Vec::new() });
        }
        self.parcels.last_mut().into_iter().for_each(|parcel| parcel.records += 1);
        Ok(())
    }

    /// Adds a line to the record that was begun last.
    fn add_line(&mut self, envelope: &str, line: &str) -> Result<(), BodyFault> {
        self.spend(envelope.len() + line.len() + 1)?;
        if let Some(Parcel { text, .. }) = self.parcels.last_mut() {
            [envelope, line, "\n"].iter().for_each(|piece| text.extend_from_slice(piece.as_bytes()));
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), BodyFault> {
        self.bytes += bytes;
        if self.bytes > self.most_bytes { Err(BodyFault::Swells) } else { Ok(()) }
    }
}

/// Zero means that there is none.
fn time_of(unix_nanos: u64) -> Option<Time> {
    i64::try_from(unix_nanos).ok().filter(|nanos| *nanos > 0).map(Time::from_nanos)
}
