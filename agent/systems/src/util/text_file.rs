//! Small text files, as editors really save them.

use std::io::{self, Read};
use std::path::Path;

use lagline_core::Problem;

const MAX_BYTES: u64 = 1 << 20;

/// Reads UTF-8, or UTF-16 that starts with a byte order mark.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("the file is larger than the limit of 1 MiB"));
    }
    decode(&bytes).map_err(|problem| io::Error::other(format!("the file is {problem}")))
}

pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Problem::WideText);
    }
    if is_malformed {
        return Err(Problem::Other("not UTF-8 or UTF-16 text; save it as UTF-8"));
    }
    // Some tools add a mark to a file that already has one.
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
