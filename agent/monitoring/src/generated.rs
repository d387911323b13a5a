//! Keeps generated files in step with the code. `UPDATE=1 cargo test` rewrites them.

use std::path::{Path, PathBuf};

const START: &str = "<!-- generated from the code: UPDATE=1 cargo test -->\n";
const END: &str = "<!-- end of generated text -->\n";

pub fn project_file(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file)
}

pub fn read(file: &str) -> String {
    std::fs::read_to_string(project_file(file)).unwrap_or_default()
}

pub fn assert_file(file: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(project_file(file), expected).unwrap();
    }
    assert!(read(file) == expected, "{file} is out of date: run UPDATE=1 cargo test");
}

pub fn assert_section(file: &str, expected: &str) {
    assert_sections(file, &[expected]);
}

/// `expected` has the text of each of the file's generated sections, in order.
pub fn assert_sections(file: &str, expected: &[&str]) {
    let (text, mut whole) = (read(file), String::new());
    let mut rest = text.as_str();
    for section in expected {
        let (before, inside) = rest.split_once(START).unwrap();
        whole.extend([before, START, section, END]);
        rest = inside.split_once(END).unwrap().1;
    }
    assert_file(file, &(whole + rest));
}
