//! A log as one stream of bytes that runs through its rotated files, each read in order and once.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use lagline_systems::util::clock;
use serde::{Deserialize, Serialize};

use super::listing::Listings;
use super::reader::{Likeness, Reader, Signature};

/// A writer goes on with a renamed file until it reopens, so that file is left only once it has been quiet.
const QUIET: Duration = Duration::from_millis(500);
const DORMANT_AFTER: Duration = Duration::from_secs(3);
/// A listing can miss a file that is being renamed, so a file is gone only when several in a row have.
const MISSES: u8 = 3;
/// Files that keep changing are listed this often, and then taken as they are.
const LISTINGS: usize = 4;
/// Even after that, it is watched for late lines for this long.
const LINGER: Duration = Duration::from_secs(60);
/// The file being read is given up as lost only after a scan for new names has had time to find it.
const SEARCH: Duration = Duration::from_millis(1500);
/// An unfinished line that started further back than this is given up at a restart.
const MAX_REREAD_BYTES: u64 = 64 << 20;
/// With less content than this, a file that starts alike may well be another file.
const DISTINCTIVE_BYTES: u64 = 1024;

/// A file that is being read, or has been.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Segment {
    signature: Signature,
    /// Where its last byte read falls in the whole stream.
    stream_end: u64,
    /// Listings in a row that did not show it.
    #[serde(skip)]
    misses: u8,
    /// The inode and size of an archive known to hold exactly this, which saves unpacking it again.
    #[serde(skip)]
    archive: Option<(u64, u64)>,
    /// It was being read when the agent stopped, so it has very likely grown since.
    #[serde(skip)]
    is_open: bool,
}

impl Segment {
    fn new(reader: &Reader, stream_end: u64) -> Segment {
        Segment { signature: reader.signature(), stream_end, ..Segment::default() }
    }

    /// Whether `candidate` is this file, and if so whether it has grown.
    fn recognise(&mut self, candidate: &mut Candidate, by_inode: bool) -> Option<Likeness> {
        let signature = self.signature;
        let reader = &mut candidate.reader;
        let archive =
            reader.metadata().ok().filter(|_| reader.is_gzip()).map(|metadata| (reader.inode, metadata.len()));
        if archive.is_some() && archive == self.archive {
            return Some(Likeness::Same);
        }
        let distinctive = signature.len >= DISTINCTIVE_BYTES;
        if by_inode && signature.inode != Some(reader.inode) || !by_inode && candidate.is_live && !distinctive {
            return None;
        }
        let likeness = match reader.compare(&signature) {
            Ok(Likeness::Longer) if by_inode || distinctive || self.is_open => return Some(Likeness::Longer),
            // A damaged archive still matches up to where it broke.
            Err(_) if reader.signature().same_content(&signature) => Likeness::Same,
            likeness => likeness.ok().filter(|likeness| *likeness == Likeness::Same)?,
        };
        self.archive = archive;
        Some(likeness)
    }
}

pub enum ChainStep<'b> {
    /// Bytes, and when the file was last written.
    Read(&'b [u8], SystemTime),
    /// The next bytes will come from another file.
    Switched,
    /// Input is gone for good, for this reason.
    Lost(&'static str),
    /// Nothing could be settled yet.
    Again,
    Idle,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Chain {
    /// Other paths that its files have been renamed to.
    pub aliases: Vec<PathBuf>,
    current: Option<Segment>,
    done: Vec<Segment>,
    stream_len: u64,
    #[serde(skip)]
    reader: Option<Reader>,
    /// The live file's size and time when nothing more was found in it.
    #[serde(skip)]
    settled: Option<(u64, SystemTime)>,
    /// The file before this one, and when it was left.
    #[serde(skip)]
    lingering: Option<(Reader, Instant)>,
    /// The live file's inode and time when it was empty, and no rotated file held anything more.
    #[serde(skip)]
    emptied: Option<(u64, SystemTime)>,
    #[serde(skip)]
    missing_since: Option<Instant>,
}

#[derive(Clone, Copy)]
pub enum FileRelation {
    /// One of the log's files, under another name.
    Rotated,
    /// So far it holds only what one of the log's files still does. It may yet become a rotation, or a log of its own.
    Copy,
}

/// A file that might be next, and how much of it was read before.
struct Candidate {
    reader: Reader,
    is_live: bool,
    read_before: Option<usize>,
    has_grown: bool,
}

impl Chain {
    /// Does one piece of work on the log whose live file is at `live`.
    pub fn step<'b>(
        &mut self,
        live: &Path,
        listings: &mut Listings,
        buffer: &'b mut [u8],
    ) -> io::Result<ChainStep<'b>> {
        self.emptied = None;
        let Some(reader) = &mut self.reader else {
            self.lingering.take_if(|(_, left)| clock::since(*left) > LINGER);
            return if self.current.is_some() {
                self.find_current(live, listings)
            } else {
                self.move_on(live, listings, false)
            };
        };
        let mut late_lines = false;
        self.lingering.take_if(|(old, left)| {
            let Ok(metadata) = old.metadata() else { return true };
            late_lines = metadata.len() > old.offset && reader.is_between_lines();
            late_lines || metadata.nlink() == 0 || clock::since(*left) > LINGER
        });
        let at_live = std::fs::metadata(live).ok().filter(|metadata| metadata.ino() == reader.inode);
        let is_live = at_live.is_some();
        let metadata = at_live.map_or_else(|| reader.metadata(), Ok)?;
        let state = (metadata.len(), metadata.modified()?);
        if is_live && !late_lines && self.settled == Some(state) && state.1.elapsed().is_ok_and(|age| age > 4 * QUIET) {
            return Ok(ChainStep::Idle);
        }
        self.settled = None;
        if late_lines {
            return self.move_on(live, listings, true);
        }
        match reader.read(buffer) {
            Ok(Some([])) if is_live => {
                self.settled = Some(state);
                Ok(ChainStep::Idle)
            }
            Ok(Some([])) => self.move_on(live, listings, false),
            Ok(Some(bytes)) => {
                self.stream_len += bytes.len() as u64;
                self.current = Some(Segment::new(reader, self.stream_len));
                Ok(ChainStep::Read(bytes, state.1))
            }
            Ok(None) => {
                self.reader = None;
                self.current.iter_mut().for_each(|current| current.signature.inode = None);
                Ok(ChainStep::Again)
            }
            Err(_) if reader.is_gzip() && !is_live => {
                self.retire_current();
                Ok(ChainStep::Lost("a rotated file is damaged"))
            }
            Err(error) => {
                self.reader = None;
                Err(error)
            }
        }
    }

    /// The log's files, oldest first.
    fn candidates(&self, live: &Path, listings: &mut Listings) -> io::Result<Vec<Candidate>> {
        let candidate = |reader, is_live| Candidate { reader, is_live, read_before: None, has_grown: false };
        // The live file is opened first, so that a rotation in between shows it twice and not never.
        let newest = Reader::open(live)?;
        let mut found: Vec<Candidate> = Vec::new();
        let mut listed = listings.rotations(live)?;
        // A file that is compressed or renamed between the listing and the open would be skipped.
        for _ in 0..LISTINGS {
            #[cfg(test)]
            if !listed.is_empty() {
                super::testing::has_listed();
            }
            found.clear();
            for path in self.aliases.iter().chain(listed.iter().map(|(path, _)| path)) {
                found.extend(open_rotated(path)?.map(|reader| candidate(reader, false)));
            }
            if listed.is_empty() || std::mem::replace(&mut listed, listings.rotations(live)?) == listed {
                break;
            }
        }
        found.extend(newest.map(|reader| candidate(reader, true)));
        let mut inodes = std::collections::HashSet::new();
        found.retain(|candidate| inodes.insert(candidate.reader.inode));
        found.retain(|candidate| candidate.reader.metadata().is_ok_and(|metadata| metadata.len() > 0));
        Ok(found)
    }

    /// Pairs each known segment with at most one file: by inode and content first, then by content alone.
    fn claim(segments: &mut [Segment], candidates: &mut [Candidate]) {
        for by_inode in [true, false] {
            for (index, segment) in segments.iter_mut().enumerate() {
                if candidates.iter().any(|candidate| candidate.read_before == Some(index)) {
                    continue;
                }
                for candidate in candidates.iter_mut().filter(|candidate| candidate.read_before.is_none()) {
                    if let Some(likeness) = segment.recognise(candidate, by_inode) {
                        candidate.read_before = Some(index);
                        candidate.has_grown = likeness == Likeness::Longer;
                        break;
                    }
                }
            }
        }
    }

    /// Finds the file that was being read before a restart or a truncation, wherever rotation has put it.
    fn find_current(&mut self, live: &Path, listings: &mut Listings) -> io::Result<ChainStep<'static>> {
        let mut candidates = self.candidates(live, listings)?;
        Chain::claim(&mut self.done, &mut candidates);
        for Candidate { mut reader, read_before, .. } in
            candidates.extract_if(.., |candidate| candidate.read_before.is_some())
        {
            // The watch for late lines goes on through a restart.
            if let Some(index) = read_before.filter(|_| !reader.is_gzip()) {
                reader.seek(self.done[index].signature.len)?;
                self.lingering = Some((reader, clock::instant()));
            }
        }
        let Some(current) = &mut self.current else { return Ok(ChainStep::Again) };
        candidates.sort_by_key(|candidate| current.signature.inode != Some(candidate.reader.inode));
        let mut shorter_copy = None;
        for Candidate { mut reader, is_live, .. } in candidates {
            match reader.compare(&current.signature).unwrap_or(Likeness::Different) {
                Likeness::Same | Likeness::Longer => {
                    reader.seek(current.signature.len)?;
                    current.signature = reader.signature();
                    self.missing_since = None;
                    self.reader = Some(reader);
                    return Ok(ChainStep::Again);
                }
                Likeness::Shorter if !is_live => shorter_copy = Some(reader.signature()),
                _ => {}
            }
        }
        // Lines written between the copy and the truncation were read, but are in no file.
        if let Some(signature) = shorter_copy {
            current.stream_end -= current.signature.len - signature.len;
            current.signature = signature;
            self.retire_current();
            return Ok(ChainStep::Again);
        }
        if clock::since(*self.missing_since.get_or_insert_with(clock::instant)) < SEARCH {
            return Ok(ChainStep::Idle);
        }
        self.retire_current();
        Ok(ChainStep::Lost("the file being read was truncated or removed, and no rotated copy of it is left"))
    }

    /// At the end of a file that is no longer the live one, or before the first: opens the oldest with unread bytes.
    /// With `looking_back`, an earlier file has grown, and the live one can wait.
    fn move_on(&mut self, live: &Path, listings: &mut Listings, looking_back: bool) -> io::Result<ChainStep<'static>> {
        let empty = live.metadata().ok().filter(|live| live.len() == 0);
        let mut candidates = self.candidates(live, listings)?;
        let mut known: Vec<Segment> = self.done.iter().chain(&self.current).cloned().collect();
        Chain::claim(&mut known, &mut candidates);
        let is_listed = |index| candidates.iter().any(|candidate| candidate.read_before == Some(index));
        let current_is_listed = is_listed(self.done.len());
        for (index, segment) in self.done.iter_mut().enumerate() {
            segment.archive = known[index].archive;
            segment.misses = if is_listed(index) { 0 } else { segment.misses.saturating_add(1) };
        }
        let next = self.first_unread(candidates, &known)?;
        self.emptied = empty.filter(|_| next.is_none()).and_then(|live| Some((live.ino(), live.modified().ok()?)));
        let mut overtaken = false;
        if let Some(reader) = &mut self.reader {
            let metadata = reader.metadata()?;
            let deleted = metadata.nlink() == 0;
            let more_to_come = !looking_back && !reader.is_gzip() && metadata.len() > reader.offset;
            let quiet = reader.is_gzip() || metadata.modified()?.elapsed().map_or(true, |age| age >= QUIET);
            let superseded = next.as_ref().is_some_and(|next| quiet || !next.is_live);
            if more_to_come || !(superseded || deleted && quiet) {
                return Ok(if more_to_come { ChainStep::Again } else { ChainStep::Idle });
            }
            overtaken = deleted && !current_is_listed && next.as_ref().is_some_and(|next| !next.is_live);
            self.current.iter_mut().filter(|_| deleted).for_each(|current| current.signature.inode = None);
        }
        self.retire_current();
        if let Some(resumed) = next.as_ref().and_then(|next| next.read_before).filter(|_| !overtaken) {
            self.done.remove(resumed);
        }
        self.done.retain(|segment| segment.misses < MISSES);
        if overtaken {
            return Ok(ChainStep::Lost(
                "rotation removed files faster than they were read, so some may never have been seen",
            ));
        }
        let Some(Candidate { reader, .. }) = next else { return Ok(ChainStep::Idle) };
        self.current = (reader.offset > 0).then(|| Segment::new(&reader, self.stream_len));
        self.reader = Some(reader);
        Ok(ChainStep::Switched)
    }

    /// The oldest file with unread bytes, open at the first of them.
    fn first_unread(&self, mut candidates: Vec<Candidate>, known: &[Segment]) -> io::Result<Option<Candidate>> {
        let mut live = candidates.pop_if(|candidate| candidate.is_live);
        let unread = |candidate: &mut Candidate, live: Option<&mut Candidate>| -> io::Result<bool> {
            let reader = &mut candidate.reader;
            let start = candidate.read_before.map(|index| known[index].signature);
            let has_more = match (start, live) {
                _ if self.reader.as_ref().is_some_and(|open| open.inode == reader.inode) => false,
                (Some(_), _) => candidate.has_grown,
                (None, Some(live)) => !is_copy_of(reader, &mut live.reader)?,
                (None, None) => true,
            };
            if has_more {
                reader.seek(start.map_or(0, |start| start.len))?;
            }
            Ok(has_more)
        };
        for mut candidate in candidates {
            if unread(&mut candidate, live.as_mut())? {
                return Ok(Some(candidate));
            }
        }
        let Some(mut live) = live else { return Ok(None) };
        Ok(unread(&mut live, None)?.then_some(live))
    }

    fn retire_current(&mut self) {
        self.missing_since = None;
        self.lingering = self.reader.take().filter(|reader| !reader.is_gzip()).map(|reader| (reader, clock::instant()));
        self.done.extend(self.current.take());
    }

    /// The file just switched to, if none of it has been read.
    pub fn fresh_file(&mut self) -> Option<&mut Reader> {
        self.reader.as_mut().filter(|reader| reader.offset == 0)
    }

    /// The first bytes of the file just switched to, if some of it was read before.
    pub fn resumed_head(&self) -> Option<&[u8]> {
        self.reader.as_ref().filter(|reader| reader.offset > 0).map(Reader::head)
    }

    /// The inodes of the files that it has read.
    pub fn inodes(&self) -> impl Iterator<Item = u64> {
        self.done.iter().chain(&self.current).filter_map(|segment| segment.signature.inode)
    }

    /// What `file` is to this log. Content alone decides only for a file that is `named_alike`, since two programs can
    /// write the same log. `was_copy` says that it was a [`FileRelation::Copy`], and has not changed since.
    pub fn relation(
        &self,
        live: &Path,
        listings: &mut Listings,
        file: &mut Reader,
        named_alike: bool,
        was_copy: bool,
    ) -> Option<FileRelation> {
        let mut begins_alike = Vec::new();
        for Segment { signature, .. } in self.done.iter().chain(&self.current) {
            let is_certain = signature.inode == Some(file.inode) || named_alike && file.is_gzip();
            if is_certain && file.starts_with(signature) {
                return Some(FileRelation::Rotated);
            }
            if !is_certain && named_alike && signature.len >= DISTINCTIVE_BYTES {
                begins_alike.extend(
                    file.compare(signature).ok().filter(|it| *it != Likeness::Different).map(|it| (signature, it)),
                );
            }
        }
        if begins_alike.is_empty() {
            return None;
        }
        let mut candidates = self.candidates(live, listings).ok()?;
        begins_alike.into_iter().find_map(|(signature, likeness)| {
            let mut readers = candidates.iter_mut().map(|candidate| &mut candidate.reader);
            let mut original = readers.find(|reader| signature.inode == Some(reader.inode));
            let Some(original) = original.take_if(|original| original.starts_with(signature)) else {
                // Without the original, only the first bytes of a shorter file can be compared.
                return (likeness != Likeness::Shorter || was_copy).then_some(FileRelation::Rotated);
            };
            file.seek(u64::MAX).ok()?;
            original.starts_with(&file.signature()).then_some(FileRelation::Copy)
        })
    }

    /// The file and the offset in it of a place in the stream. An earlier file's line is placed at this one's start.
    pub fn locate(&self, stream_offset: u64) -> Option<(&Path, u64)> {
        let reader = self.reader.as_ref()?;
        Some((&reader.path, reader.offset.saturating_sub(self.stream_len.saturating_sub(stream_offset))))
    }

    /// Takes over a log whose path now holds one of this log's files, with all that it knew.
    pub fn absorb(&mut self, other: Chain, path: &Path) {
        self.aliases.retain(|alias| alias.exists());
        self.aliases.extend(other.aliases.into_iter().chain([path.to_owned()]));
        self.done.extend(other.done.into_iter().map(|segment| Segment { stream_end: 0, ..segment }));
    }

    /// Passes over the file just switched to, because another log has read it.
    pub fn skip_fresh_file(&mut self) {
        if let Some(mut reader) = self.reader.take()
            && reader.seek(u64::MAX).is_ok()
        {
            self.done.push(Segment::new(&reader, 0));
        }
    }

    /// For when no file has been renamed since the last look. Asking an open file costs half as much as a path.
    pub fn live_metadata(&self, live: &Path) -> Option<Metadata> {
        let open = self.reader.as_ref().filter(|_| self.settled.is_some());
        open.map_or_else(|| live.metadata(), Reader::metadata).ok()
    }

    /// Whether the live file has been quiet for a while, and it and all before it have been read.
    pub fn is_dormant(&self, live: &Metadata) -> bool {
        let Ok(modified) = live.modified() else { return false };
        let is_empty = live.len() == 0 && self.emptied == Some((live.ino(), modified));
        let is_read = match &self.reader {
            Some(reader) if reader.inode == live.ino() => self.settled == Some((live.len(), modified)),
            Some(rotated) => is_empty && rotated.is_spent(),
            None => is_empty,
        };
        let is_quiet = |(old, left): &(Reader, Instant)| clock::since(*left) <= LINGER && old.is_spent();
        is_read && self.lingering.iter().all(is_quiet) && modified.elapsed().is_ok_and(|age| age > DORMANT_AFTER)
    }

    pub fn is_at_end_of_live_file(&self) -> bool {
        self.reader.is_some() && self.settled.is_some()
    }

    /// Whether no file is partly read.
    pub fn is_between_files(&self) -> bool {
        self.current.is_none()
    }

    /// Whether the file that was being read has yet to be found.
    pub fn is_searching(&self) -> bool {
        self.current.is_some() && self.reader.is_none()
    }

    /// Lets go of its files. It finds its place again by content.
    pub fn close(&mut self) {
        self.reader = None;
        self.lingering = None;
    }

    /// The last `len` bytes of the stream, from whichever files hold them now. `None` if they are gone.
    pub fn reread(&self, live: &Path, listings: &mut Listings, len: u64) -> io::Result<Option<Vec<u8>>> {
        if len > MAX_REREAD_BYTES {
            return Ok(None);
        }
        let current = self.current.iter().map(|current| Segment { is_open: true, ..current.clone() });
        let mut known: Vec<Segment> = self.done.iter().cloned().chain(current).collect();
        known.sort_by_key(|segment| segment.stream_end);
        let mut candidates = self.candidates(live, listings)?;
        Chain::claim(&mut known, &mut candidates);
        let mut bytes = Vec::new();
        let mut from = self.stream_len.saturating_sub(len);
        for (index, Segment { signature, stream_end, .. }) in known.iter().enumerate() {
            let Some(wanted @ 1..) = stream_end.checked_sub(from) else { continue };
            let holder = candidates.iter_mut().find(|candidate| candidate.read_before == Some(index));
            let Some((holder, start)) = holder.zip(signature.len.checked_sub(wanted)) else { return Ok(None) };
            holder.reader.append_range(start, wanted, &mut bytes)?;
            from = *stream_end;
        }
        Ok((bytes.len() as u64 == len).then_some(bytes))
    }
}

/// gzip removes a file once its archive is whole, which may be after the file was listed.
fn open_rotated(path: &Path) -> io::Result<Option<Reader>> {
    match Reader::open(path)? {
        None => Reader::open(&path.with_added_extension("gz")),
        reader => Ok(reader),
    }
}

/// Whether `sibling` was copied from `live`, which has not been truncated since.
fn is_copy_of(sibling: &mut Reader, live: &mut Reader) -> io::Result<bool> {
    let born = |reader: &Reader| reader.metadata().and_then(|metadata| metadata.created()).ok();
    if sibling.is_gzip() || born(sibling).zip(born(live)).is_some_and(|(sibling, live)| sibling <= live) {
        return Ok(false);
    }
    sibling.seek(u64::MAX)?;
    Ok(matches!(live.compare(&sibling.signature())?, Likeness::Same | Likeness::Longer))
}
