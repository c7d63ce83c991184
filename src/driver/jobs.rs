//! Threads for the compiler, which recurses as deeply as its input nests.

use std::num::NonZero;
use std::thread;

use super::Fallible;
use crate::diagnostic::Diagnostic;

/// Only the pages that are touched take memory. The front end's limits keep every walk well within this.
const STACK_BYTES: usize = 512 << 20;
/// A worker walks only IR.
const WORKER_STACK_BYTES: usize = 128 << 20;

/// Gives `None` if `job` panics.
pub fn with_deep_stack<T: Send>(job: impl FnOnce() -> T + Send) -> Fallible<Option<T>> {
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    thread::scope(|scope| builder.spawn_scoped(scope, job).map(|thread| thread.join().ok())).map_err(|cause| {
        let error = Diagnostic::error("no-threads", format!("cannot start a thread: {cause}"));
        error.help("it takes 512 MiB of address space, though little memory: raise `ulimit -v`").into()
    })
}

/// Starts the threads that compile tasks, by default one for each core. A process does so once, before it makes a bundle.
pub fn start_workers(count: Option<NonZero<usize>>) -> Fallible<()> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    // More than a few for each core would only use up address space.
    let count = count.map_or(cores, |count| count.get().min(4 * cores));
    rayon::ThreadPoolBuilder::new().stack_size(WORKER_STACK_BYTES).num_threads(count).build_global().map_err(|cause| {
        let error = Diagnostic::error("no-threads", format!("cannot start {count} threads: {cause}"));
        error.help("ask for fewer with `--jobs`").into()
    })
}
