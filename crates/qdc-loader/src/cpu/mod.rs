//! The CPU as a device: picks payloads, maps them, and runs their tasks on a pool of threads.
//!
//! Invariant: a call has finished when it returns, and all that it wrote is visible to its caller.

mod call;
mod copies;
mod crew;
mod fork;
mod function;
mod link;
mod pages;
mod payoff;
mod perf;
mod pool;
mod schedule;
mod select;

use std::collections::HashMap;

use qdc_bundle::{Bundle, TaskKind, abi};

use crate::{Error, Options, VectorLevel};
pub(crate) use call::Waiting;
use function::Function;
use link::Image;
use pool::Pool;
pub(crate) use pool::{Lender, MAX_THREADS};

pub(crate) struct Cpu {
    level: VectorLevel,
    tasks: Vec<Task>,
    /// One for each task.
    records: Vec<payoff::Record>,
    pool: Pool,
    /// Holds the code that `tasks` point into, unless the program was linked with it.
    _image: Option<Image>,
}

enum Task {
    Serial {
        body: Function,
    },
    Parallel {
        body: Function,
        size: Function,
        cost: Option<u32>,
    },
    /// No plan that a CPU runs launches it.
    ForGpus,
}

impl Cpu {
    pub(crate) fn load(bundle: &Bundle, options: &Options) -> Result<Self, Error> {
        let pool = Pool::new(options.chosen_threads()?, options.lender.clone());
        let triple = select::triple(options.cpu_system)?;
        let (payloads, level) = select::payloads(bundle.payloads(), triple, options.chosen_cpu_level()?)?;
        let map = || {
            let objects: Vec<_> = payloads.iter().map(|payload| payload.bytes()).collect::<Result<_, _>>()?;
            Image::link(&objects, triple).map_err(Error::InvalidPayload)
        };
        let image = options.linked.is_none().then(map).transpose()?;
        if let (true, Some(image)) = (options.writes_perf_map()?, &image) {
            perf::announce(image, &bundle.index().tasks, level)?;
        }
        let linked = options.linked.into_iter().flatten().map(|&(name, function)| (name, function as *const u8));
        let functions = image.iter().flat_map(Image::functions).map(|(name, code)| (name, code.cast())).chain(linked);
        let functions = functions.map(|(name, address)| (name, Function::new(address, triple.system))).collect();
        let gpu_only = bundle.index().gpu_only_tasks();
        let find =
            |(at, task)| if gpu_only.contains(&at) { Ok(Task::ForGpus) } else { Task::find(task, level, &functions) };
        let tasks = bundle.index().tasks.iter().enumerate().map(find);
        let tasks = tasks.collect::<Result<_, _>>().map_err(Error::InvalidPayload)?;
        let records = bundle.index().tasks.iter().map(|_| payoff::Record::default()).collect();
        Ok(Self { level, tasks, records, pool, _image: image })
    }

    pub(crate) fn level(&self) -> VectorLevel {
        self.level
    }

    pub(crate) fn threads(&self) -> usize {
        self.pool.threads()
    }
}

impl Task {
    fn find(task: &qdc_bundle::Task, level: VectorLevel, functions: &HashMap<&str, Function>) -> Result<Self, String> {
        let find = |name: String| functions.get(&*name).copied().ok_or_else(|| format!("it has no function `{name}`"));
        let body = find(abi::run_symbol(&task.symbol, level))?;
        Ok(match task.kind {
            TaskKind::Serial => Self::Serial { body },
            TaskKind::Parallel { cost } | TaskKind::Cooperative { cost, .. } => {
                Self::Parallel { body, size: find(abi::count_symbol(&task.symbol, level))?, cost }
            }
        })
    }
}
