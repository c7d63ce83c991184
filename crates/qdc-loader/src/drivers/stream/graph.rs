//! CUDA's and HIP's graphs: a node for each launch, and on CUDA a conditional node for each loop.
//!
//! Invariant: a node depends on every node of the wave before its own. The graph lives as long as its executable, whose
//! nodes are named by the graph's.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::take;
use std::ptr;
use std::sync::Arc;

use qdc_bundle::abi::Slot;

use super::api::{Handle, Library, Vendor, functions, output};
use super::{Context, Function, Module, Stream, with_extra};
use crate::Error;
use crate::gpu::{Action, Command, Graph};

const SET_CONDITION: &[u8] = include_bytes!("set_condition.ptx");
const CONDITIONAL_NODE: c_uint = 13;
const WHILE: c_uint = 1;

functions!(GraphApi {
    create(graph: &mut Handle, flags: c_uint) = "cuGraphCreate" | "hipGraphCreate";
    destroy(graph: Handle) = "cuGraphDestroy" | "hipGraphDestroy";
    add_kernel(node: &mut Handle, graph: Handle, after: *const Handle, count: usize, params: *const c_void)
        = "cuGraphAddKernelNode" | "hipGraphAddKernelNode";
    instantiate(executable: &mut Handle, graph: Handle, culprit: *mut Handle, log: *mut c_char, capacity: usize)
        = "cuGraphInstantiate_v2" | "hipGraphInstantiate";
    update_kernel(executable: Handle, node: Handle, params: *const c_void)
        = "cuGraphExecKernelNodeSetParams" | "hipGraphExecKernelNodeSetParams";
    launch(executable: Handle, stream: Handle) = "cuGraphLaunch" | "hipGraphLaunch";
    destroy_executable(executable: Handle) = "cuGraphExecDestroy" | "hipGraphExecDestroy";
});

functions!(LoopApi {
    condition(condition: &mut u64, graph: Handle, context: Handle, initial: c_uint, flags: c_uint)
        = "cuGraphConditionalHandleCreate";
    add_node(node: &mut Handle, graph: Handle, after: *const Handle, count: usize, params: &mut ConditionalNode)
        = "cuGraphAddNode";
});

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[repr(C)]
struct CudaKernelNode {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    params: *mut *mut c_void,
    extra: *mut *mut c_void,
}

/// `hipKernelNodeParams`
#[repr(C)]
struct HipKernelNode {
    block: [c_uint; 3],
    extra: *mut *mut c_void,
    function: Handle,
    grid: [c_uint; 3],
    params: *mut *mut c_void,
    shared_bytes: c_uint,
}

/// `CUgraphNodeParams`, holding a `CUDA_CONDITIONAL_NODE_PARAMS`.
#[repr(C)]
pub(super) struct ConditionalNode {
    node_type: [c_uint; 4],
    condition: u64,
    kind: c_uint,
    size: c_uint,
    /// The driver sets it.
    bodies: *const Handle,
    context: Handle,
    reserved: [u64; 26],
}

pub(super) struct Loops {
    api: LoopApi,
    context: Handle,
}

impl Loops {
    #[allow(dead_code, reason = "CUDA's driver may be left out")]
    pub(super) fn find(library: Library, context: Handle) -> Option<Self> {
        LoopApi::find(library).ok().map(|api| Self { api, context })
    }
}

struct Recorded<C: Context> {
    stream: Arc<Stream<C>>,
    graph: Handle,
    executable: Option<Handle>,
    /// For each command: its kernel's node, and for either end of a loop the condition that the kernel sets.
    nodes: Vec<(Handle, u64)>,
    set_condition: Option<Function<C>>,
}

/// The graph itself, or the body of a loop, as nodes are added to it.
#[derive(Default)]
struct Level {
    graph: Handle,
    condition: u64,
    previous: Vec<Handle>,
    wave: Vec<Handle>,
}

impl Level {
    fn next_wave(&mut self) {
        self.previous = take(&mut self.wave);
    }
}

pub(super) fn record<C: Context>(stream: Arc<Stream<C>>, commands: &[Command]) -> Result<Box<dyn Graph>, Error> {
    let has_loop = commands.iter().any(|command| matches!(command.action, Action::Do));
    let load = || Module::load(stream.clone(), SET_CONDITION)?.function("set_condition");
    let set_condition = has_loop.then(load).transpose()?;
    // SAFETY: the device is current.
    let graph = stream.call(|_, _| output(|graph| unsafe { stream.graphs().create(graph, 0) }))?;
    let mut recorded = Recorded { stream: stream.clone(), graph, executable: None, nodes: Vec::new(), set_condition };
    stream.call(|_, _| {
        recorded.add_all(Level { graph, ..Level::default() }, &mut commands.iter())?;
        // SAFETY: the graph is complete, and the log is as long as it is said to be.
        let made = output(|it| unsafe { stream.graphs().instantiate(it, graph, ptr::null_mut(), ptr::null_mut(), 0) });
        made.map(|executable| recorded.executable = Some(executable))
    })?;
    Ok(Box::new(recorded))
}

impl<C: Context> Stream<C> {
    fn graphs(&self) -> &GraphApi {
        self.graphs.as_ref().expect("only a driver that has graphs records")
    }
}

impl<C: Context> Recorded<C> {
    /// Takes commands up to the end of the level's loop. The device must be current.
    fn add_all(&mut self, mut level: Level, commands: &mut std::slice::Iter<Command>) -> Result<(), Error> {
        while let Some(&Command { waits, action }) = commands.next() {
            if waits {
                level.next_wave();
            }
            match action {
                Action::Launch { .. } => self.add_kernel(&mut level, action, 0)?,
                Action::Do => self.add_loop(&mut level).and_then(|body| self.add_all(body, commands))?,
                Action::While(_) => {
                    let condition = level.condition;
                    return self.add_kernel(&mut level, action, condition);
                }
            }
        }
        Ok(())
    }

    /// A condition's own initial value is given once for each launch of the graph, and an inner loop needs it each time
    /// round the outer one. So a kernel gives it.
    fn add_loop(&mut self, level: &mut Level) -> Result<Level, Error> {
        let stream = self.stream.clone();
        let &Loops { ref api, context } = stream.context.loops().expect("its limits allow loops");
        // SAFETY: the graph is one of this context's.
        let condition = output(|condition| unsafe { api.condition(condition, level.graph, context, 0, 0) })?;
        self.add_kernel(level, Action::Do, condition)?;
        level.next_wave();
        let (node_type, bodies) = ([CONDITIONAL_NODE, 0, 0, 0], ptr::null());
        let mut params =
            ConditionalNode { node_type, condition, kind: WHILE, size: 1, bodies, context, reserved: [0; _] };
        // SAFETY: the nodes are in the graph. On success, `bodies` points to one graph, which the node owns.
        unsafe {
            let (after, count) = (level.previous.as_ptr(), level.previous.len());
            level.wave.push(output(|node| api.add_node(node, level.graph, after, count, &mut params))?);
            Ok(Level { graph: *params.bodies, condition, ..Level::default() })
        }
    }

    fn add_kernel(&mut self, level: &mut Level, action: Action, condition: u64) -> Result<(), Error> {
        let after = if level.previous.is_empty() { ptr::null() } else { level.previous.as_ptr() };
        // SAFETY: the nodes are in the graph.
        let node = self.with_params(action, condition, |params| unsafe {
            output(|node| self.stream.graphs().add_kernel(node, level.graph, after, level.previous.len(), params))
        })?;
        level.wave.push(node);
        self.nodes.push((node, condition));
        Ok(())
    }

    fn with_params<T>(&self, action: Action, condition: u64, call: impl FnOnce(*const c_void) -> T) -> T {
        let setting = [condition, if let Action::While(flag) = action { flag } else { 0 }];
        let (function, blocks, threads, slots): (_, _, _, &[Slot]) = match action {
            Action::Launch { kernel, blocks, threads, slots } => (kernel.handle() as Handle, blocks, threads, slots),
            _ => (self.set_condition.as_ref().expect("a graph with loops has it").handle, 1, 1, &setting),
        };
        let (vendor, grid, block) = (self.stream.api.library.vendor, [blocks, 1, 1], [threads, 1, 1]);
        let (params, shared_bytes) = (ptr::null_mut(), 0);
        with_extra(vendor, slots, |extra| match vendor {
            Vendor::Cuda => {
                call(ptr::from_ref(&CudaKernelNode { function, grid, block, shared_bytes, params, extra }).cast())
            }
            Vendor::Hip => {
                call(ptr::from_ref(&HipKernelNode { block, extra, function, grid, params, shared_bytes }).cast())
            }
        })
    }

    fn executable(&self) -> Handle {
        self.executable.expect("`record` gives only a graph that has one")
    }
}

impl<C: Context> Graph for Recorded<C> {
    fn update(&mut self, position: usize, action: Action) -> Result<(), Error> {
        let ((node, condition), api) = (self.nodes[position], self.stream.graphs());
        // SAFETY: the node is a kernel's, in the graph that the executable was made from.
        let update = |params| unsafe { api.update_kernel(self.executable(), node, params) };
        self.stream.call(|_, _| self.with_params(action, condition, update))
    }

    unsafe fn launch(&self) -> Result<(), Error> {
        // SAFETY: by this function's contract.
        self.stream.call(|_, stream| unsafe { self.stream.graphs().launch(self.executable(), stream) })
    }
}

impl<C: Context> Drop for Recorded<C> {
    fn drop(&mut self) {
        let api = self.stream.graphs();
        // SAFETY: by the contract of `Device`, it is not running.
        let _ = self.stream.call(|_, _| unsafe {
            self.executable.map_or(Ok(()), |executable| api.destroy_executable(executable)).and(api.destroy(self.graph))
        });
    }
}
