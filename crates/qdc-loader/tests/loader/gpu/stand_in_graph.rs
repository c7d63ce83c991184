//! The stand-ins' graphs, which run their nodes in the least convenient order that the edges allow.

use std::ffi::c_uint;

use qdc_bundle::abi::Slot;

use super::kernels;
use super::stand_in::Driver;

/// The handle of the function that the loader brings for loops.
pub const SET_CONDITION: usize = 1000;

/// The nodes of every graph. A node's handle is its position, and so is a condition's.
#[derive(Clone, Default)]
pub struct Graphs {
    pub nodes: Vec<Node>,
    /// How many graphs there are, the bodies of loops included.
    pub count: usize,
    pub conditions: usize,
}

#[derive(Clone)]
pub struct Node {
    pub graph: usize,
    pub after: Vec<usize>,
    pub work: Work,
}

#[derive(Clone)]
pub enum Work {
    Kernel { function: usize, slots: Vec<Slot> },
    While { condition: usize, body: usize },
}

impl Work {
    /// # Safety
    ///
    /// `params` must point to the vendor's parameters of a kernel node.
    pub unsafe fn of_params(is_cuda: bool, params: *const u8) -> Self {
        // The offsets of the function, the grid, the block, the shared bytes, `kernelParams` and `extra`.
        let [function, grid, block, shared, each, extra] =
            if is_cuda { [0, 8, 20, 32, 40, 48] } else { [24, 32, 0, 56, 48, 16] };
        // SAFETY: by this function's contract.
        unsafe {
            let (word, number) = (|at| *params.add(at).cast::<usize>(), |at| *params.add(at).cast::<c_uint>());
            assert_eq!([grid + 4, grid + 8, block + 4, block + 8].map(number), [1; 4]);
            assert!(number(grid) > 0 && number(block) > 0 && number(shared) == 0 && word(each) == 0);
            Self::Kernel { function: word(function), slots: slots_in(is_cuda, (word(extra) as *const [_; 5]).as_ref()) }
        }
    }
}

/// # Safety
///
/// `extra` must lead to a buffer and its size.
pub unsafe fn slots_in(is_cuda: bool, extra: Option<&[usize; 5]>) -> Vec<Slot> {
    extra.map_or(Vec::new(), |&[buffer_key, buffer, size_key, size, end]| {
        assert_eq!([buffer_key, size_key, end], [1, 2, if is_cuda { 0 } else { 3 }]);
        // SAFETY: by this function's contract.
        unsafe { std::slice::from_raw_parts(buffer as *const Slot, *(size as *const usize) / 8).to_vec() }
    })
}

impl Graphs {
    pub fn create(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    /// # Safety
    ///
    /// `after` must point to `count` handles.
    pub unsafe fn add(&mut self, graph: usize, after: *const usize, count: usize, work: Work) -> usize {
        // SAFETY: by this function's contract.
        let after: Vec<_> = (0..count).map(|at| unsafe { *after.add(at) }).collect();
        assert!(after.iter().all(|&node| self.nodes[node].graph == graph), "an edge leaves its graph");
        self.nodes.push(Node { graph, after, work });
        self.nodes.len() - 1
    }

    /// A condition has no value until a kernel gives it one.
    pub fn run(&self, graph: usize, driver: &mut Driver, conditions: &mut [Option<bool>]) {
        let mut left: Vec<_> = (0..self.nodes.len()).filter(|&node| self.nodes[node].graph == graph).collect();
        while let Some(at) = left.iter().rposition(|&it| self.nodes[it].after.iter().all(|it| !left.contains(it))) {
            match self.nodes[left.remove(at)].work {
                Work::Kernel { function: SET_CONDITION, ref slots } => {
                    conditions[slots[0] as usize] = Some(slots[1] == 0 || driver.bytes(slots[1], 1) != [0]);
                }
                Work::Kernel { function, ref slots } => kernels::ALL[function](driver, slots),
                Work::While { condition, body } => {
                    while conditions[condition].expect("it has been set") {
                        self.run(body, driver, conditions);
                    }
                }
            }
        }
    }
}
