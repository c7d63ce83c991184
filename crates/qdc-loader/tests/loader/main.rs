//! The loader through its public interface, on bundles whose tasks are Rust functions.

#![cfg(unix)]

mod allocations;
mod bound;
mod calls;
mod copies;
mod fields;
#[cfg(all(target_arch = "x86_64", target_env = "gnu", feature = "cuda", feature = "amdgpu"))]
mod gpu;
#[cfg(target_os = "linux")]
mod linking;
mod loading;
mod support;
mod threads;
