//! The calls into Apple's Metal.
//!
//! Invariant: each command has an encoder of its own and uses the heap, whose hazards Metal tracks. That is what orders
//! the commands. The host shares the heap's memory, and touches it only while the device is idle.

use std::collections::VecDeque;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use dispatch2::DispatchData;
use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::ProtocolObject;
use objc2_foundation::{NSError, NSRange, NSString};
use objc2_metal::{
    MTLBlitCommandEncoder, MTLBuffer, MTLCommandBuffer, MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue,
    MTLCompileOptions, MTLComputeCommandEncoder, MTLComputePipelineState, MTLCopyAllDevices, MTLDevice, MTLGPUFamily,
    MTLLanguageVersion, MTLLibrary, MTLResourceOptions, MTLSize,
};
use qdc_bundle::abi::{METAL_BLOCK_BUFFER, METAL_HEAP_BUFFERS};
use qdc_bundle::{Target, Task, TaskKind};

use super::{Backend, Dispatch};
use crate::Error;
use crate::drivers::Adapters;
use crate::gpu::{Adapter, BlockLimits, Class, Device, Handles};

/// Metal does not say how large a device is. This is more than the largest runs at once.
const BLOCKS: u32 = 4096;
/// `setBytes` takes less than this.
const SET_BYTES_LIMIT: usize = 4096;

type Object<T> = Retained<ProtocolObject<T>>;
type Location<'a> = (&'a Buffer, u64);

pub(in crate::drivers) fn find() -> Result<Adapters, Error> {
    let found = |device: Object<dyn MTLDevice>| Box::new(Found { name: device.name().to_string(), device }) as _;
    Ok(autoreleasepool(|_| MTLCopyAllDevices().iter().map(found).collect()))
}

struct Found {
    name: String,
    device: Object<dyn MTLDevice>,
}

impl Adapter for Found {
    fn name(&self) -> &str {
        &self.name
    }

    fn class(&self) -> Class {
        Class::Integrated
    }

    fn meets_minimum(&self) -> Result<(), String> {
        if self.device.supportsFamily(MTLGPUFamily::Metal3) && self.device.hasUnifiedMemory() {
            Ok(())
        } else {
            Err("it lacks Metal 3, or memory that it shares with the CPU".to_owned())
        }
    }

    fn fit(&self, target: &Target) -> Result<u32, String> {
        Ok((*target == Target::Metal { compiled: true }).into())
    }

    fn block_limits(&self) -> BlockLimits {
        BlockLimits {
            shared_bytes: self.device.maxThreadgroupMemoryLength() as u32,
            ..BlockLimits::with_subgroups_of(32)
        }
    }

    fn open(&self, _: Handles) -> Result<Arc<dyn Device>, Error> {
        let queue = self.device.newCommandQueue().ok_or_else(|| refused("a command queue"))?;
        super::open(Apple { device: self.device.clone(), queue, recording: None, committed: VecDeque::new() })
    }
}

struct Apple {
    device: Object<dyn MTLDevice>,
    queue: Object<dyn MTLCommandQueue>,
    recording: Option<Object<dyn MTLCommandBuffer>>,
    /// Oldest first, until their status has been read.
    committed: VecDeque<Object<dyn MTLCommandBuffer>>,
}

// SAFETY: a command buffer may be used by any one thread at a time.
unsafe impl Send for Apple {}

struct Buffer(Object<dyn MTLBuffer>);

// SAFETY: so may a buffer.
unsafe impl Send for Buffer {}

impl Buffer {
    fn contents(&self, offset: u64) -> *mut u8 {
        self.0.contents().cast::<u8>().as_ptr().wrapping_add(offset as usize)
    }
}

impl Apple {
    /// Adds one command. Metal autoreleases its buffers and encoders, and the calling thread may have no pool.
    fn record(
        &mut self,
        encode: impl FnOnce(&ProtocolObject<dyn MTLCommandBuffer>) -> Option<()>,
    ) -> Result<(), Error> {
        autoreleasepool(|_| {
            self.recording = self.recording.take().or_else(|| self.queue.commandBuffer());
            self.recording.as_deref().and_then(encode).ok_or_else(|| refused("a command encoder"))
        })
    }

    fn blit(&mut self, encode: impl FnOnce(&ProtocolObject<dyn MTLBlitCommandEncoder>)) -> Result<(), Error> {
        self.record(|commands| {
            let encoder = commands.blitCommandEncoder()?;
            encode(&encoder);
            encoder.endEncoding();
            Some(())
        })
    }
}

impl Backend for Apple {
    type Buffer = Buffer;
    type Library = Object<dyn MTLLibrary>;
    type Pipeline = Object<dyn MTLComputePipelineState>;

    fn max_buffer_bytes(&self) -> u64 {
        self.device.maxBufferLength() as u64
    }

    fn blocks(&self) -> u32 {
        BLOCKS
    }

    fn allocate(&mut self, size: u64) -> Result<Buffer, Error> {
        let buffer = self.device.newBufferWithLength_options(size as usize, MTLResourceOptions::StorageModeShared);
        buffer.map(Buffer).ok_or_else(|| Error::OutOfMemory(format!("Metal refused a buffer of {size} bytes")))
    }

    fn upload(&mut self, (buffer, offset): Location, source: &[u8]) -> Result<(), Error> {
        self.sync()?;
        // SAFETY: the range is within the buffer, and the device is idle.
        unsafe { ptr::copy_nonoverlapping(source.as_ptr(), buffer.contents(offset), source.len()) };
        Ok(())
    }

    fn download(&mut self, (buffer, offset): Location, target: &mut [u8]) -> Result<(), Error> {
        self.sync()?;
        // SAFETY: the range is within the buffer, and the device is idle.
        unsafe { ptr::copy_nonoverlapping(buffer.contents(offset), target.as_mut_ptr(), target.len()) };
        Ok(())
    }

    fn copy(&mut self, to: Location, from: Location, size: u64) -> Result<(), Error> {
        // SAFETY: the ranges are whole words, within their buffers and apart.
        self.blit(|encoder| unsafe {
            let [from_offset, to_offset, size] = [from.1, to.1, size].map(|it| it as usize);
            encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size(
                &from.0.0,
                from_offset,
                &to.0.0,
                to_offset,
                size,
            );
        })
    }

    fn zero(&mut self, (buffer, offset): Location, size: u64) -> Result<(), Error> {
        self.blit(|encoder| encoder.fillBuffer_range_value(&buffer.0, NSRange::new(offset as usize, size as usize), 0))
    }

    fn library(&mut self, code: &[u8], is_compiled: bool) -> Result<Self::Library, Error> {
        autoreleasepool(|_| {
            if is_compiled {
                return self.device.newLibraryWithData_error(&DispatchData::from_bytes(code)).map_err(failed);
            }
            let source = str::from_utf8(code).map_err(|fault| Error::InvalidPayload(fault.to_string()))?;
            let options = MTLCompileOptions::new();
            options.setLanguageVersion(MTLLanguageVersion::Version3_0);
            // Fast math assumes that there are no NaNs or infinities.
            #[expect(deprecated, reason = "its successor needs macOS 15")]
            options.setFastMathEnabled(false);
            self.device.newLibraryWithSource_options_error(&NSString::from_str(source), Some(&options)).map_err(failed)
        })
    }

    fn pipeline(&mut self, library: &Self::Library, task: &Task) -> Result<Self::Pipeline, Error> {
        autoreleasepool(|_| {
            let function = library.newFunctionWithName(&NSString::from_str(&task.symbol));
            let function = function.ok_or_else(|| Error::Device("the library has no such function".to_owned()))?;
            let pipeline = self.device.newComputePipelineStateWithFunction_error(&function).map_err(failed)?;
            if let TaskKind::Cooperative { subgroup: Some(needed), .. } = task.kind
                && let lanes = pipeline.threadExecutionWidth()
                && lanes != usize::from(needed)
            {
                return Err(Error::Device(format!("it needs SIMD-groups of {needed} threads, and they have {lanes}")));
            }
            match (task.kind.block_threads(), pipeline.maxTotalThreadsPerThreadgroup()) {
                (needed, most) if needed as usize <= most => Ok(pipeline),
                (needed, most) => {
                    Err(Error::Device(format!("it needs {needed} threads, and a threadgroup may have {most}")))
                }
            }
        })
    }

    unsafe fn dispatch(&mut self, dispatch: Dispatch<Self>) -> Result<(), Error> {
        let Dispatch { pipeline, heap, arguments, blocks, threads } = dispatch;
        let (bytes, size, index) = (NonNull::from(arguments).cast(), arguments.len(), METAL_BLOCK_BUFFER as usize);
        let shared = MTLResourceOptions::StorageModeShared;
        // SAFETY: the pointer is to `size` bytes, which are copied.
        let copy = || unsafe { self.device.newBufferWithBytes_length_options(bytes, size, shared) };
        let copy = (size >= SET_BYTES_LIMIT).then(|| copy().ok_or_else(|| refused("a buffer"))).transpose()?;
        let line = |width| MTLSize { width: width as usize, height: 1, depth: 1 };
        self.record(|commands| {
            let encoder = commands.computeCommandEncoder()?;
            encoder.setComputePipelineState(pipeline);
            // SAFETY: the bytes are copied and the buffers retained, and our caller vouches for the kernel.
            unsafe {
                match &copy {
                    Some(copy) => encoder.setBuffer_offset_atIndex(Some(copy), 0, index),
                    None => encoder.setBytes_length_atIndex(bytes, size, index),
                }
                for &index in METAL_HEAP_BUFFERS {
                    encoder.setBuffer_offset_atIndex(Some(&heap.0), 0, index as usize);
                }
            }
            encoder.dispatchThreadgroups_threadsPerThreadgroup(line(blocks), line(threads));
            encoder.endEncoding();
            Some(())
        })
    }

    fn submit(&mut self) -> Result<(), Error> {
        autoreleasepool(|_| {
            self.committed.extend(self.recording.take().inspect(|commands| commands.commit()));
            while self.committed.pop_front_if(|oldest| oldest.status() == MTLCommandBufferStatus::Completed).is_some() {
            }
            // One that failed stays at the front, so that every later call reports it, as on the other APIs.
            self.committed.front().and_then(|oldest| oldest.error()).map_or(Ok(()), |error| Err(failed(error)))
        })
    }

    fn sync(&mut self) -> Result<(), Error> {
        let submitted = self.submit();
        self.committed.iter().for_each(|commands| commands.waitUntilCompleted());
        submitted.and(self.submit())
    }
}

fn failed(error: Retained<NSError>) -> Error {
    Error::Device(format!("Metal failed: {}", error.localizedDescription()))
}

fn refused(what: &str) -> Error {
    Error::Device(format!("Metal refused {what}"))
}
