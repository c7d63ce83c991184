//! Says which files each bundle was made from, in the form that C compilers use and that make, ninja and CMake read.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::cli::report::{Outcome, failure};

pub fn text<'a>(rules: impl Iterator<Item = (&'a Path, &'a [PathBuf])> + Clone) -> Outcome<Vec<u8>> {
    let mut text = Vec::new();
    for (output, inputs) in rules.clone() {
        text.extend([&*escape(output)?, b":"].concat());
        for input in inputs {
            text.extend([b" \\\n  ", &*escape(input)?].concat());
        }
        text.push(b'\n');
    }
    // Without a rule of its own, an input that is deleted would stop make.
    for input in rules.flat_map(|(_, inputs)| inputs).unique() {
        text.extend([b"\n", &*escape(input)?, b":\n"].concat());
    }
    Ok(text)
}

fn escape(path: &Path) -> Outcome<Vec<u8>> {
    let mut escaped = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b' ' | b'#' | b':' => escaped.push(b'\\'),
            b'$' => escaped.push(b'$'),
            // make and ninja do not agree on how to spell these.
            b'\0'..b' ' | b'\\' | b';' | b'|' => {
                let message = format!("a depfile cannot name {path:?}, as it has {:?} in it", char::from(byte));
                return Err(failure("cannot-write", message));
            }
            _ => {}
        }
        escaped.push(byte);
    }
    Ok(escaped)
}
