//! The GPU paths, against stand-ins for CUDA and HIP. No GPU code runs.

mod calls;
mod choice;
mod graphs;
mod kernels;
mod memory;
mod stand_in;
mod stand_in_graph;
