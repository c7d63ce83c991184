//! Stand-ins for the CUDA and HIP libraries, which hold the loader to the rules of both.
//!
//! They are as unhelpful as the real ones may be. Work is put off until its stream is waited for, new memory holds
//! rubbish, and a device address means nothing to the host. A call that breaks a rule aborts the test.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::{env, fs, mem, slice};

use qdc_loader::Arch;

use super::kernels;
use super::stand_in_graph::{self as graph, Graphs, SET_CONDITION};

/// Set in a child process, to the one function that the libraries are to lack.
pub const WITHOUT: &str = "QDC_STAND_IN_WITHOUT";
pub const PROCESSORS: u32 = 3;
/// The primary context of device `n` is this plus `n`, and one that the caller made is twice this plus `n`.
pub const CONTEXTS: usize = 0x1000;

type Work = Box<dyn FnOnce(&mut Driver) + Send>;

#[derive(Default)]
pub struct Driver {
    pub devices: Vec<Device>,
    pub cuda_version: c_int,
    pub hip_version: c_int,
    pub free_bytes: usize,
    pub refuses_modules: bool,
    /// What waiting for a stream returns.
    pub status: c_int,
    pub memory: BTreeMap<u64, Vec<u8>>,
    pub queue: Vec<Work>,
    /// The device and the contents of each module that has been loaded.
    pub images: Vec<(usize, String)>,
    /// The blocks and threads of each launch.
    pub grids: Vec<(c_uint, c_uint)>,
    pub streams_used: BTreeSet<usize>,
    /// How often every stream has been waited for at once.
    pub device_waits: usize,
    pub bytes_up: usize,
    pub bytes_down: usize,
    /// Whether each event has been reached.
    pub events: Vec<bool>,
    pub graphs: Graphs,
    /// The array of graphs that each conditional node lends to its maker.
    loop_bodies: Vec<Vec<usize>>,
    /// The graph that each executable was made from, and all the graphs as they were then.
    pub executables: Vec<(usize, Graphs)>,
    /// What instantiating a graph returns, and what changing an executable does.
    pub graph_statuses: [c_int; 2],
    /// Streams, events, modules, graphs and retained contexts.
    pub objects: isize,
}

#[derive(Clone, Copy)]
pub struct Device {
    pub sm: c_int,
    pub gfx: &'static str,
    pub wave: c_int,
    pub is_integrated: bool,
}

pub const DEVICE: Device = Device { sm: 86, gfx: "gfx1100:xnack-", wave: 32, is_integrated: false };

impl Driver {
    pub fn bytes(&mut self, address: u64, size: usize) -> &mut [u8] {
        let (start, allocation) = self.memory.range_mut(..=address).next_back().expect("it is a device address");
        &mut allocation[(address - start) as usize..][..size]
    }
}

pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// CUDA's stack of contexts. HIP's current device is its top, as a primary context.
    static CURRENT: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Runs `test` on each API, with one new [`DEVICE`], and checks that it leaves nothing behind.
pub fn on_both(test: impl Fn(Arch)) {
    for arch in [Arch::Cuda, Arch::Amdgpu] {
        on(arch, &test);
    }
}

pub fn on(arch: Arch, test: impl Fn(Arch)) {
    static ALONE: Mutex<()> = Mutex::new(());
    static INSTALLED: Once = Once::new();
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    INSTALLED.call_once(install);
    let (cuda_version, hip_version) = (12_040, 60_443_482);
    *driver() = Driver { devices: vec![DEVICE], cuda_version, hip_version, free_bytes: 64 << 20, ..Driver::default() };
    test(arch);
    let left = mem::take(&mut *driver());
    assert_eq!((left.objects, left.memory.len(), left.queue.len()), (0, 0, 0));
    assert_eq!(CURRENT.take(), [], "the thread's context has changed");
}

/// The libraries only point back at the functions below. Once they are loaded, a search for their names finds them.
fn install() {
    let folder = tempfile::tempdir().unwrap();
    for (prefix, name) in [("cu", "libcuda.so"), ("hip", "libamdhip64.so")] {
        let is_wanted = |symbol: &str| symbol.starts_with(prefix) && env::var(WITHOUT).as_deref() != Ok(symbol);
        let define = |(symbol, address): (&str, usize)| {
            let resolver = format!("static void *find_{symbol}(void) {{ return (void *){address}UL; }}");
            format!("{resolver}\nvoid {symbol}(void) __attribute__((ifunc(\"find_{symbol}\")));\n")
        };
        let (source, library) = (folder.path().join("library.c"), folder.path().join(name));
        fs::write(&source, exports().into_iter().filter(|it| is_wanted(it.0)).map(define).collect::<String>()).unwrap();
        let flags = ["-shared", "-fPIC", "-w", &format!("-Wl,-soname,{name}"), "-o"];
        assert!(Command::new("cc").args(flags).args([&library, &source]).status().unwrap().success());
        // SAFETY: the library has no initialisers.
        mem::forget(unsafe { libloading::Library::new(&library) }.unwrap());
    }
}

/// The device that is current. In HIP there always is one.
fn current_device() -> usize {
    CURRENT.with_borrow(|stack| stack.last().map_or(0, |context| context % CONTEXTS))
}

fn expect_context(is_cuda: bool) {
    assert!(!is_cuda || CURRENT.with_borrow(|stack| !stack.is_empty()), "no context is current");
}

fn enqueue(stream: usize, work: impl FnOnce(&mut Driver) + Send + 'static) {
    let mut driver = driver();
    driver.streams_used.insert(stream);
    driver.queue.push(Box::new(work));
}

fn release(driver: &mut Driver) {
    assert!(driver.queue.is_empty(), "work that may use it is still queued");
    driver.objects -= 1;
}

/// # Safety
///
/// `text` and a NUL must fit at `target`.
unsafe fn write_text(target: *mut u8, text: &str) {
    // SAFETY: by this function's contract.
    unsafe { target.copy_from(format!("{text}\0").as_ptr(), text.len() + 1) }
}

/// Defines each function under each of its names. `$is_cuda` tells them apart, and a body that ends returns success.
macro_rules! exports {
    ($is_cuda:ident; $($($symbol:ident)|+: $params:tt $body:block)*) => {
        fn exports() -> Vec<(&'static str, usize)> {
            vec![$($({
                #[allow(unused_variables, unused_unsafe)]
                unsafe extern "system" fn function $params -> c_int {
                    let $is_cuda = stringify!($symbol).starts_with("cu");
                    // SAFETY: the loader's pointers are valid for what the API does with them, if it is right.
                    unsafe { $body };
                    0
                }
                (stringify!($symbol), function as *const () as usize)
            }),+),*]
        }
    };
}

exports! { is_cuda;
    cuInit | hipInit: (flags: c_uint) {
        if driver().devices.is_empty() {
            return 100;
        }
    }
    cuGetErrorName | hipDrvGetErrorName: (status: c_int, name: &mut *const c_char) {
        *name = match status {
            2 => c"OUT_OF_MEMORY",
            100 => c"NO_DEVICE",
            700 => c"ILLEGAL_ADDRESS",
            _ => return 1,
        }.as_ptr();
    }
    cuDriverGetVersion: (version: &mut c_int) { *version = driver().cuda_version }
    hipRuntimeGetVersion: (version: &mut c_int) { *version = driver().hip_version }
    cuDeviceGetCount | hipGetDeviceCount: (count: &mut c_int) { *count = driver().devices.len() as c_int }
    cuDeviceGet | hipDeviceGet: (device: &mut c_int, index: c_int) { *device = index }
    cuDeviceGetName | hipDeviceGetName: (name: *mut u8, capacity: c_int, device: c_int) {
        write_text(name, &format!("Stand-in {device}"));
    }
    cuDeviceGetAttribute | hipDeviceGetAttribute: (value: &mut c_int, attribute: c_uint, device: c_int) {
        let device = driver().devices[device as usize];
        *value = match (is_cuda, attribute) {
            (true, 16) | (false, 63) => PROCESSORS as c_int,
            (true, 18) | (false, 16) => device.is_integrated.into(),
            (true, 75) => device.sm / 10,
            (true, 76) => device.sm % 10,
            (false, 87) => device.wave,
            _ => return 1,
        };
    }
    hipGetDevicePropertiesR0600: (properties: *mut u8, device: c_int) {
        properties.write_bytes(0x55, 1472);
        write_text(properties.add(1160), driver().devices[device as usize].gfx);
    }

    cuDevicePrimaryCtxRetain: (context: &mut usize, device: c_int) {
        driver().objects += 1;
        *context = CONTEXTS + device as usize;
    }
    cuDevicePrimaryCtxRelease_v2: (device: c_int) { release(&mut driver()) }
    cuCtxPushCurrent_v2: (context: usize) { CURRENT.with_borrow_mut(|stack| stack.push(context)) }
    cuCtxPopCurrent_v2: (context: &mut usize) { *context = CURRENT.with_borrow_mut(Vec::pop).unwrap() }
    cuCtxGetDevice | hipGetDevice: (device: &mut c_int) {
        expect_context(is_cuda);
        *device = current_device() as c_int;
    }
    hipSetDevice: (device: c_int) { CURRENT.set(Vec::from_iter((device != 0).then_some(CONTEXTS + device as usize))) }

    cuStreamCreate | hipStreamCreateWithFlags: (stream: &mut usize, flags: c_uint) {
        expect_context(is_cuda);
        driver().objects += 1;
        *stream = 1 + current_device();
    }
    cuStreamDestroy_v2 | hipStreamDestroy: (stream: usize) { release(&mut driver()) }
    cuStreamSynchronize | hipStreamSynchronize: (stream: usize) {
        expect_context(is_cuda);
        let mut driver = driver();
        driver.streams_used.insert(stream);
        mem::take(&mut driver.queue).into_iter().for_each(|work| work(&mut driver));
        if driver.status != 0 {
            return driver.status;
        }
    }

    cuCtxSynchronize | hipDeviceSynchronize: () {
        expect_context(is_cuda);
        let mut driver = driver();
        driver.device_waits += 1;
        mem::take(&mut driver.queue).into_iter().for_each(|work| work(&mut driver));
    }

    cuEventCreate | hipEventCreateWithFlags: (event: &mut usize, flags: c_uint) {
        expect_context(is_cuda);
        let mut driver = driver();
        *event = driver.events.len();
        driver.events.push(false);
        driver.objects += 1;
    }
    cuEventDestroy_v2 | hipEventDestroy: (event: usize) { driver().objects -= 1 }
    cuEventRecord | hipEventRecord: (event: usize, stream: usize) { enqueue(stream, move |it| it.events[event] = true) }
    cuEventQuery | hipEventQuery: (event: usize) {
        if !driver().events[event] {
            return 600;
        }
    }

    cuMemAlloc_v2 | hipMalloc: (address: &mut u64, size: usize) {
        expect_context(is_cuda);
        let mut driver = driver();
        let Some(left) = driver.free_bytes.checked_sub(size) else { return 2 };
        *address = driver.memory.last_key_value().map_or(1 << 60, |(last, _)| last + (1 << 32));
        driver.free_bytes = left;
        driver.memory.insert(*address, vec![0xa5; size]);
    }
    cuMemFree_v2 | hipFree: (address: u64) {
        expect_context(is_cuda);
        let mut driver = driver();
        assert!(driver.queue.is_empty(), "work that may use it is still queued");
        driver.free_bytes += driver.memory.remove(&address).unwrap().len();
    }
    cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync: (to: u64, from: usize, size: usize, stream: usize) {
        driver().bytes_up += size;
        enqueue(stream, move |it| it.bytes(to, size).copy_from_slice(slice::from_raw_parts(from as _, size)));
    }
    cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync: (to: usize, from: u64, size: usize, stream: usize) {
        driver().bytes_down += size;
        enqueue(stream, move |it| slice::from_raw_parts_mut(to as _, size).copy_from_slice(it.bytes(from, size)));
    }
    cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync: (to: u64, from: u64, size: usize, stream: usize) {
        assert!(to.abs_diff(from) >= size as u64, "the ranges overlap");
        enqueue(stream, move |it| {
            let bytes = it.bytes(from, size).to_vec();
            it.bytes(to, size).copy_from_slice(&bytes);
        });
    }
    cuMemsetD8Async | hipMemsetD8Async: (to: u64, byte: u8, size: usize, stream: usize) {
        enqueue(stream, move |it| it.bytes(to, size).fill(byte));
    }

    cuModuleLoadData | hipModuleLoadData: (module: &mut usize, image: *const c_char) {
        expect_context(is_cuda);
        let mut driver = driver();
        if driver.refuses_modules {
            return 12_345;
        }
        driver.images.push((current_device(), CStr::from_ptr(image).to_str().unwrap().to_owned()));
        driver.objects += 1;
    }
    cuModuleUnload | hipModuleUnload: (module: usize) { release(&mut driver()) }
    cuModuleGetFunction | hipModuleGetFunction: (function: &mut usize, module: usize, name: *const c_char) {
        *function = match CStr::from_ptr(name).to_str().unwrap() {
            "set_condition" => SET_CONDITION,
            name => name.strip_prefix("task").unwrap().parse().unwrap(),
        };
        if (kernels::ALL.len()..SET_CONDITION).contains(function) {
            return 500;
        }
    }
    cuLaunchKernel | hipModuleLaunchKernel: (
        function: usize, x: c_uint, y: c_uint, z: c_uint, threads_x: c_uint, threads_y: c_uint, threads_z: c_uint,
        shared: c_uint, stream: usize, params: usize, extra: Option<&[usize; 5]>
    ) {
        expect_context(is_cuda);
        assert_eq!(([y, z, threads_y, threads_z], shared, params), ([1; 4], 0, 0));
        let slots = graph::slots_in(is_cuda, extra);
        driver().grids.push((x, threads_x));
        enqueue(stream, move |it| kernels::ALL[function](it, &slots));
    }

    cuGraphCreate | hipGraphCreate: (graph: &mut usize, flags: c_uint) {
        let mut driver = driver();
        *graph = driver.graphs.create();
        driver.objects += 1;
    }
    cuGraphDestroy | hipGraphDestroy: (graph: usize) { driver().objects -= 1 }
    cuGraphAddKernelNode | hipGraphAddKernelNode: (
        node: &mut usize, graph: usize, after: *const usize, count: usize, params: *const u8
    ) {
        expect_context(is_cuda);
        *node = driver().graphs.add(graph, after, count, graph::Work::of_params(is_cuda, params));
    }
    cuGraphConditionalHandleCreate: (condition: &mut usize, graph: usize, context: usize, value: c_uint, flags: c_uint) {
        assert_eq!(CURRENT.with_borrow(|stack| stack.last().copied()), Some(context));
        let graphs = &mut driver().graphs;
        *condition = graphs.conditions;
        graphs.conditions += 1;
    }
    cuGraphAddNode: (node: &mut usize, graph: usize, after: *const usize, count: usize, params: &mut [usize; 32]) {
        let &mut [node_type, 0, condition, kind_and_size, 0, context, ref reserved @ ..] = params else { return 1 };
        assert_eq!((node_type, kind_and_size, context, reserved), (13, 1 << 32 | 1, CONTEXTS, &[0; _]));
        let Driver { graphs, loop_bodies, .. } = &mut *driver();
        let body = graphs.create();
        loop_bodies.push(vec![body]);
        params[4] = loop_bodies[loop_bodies.len() - 1].as_ptr() as usize;
        *node = graphs.add(graph, after, count, graph::Work::While { condition, body });
    }
    cuGraphInstantiate_v2 | hipGraphInstantiate: (made: &mut usize, graph: usize, node: usize, log: usize, size: usize) {
        let driver = &mut *driver();
        if driver.graph_statuses[0] != 0 {
            return driver.graph_statuses[0];
        }
        *made = driver.executables.len();
        driver.executables.push((graph, driver.graphs.clone()));
        driver.objects += 1;
    }
    cuGraphExecDestroy | hipGraphExecDestroy: (executable: usize) { release(&mut driver()) }
    cuGraphExecKernelNodeSetParams | hipGraphExecKernelNodeSetParams: (executable: usize, node: usize, params: *const u8) {
        let mut driver = driver();
        if driver.graph_statuses[1] != 0 {
            return driver.graph_statuses[1];
        }
        driver.executables[executable].1.nodes[node].work = graph::Work::of_params(is_cuda, params);
    }
    cuGraphLaunch | hipGraphLaunch: (executable: usize, stream: usize) {
        expect_context(is_cuda);
        let (graph, graphs) = driver().executables[executable].clone();
        enqueue(stream, move |it| graphs.run(graph, it, &mut vec![None; graphs.conditions]));
    }
}
