//! Saved input: a file, a gzipped file, or standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::util::codec::GZIP_MAGIC;

/// Enough of a file's start to tell what it is.
const HEAD_BYTES: u64 = 4096;

/// Opens `path`, counting the bytes read from it on `progress`. Also returns the start of its content.
pub fn open(path: &Path, progress: &ProgressBar) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let raw: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (head, content) = peek(Box::new(progress.wrap_read(raw)))?;
    if head.starts_with(&GZIP_MAGIC) { peek(Box::new(MultiGzDecoder::new(content))) } else { Ok((head, content)) }
}

fn peek(mut content: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    content.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(content))))
}
