//! Finds Vulkan's devices, and what each can do.
//!
//! Invariant: a device is asked only about the versions and extensions that it has.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::{ext, khr, vk};
use qdc_bundle::Feature;

use super::context::failed;
use crate::Error;
use crate::gpu::Class;

const API_VERSION: u32 = vk::API_VERSION_1_2;
/// Vulkan does not say how large a device is. This is twice what the largest run at once.
const HARDWARE_BLOCKS: u32 = 4096;
const SOFTWARE_BLOCKS: u32 = 256;

pub(in crate::drivers) struct Instance(pub(in crate::drivers) ash::Instance);

impl Instance {
    fn create() -> Result<Self, Error> {
        // The library is never unloaded, as drivers leave threads and exit handlers behind.
        static ENTRY: OnceLock<Option<ash::Entry>> = OnceLock::new();
        // SAFETY: the library is trusted as any other is.
        let entry = ENTRY.get_or_init(|| unsafe { ash::Entry::load() }.ok()).as_ref();
        let entry = entry.ok_or_else(|| Error::Unsupported("no Vulkan loader is installed".to_owned()))?;
        // SAFETY: it may be asked at any time.
        if unsafe { entry.try_enumerate_instance_version() }.ok().flatten() < Some(API_VERSION) {
            return Err(Error::Unsupported("the Vulkan loader is older than 1.2".to_owned()));
        }
        let application = vk::ApplicationInfo::default().engine_name(c"qdc").api_version(API_VERSION);
        // SAFETY: no layers or extensions are asked for.
        match unsafe { entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None) }
        {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => {
                Err(Error::Unsupported("no Vulkan driver is installed".into()))
            }
            created => created.map(Self).map_err(failed("vkCreateInstance")),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: each device keeps its instance alive.
        unsafe { self.0.destroy_instance(None) }
    }
}

pub(in crate::drivers) struct Physical {
    pub(super) instance: Arc<Instance>,
    pub(super) handle: vk::PhysicalDevice,
    pub(super) name: String,
    pub(super) class: Class,
    /// Or what it lacks of the minimum.
    pub(super) abilities: Result<Abilities, String>,
}

#[derive(Clone)]
pub(in crate::drivers) struct Abilities {
    pub(super) queue_family: u32,
    pub(super) features: Vec<Feature>,
    /// Those that the loader can use.
    pub(super) extensions: Vec<&'static CStr>,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    pub(super) max_allocation_bytes: u64,
    /// The lanes of a subgroup, in a pipeline that asks for full ones.
    pub(super) subgroup: u32,
    pub(in crate::drivers) limits: vk::PhysicalDeviceLimits,
    /// A grid that keeps it busy.
    pub(in crate::drivers) blocks: u32,
}

impl Physical {
    pub(in crate::drivers) fn all() -> Result<Vec<Self>, Error> {
        let instance = Arc::new(Instance::create()?);
        // SAFETY: the instance is alive.
        let handles =
            unsafe { instance.0.enumerate_physical_devices() }.map_err(failed("vkEnumeratePhysicalDevices"))?;
        Ok(handles.into_iter().map(|handle| Self::describe(instance.clone(), handle)).collect())
    }

    fn describe(instance: Arc<Instance>, handle: vk::PhysicalDevice) -> Self {
        // SAFETY: the device came from this instance.
        let properties = unsafe { instance.0.get_physical_device_properties(handle) };
        let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned();
        let class = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => Class::Discrete,
            vk::PhysicalDeviceType::INTEGRATED_GPU | vk::PhysicalDeviceType::VIRTUAL_GPU => Class::Integrated,
            _ => Class::Software,
        };
        let abilities = match properties.api_version {
            // SAFETY: as above, and it has Vulkan 1.2.
            API_VERSION.. => unsafe { Abilities::of(&instance.0, handle, properties.limits, class) },
            old => Err(format!("it has Vulkan 1.{}, and 1.2 is needed", vk::api_version_minor(old))),
        };
        Self { instance, handle, name, class, abilities }
    }
}

impl Abilities {
    /// # Safety
    ///
    /// The device must be one of the instance's, and have Vulkan 1.2.
    unsafe fn of(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        limits: vk::PhysicalDeviceLimits,
        class: Class,
    ) -> Result<Self, String> {
        // SAFETY: by this function's contract.
        let (offered, families, memory) = unsafe {
            (
                instance.enumerate_device_extension_properties(device).unwrap_or_default(),
                instance.get_physical_device_queue_family_properties(device),
                instance.get_physical_device_memory_properties(device),
            )
        };
        let offers = |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        let mut extensions = vec![ext::shader_atomic_float::NAME, ext::subgroup_size_control::NAME];
        extensions.extend(cfg!(feature = "metal-on-vulkan").then_some(khr::push_descriptor::NAME));
        extensions.retain(|name| offers(name));

        let mut has = FeatureSet::default();
        // SAFETY: as above, and the chain has only what the device knows.
        has.core = has.chain(&extensions, |mut all| unsafe {
            instance.get_physical_device_features2(device, &mut all);
            all.features
        });
        let (mut v11, mut v12, mut buffers) = Default::default();
        let mut all = vk::PhysicalDeviceProperties2::default()
            .push_next::<vk::PhysicalDeviceVulkan11Properties>(&mut v11)
            .push_next::<vk::PhysicalDeviceVulkan12Properties>(&mut v12);
        if offers(khr::maintenance4::NAME) {
            all = all.push_next::<vk::PhysicalDeviceMaintenance4Properties>(&mut buffers);
        }
        // SAFETY: as above.
        unsafe { instance.get_physical_device_properties2(device, &mut all) };

        let minimum = [("bufferDeviceAddress", has.v12.buffer_device_address), ("shaderInt64", has.core.shader_int64)];
        if let Some((name, _)) = minimum.iter().find(|&&(_, present)| present == vk::FALSE) {
            return Err(format!("it lacks {name}"));
        }
        let queue_family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let in_subgroups = |operation| {
            let is_in_compute = v11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
            let is_supported = is_in_compute && v11.subgroup_supported_operations.contains(operation);
            has.subgroups.compute_full_subgroups & vk::Bool32::from(is_supported)
        };
        let features = [
            (Feature::Float64, has.core.shader_float64),
            (Feature::Int64Atomics, has.v12.shader_buffer_int64_atomics),
            (Feature::Float32AtomicAdd, has.float_atomics.shader_buffer_float32_atomic_add),
            (Feature::Float64AtomicAdd, has.float_atomics.shader_buffer_float64_atomic_add),
            (Feature::SubgroupShuffle, in_subgroups(vk::SubgroupFeatureFlags::SHUFFLE)),
            (Feature::SubgroupBallot, in_subgroups(vk::SubgroupFeatureFlags::BALLOT)),
            (Feature::Float32Specials, v12.shader_signed_zero_inf_nan_preserve_float32),
            (Feature::Float64Specials, v12.shader_signed_zero_inf_nan_preserve_float64),
        ];
        let max_buffer_bytes = if offers(khr::maintenance4::NAME) { buffers.max_buffer_size } else { u64::MAX };
        let blocks = if class == Class::Software { SOFTWARE_BLOCKS } else { HARDWARE_BLOCKS };
        Ok(Self {
            queue_family: queue_family.ok_or("it has no compute queue")? as u32,
            features: features.into_iter().filter(|&(_, present)| present == vk::TRUE).map(|(it, _)| it).collect(),
            extensions,
            memory,
            max_allocation_bytes: v11.max_memory_allocation_size.min(max_buffer_bytes),
            subgroup: v11.subgroup_size,
            limits,
            blocks: blocks.min(limits.max_compute_work_group_count[0]),
        })
    }

    /// What to enable: the minimum, and each of `features`.
    pub(super) fn feature_set(&self) -> FeatureSet {
        let has = |feature| self.features.contains(&feature);
        let FeatureSet { core, v12, float_atomics, subgroups } = FeatureSet::default();
        FeatureSet {
            core: core.shader_int64(true).shader_float64(has(Feature::Float64)),
            v12: v12
                .buffer_device_address(true)
                .shader_subgroup_extended_types(true)
                .shader_buffer_int64_atomics(has(Feature::Int64Atomics)),
            float_atomics: float_atomics
                .shader_buffer_float32_atomic_add(has(Feature::Float32AtomicAdd))
                .shader_buffer_float64_atomic_add(has(Feature::Float64AtomicAdd)),
            subgroups: subgroups.compute_full_subgroups(has(Feature::SubgroupShuffle)),
        }
    }
}

/// The structures that hold the features that qdc's modules use.
#[derive(Default)]
pub(super) struct FeatureSet {
    core: vk::PhysicalDeviceFeatures,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    subgroups: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
}

impl FeatureSet {
    /// Links those that a device with `extensions` knows. A set can be linked once.
    pub(super) fn chain<T>(&mut self, extensions: &[&CStr], work: impl FnOnce(vk::PhysicalDeviceFeatures2) -> T) -> T {
        let mut all = vk::PhysicalDeviceFeatures2::default().features(self.core).push_next(&mut self.v12);
        if extensions.contains(&ext::shader_atomic_float::NAME) {
            all = all.push_next(&mut self.float_atomics);
        }
        if extensions.contains(&ext::subgroup_size_control::NAME) {
            all = all.push_next(&mut self.subgroups);
        }
        work(all)
    }
}
