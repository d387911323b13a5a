//! Saved input: a file, a gzipped file, or standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;
use lagline_systems::util::codec::GZIP_MAGIC;

/// Enough of a file's start to tell what it is.
const HEAD_BYTES: u64 = 4096;

/// Where a kind of file has its mark, that mark, and what to do with such a file.
const NOT_LOGS: &[(usize, &[u8], &str)] = &[
    (30, b"[Content_Types].xml", "an Office file, which is a zip archive; save it as CSV"),
    (0, b"PK\x03\x04", "a zip archive; unpack it with `unzip`, or if it is a spreadsheet save it as CSV"),
    (0, b"PK\x05\x06", "an empty zip archive; download it again"),
    (257, b"ustar\0", "a tar archive; unpack it with `tar -xf`, and name the logs in it"),
    (257, b"ustar  \0", "a tar archive; unpack it with `tar -xf`, and name the logs in it"),
    (0, b"7z\xbc\xaf", "a 7z archive; unpack it with `7z x`, and name the logs in it"),
    (0, b"Rar!\x1a", "a RAR archive; unpack it, and name the logs in it"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd; use `zstdcat FILE | lagline analyze -`"),
    (0, b"\xfd7zXZ\0", "compressed with xz; use `xzcat FILE | lagline analyze -`"),
    (4, b"1AY&SY", "compressed with bzip2; use `bzcat FILE | lagline analyze -`"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4; use `lz4cat FILE | lagline analyze -`"),
    (0, &GZIP_MAGIC, "gzipped twice; use `zcat FILE | lagline analyze -`"),
    (0, b"LPKSHHRH", "a systemd journal; use `journalctl --file FILE -o short-iso-precise | lagline analyze -`"),
    (0, b"__CURSOR=", "the journal's export format; use `journalctl -o json --all`"),
    (0, b"\xd0\xcf\x11\xe0", "an Office file; save it as CSV"),
    (0, b"PAR1\x15", "a Parquet file; export it as CSV or as JSON lines"),
    (0, b"```", "Markdown; remove the lines of backticks around the log"),
    (0, b"%PDF-", "a PDF; save the log as plain text"),
    (0, b"{\\rtf", "rich text (RTF); save the log as plain text"),
    (0, b"<!DOCTYPE html", "a web page (HTML); download the log itself"),
    (0, b"<!doctype html", "a web page (HTML); download the log itself"),
    (0, b"<html", "a web page (HTML); download the log itself"),
    (0, b"\x89PNG", "a picture (PNG); save the log as plain text"),
    (0, b"\xff\xd8\xff", "a picture (JPEG); save the log as plain text"),
];

/// Opens `path`, counting the bytes read from it on `progress`. Also returns the start of its content.
pub fn open(path: &Path, progress: &ProgressBar) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let raw: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (head, content) = peek(Box::new(progress.wrap_read(raw)))?;
    let (head, content) =
        if head.starts_with(&GZIP_MAGIC) { peek(Box::new(MultiGzDecoder::new(content)))? } else { (head, content) };
    match NOT_LOGS.iter().find(|(at, magic, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(magic))) {
        Some((_, _, advice)) => Err(io::Error::other(format!("this is {advice}"))),
        None => Ok((head, content)),
    }
}

fn peek(mut content: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    content.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(content))))
}
