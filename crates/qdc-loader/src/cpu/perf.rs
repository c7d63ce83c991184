//! Names mapped code for Linux's `perf`, which looks up anonymous executable memory in `/tmp/perf-PID.map`.
//!
//! Invariant: lines are only appended, and in one write, since other modules and other runtimes share the file.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::process;

use qdc_bundle::{Task, abi};

use super::link::Image;
use crate::{Error, VectorLevel};

pub(super) fn announce(image: &Image, tasks: &[Task], level: VectorLevel) -> Result<(), Error> {
    let symbols = |task: &Task| [abi::run_symbol(&task.symbol, level), abi::count_symbol(&task.symbol, level)];
    let sources: HashMap<_, _> =
        tasks.iter().flat_map(|task| symbols(task).map(|symbol| (symbol, &task.source))).collect();
    let lines = image.functions().filter_map(|(symbol, code)| {
        let source = sources.get(symbol)?.replace(char::is_control, "?");
        Some(format!("{:x} {:x} {symbol} [{source}]\n", code.addr(), code.len()))
    });

    let (path, mut options) = (format!("/tmp/perf-{}.map", process::id()), OpenOptions::new());
    options.append(true).create(true);
    // Anyone can guess the name, and put a link there.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW);
    let written = options.open(&path).and_then(|mut file| file.write_all(lines.collect::<String>().as_bytes()));
    written.map_err(|cause| Error::InvalidOption(format!("QDC_PERF_MAP is set, but {path} cannot be written: {cause}")))
}
