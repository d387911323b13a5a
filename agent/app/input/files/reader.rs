//! One open file, plain or gzipped, that knows itself by its content.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use lagline_core::keep_last;
use lagline_systems::util::codec::{GZIP_MAGIC, hash};
use serde::{Deserialize, Serialize};

const HEAD_BYTES: usize = 1024;
/// Many logs start with one banner, so the bytes last read are part of a file's identity too.
const TAIL_BYTES: usize = 512;

/// Identifies the first `len` bytes of a file. Inodes are reused, so the inode only breaks ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub len: u64,
    head: u64,
    tail: u64,
    pub inode: Option<u64>,
}

impl Signature {
    pub fn same_content(&self, other: &Signature) -> bool {
        (self.len, self.head, self.tail) == (other.len, other.head, other.tail)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    /// It holds those bytes and no more.
    Same,
    Longer,
    /// It starts alike but ends early.
    Shorter,
    Different,
}

pub struct Reader {
    pub path: PathBuf,
    file: File,
    pub inode: u64,
    gzip: Option<Box<MultiGzDecoder<BufReader<File>>>>,
    pub offset: u64,
    /// Its first bytes when it was opened, which show a truncation that comes before the first read.
    opening: Vec<u8>,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Reader {
    /// `None` if there is no such regular file.
    pub fn open(path: &Path) -> io::Result<Option<Reader>> {
        let file = match super::never_waiting().read(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(None);
        }
        let mut reader = Reader {
            path: path.to_owned(),
            file,
            inode: metadata.ino(),
            gzip: None,
            offset: 0,
            opening: Vec::new(),
            head: Vec::new(),
            tail: Vec::new(),
        };
        reader.rewind()?;
        Ok(Some(reader))
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.file.metadata()
    }

    pub fn is_gzip(&self) -> bool {
        self.gzip.is_some()
    }

    /// The first of the bytes that have been read or passed over.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    pub fn is_between_lines(&self) -> bool {
        matches!(self.tail[..], [] | [.., b'\n'])
    }

    pub fn rewind(&mut self) -> io::Result<()> {
        self.offset = 0;
        self.head = Vec::new();
        self.tail = Vec::new();
        if self.opening.is_empty() {
            self.opening = self.bytes_at(0, TAIL_BYTES)?;
        }
        if self.opening.starts_with(&GZIP_MAGIC) {
            self.file.rewind()?;
            self.gzip = Some(Box::new(MultiGzDecoder::new(BufReader::new(self.file.try_clone()?))));
        }
        Ok(())
    }

    fn bytes_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let read = self.file.read_at(&mut bytes, offset)?;
        bytes.truncate(read);
        Ok(bytes)
    }

    /// The next bytes, or `None` if those already read are no longer there: the file was truncated.
    pub fn read<'b>(&mut self, buffer: &'b mut [u8]) -> io::Result<Option<&'b [u8]>> {
        let fresh = match &mut self.gzip {
            Some(gzip) => gzip.read(buffer).map(|read| &buffer[..read])?,
            None => {
                // Reading the tail again in the same call leaves no moment for a truncation to slip through.
                let read = self.file.read_at(buffer, self.offset - self.tail.len() as u64)?;
                let Some(fresh) = buffer[..read].strip_prefix(&self.tail[..]) else { return Ok(None) };
                if self.offset == 0 && !fresh.starts_with(&self.opening) {
                    return Ok(None);
                }
                fresh
            }
        };
        self.offset += fresh.len() as u64;
        self.head.extend(fresh.iter().take(HEAD_BYTES - self.head.len()));
        self.tail.extend_from_slice(&fresh[fresh.len().saturating_sub(TAIL_BYTES)..]);
        keep_last(&mut self.tail, TAIL_BYTES);
        Ok(Some(fresh))
    }

    /// Moves to `offset`, or to the end if that comes first.
    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        if !self.is_gzip() {
            self.offset = offset.min(self.metadata()?.len());
            let within = |most: usize| self.offset.min(most as u64) as usize;
            self.head = self.bytes_at(0, within(HEAD_BYTES))?;
            self.tail = self.bytes_at(self.offset - within(TAIL_BYTES) as u64, within(TAIL_BYTES))?;
            return Ok(());
        }
        if offset < self.offset {
            self.rewind()?;
        }
        let mut buffer = vec![0; 64 << 10];
        while self.offset < offset {
            let wanted = (offset - self.offset).min(buffer.len() as u64) as usize;
            if self.read(&mut buffer[..wanted])?.is_none_or(<[u8]>::is_empty) {
                break;
            }
        }
        Ok(())
    }

    /// Appends up to `len` bytes from `start` on.
    pub fn append_range(&mut self, start: u64, len: u64, out: &mut Vec<u8>) -> io::Result<()> {
        self.seek(start)?;
        let end = out.len() + len as usize;
        let mut buffer = vec![0; 64 << 10];
        while out.len() < end
            && let Some(bytes @ [_, ..]) = self.read(&mut buffer)?
        {
            out.extend_from_slice(bytes);
        }
        out.truncate(end);
        Ok(())
    }

    /// Of what has been read.
    pub fn signature(&self) -> Signature {
        Signature { len: self.offset, head: hash(&self.head), tail: hash(&self.tail), inode: Some(self.inode) }
    }

    /// Whether it is still in its folder, and has not grown past what was read.
    pub fn is_spent(&self) -> bool {
        self.metadata().is_ok_and(|file| file.nlink() > 0 && (self.is_gzip() || file.len() == self.offset))
    }

    /// It is left at an arbitrary offset.
    pub fn starts_with(&mut self, other: &Signature) -> bool {
        matches!(self.compare(other), Ok(Likeness::Same | Likeness::Longer))
    }

    /// Compares the file with a signature. It is left at an arbitrary offset.
    pub fn compare(&mut self, other: &Signature) -> io::Result<Likeness> {
        self.seek(other.len.min(HEAD_BYTES as u64))?;
        if hash(&self.head) != other.head {
            return Ok(Likeness::Different);
        }
        self.seek(other.len)?;
        Ok(match self.signature() {
            ours if ours.len < other.len => Likeness::Shorter,
            ours if ours.tail != other.tail => Likeness::Different,
            _ if self.read(&mut [0; TAIL_BYTES + 1])?.is_some_and(<[u8]>::is_empty) => Likeness::Same,
            _ => Likeness::Longer,
        })
    }
}
