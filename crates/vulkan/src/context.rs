//! The instance, the device, and the lifetime of what is made on it.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use ash::{Device, Entry, Instance, ext, khr, vk};
use spirel_run::{Error, Result};
use std::ffi::CStr;

pub struct Context {
    pub device: Device,
    pub queue: vk::Queue,
    pub family: u32,
    pub has_geometry: bool,
    pub subgroup_size: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// Keeps the library loaded. Like the device, the instance lasts until the worker ends.
    _entry: Entry,
}

/// The error for a failed call, whose purpose completes "the driver refused to".
pub fn refused(purpose: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| Error::Driver(format!("refused to {purpose} ({result:?})"))
}

fn missing(why: impl ToString) -> Error {
    Error::NoDriver(why.to_string())
}

impl Context {
    pub fn new() -> Result<Context> {
        let entry = unsafe { Entry::load() }.map_err(missing)?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = unsafe { entry.create_instance(&info, None) }.map_err(missing)?;
        let usable = |physical: vk::PhysicalDevice| {
            let version = unsafe { instance.get_physical_device_properties(physical) }.api_version;
            let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
            let wanted = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let family = families.iter().position(|family| family.queue_flags.contains(wanted))?;
            (version >= vk::API_VERSION_1_3).then_some((physical, family as u32))
        };
        let all = unsafe { instance.enumerate_physical_devices() }.map_err(missing)?;
        let (physical, family) = all.into_iter().find_map(usable).ok_or_else(|| missing("no device has Vulkan 1.3"))?;
        let device = create_device(&instance, physical, family).map_err(missing)?;
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        unsafe { instance.get_physical_device_properties2(physical, &mut properties) };
        Ok(Context {
            subgroup_size: subgroups.subgroup_size,
            queue: unsafe { device.get_device_queue(family, 0) },
            has_geometry: unsafe { instance.get_physical_device_features(physical) }.geometry_shader != 0,
            memory: unsafe { instance.get_physical_device_memory_properties(physical) },
            device,
            family,
            _entry: entry,
        })
    }
}

/// Enables every feature that the device has and a shader can use, robust access included.
fn create_device(instance: &Instance, physical: vk::PhysicalDevice, family: u32) -> ash::prelude::VkResult<Device> {
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }?;
    let has = |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut features =
        vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
    let plain = [ext::shader_subgroup_ballot::NAME, ext::shader_subgroup_vote::NAME];
    let mut names: Vec<_> = plain.into_iter().filter(|name| has(name)).map(CStr::as_ptr).collect();
    macro_rules! optional {
        ($($name:expr => $features:ident,)*) => {$(
            let mut own = vk::$features::default();
            if has($name) {
                names.push($name.as_ptr());
                features = features.push_next(&mut own);
            }
        )*};
    }
    optional! {
        ext::robustness2::NAME => PhysicalDeviceRobustness2FeaturesEXT,
        ext::shader_atomic_float::NAME => PhysicalDeviceShaderAtomicFloatFeaturesEXT,
        ext::shader_atomic_float2::NAME => PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
        ext::fragment_shader_interlock::NAME => PhysicalDeviceFragmentShaderInterlockFeaturesEXT,
        khr::cooperative_matrix::NAME => PhysicalDeviceCooperativeMatrixFeaturesKHR,
        khr::shader_expect_assume::NAME => PhysicalDeviceShaderExpectAssumeFeaturesKHR,
        khr::shader_float_controls2::NAME => PhysicalDeviceShaderFloatControls2FeaturesKHR,
        khr::shader_maximal_reconvergence::NAME => PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR,
        khr::shader_quad_control::NAME => PhysicalDeviceShaderQuadControlFeaturesKHR,
        khr::shader_subgroup_rotate::NAME => PhysicalDeviceShaderSubgroupRotateFeaturesKHR,
        khr::workgroup_memory_explicit_layout::NAME => PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
    }
    unsafe { instance.get_physical_device_features2(physical, &mut features) };
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
    unsafe { instance.create_device(physical, &info.push_next(&mut features), None) }
}

/// The type of `ash`'s functions that destroy an object.
type Destroy<T> = unsafe fn(&Device, T, Option<&vk::AllocationCallbacks>);

/// Owns objects, and destroys them last first.
pub struct Scope<'c> {
    pub context: &'c Context,
    undo: Vec<Box<dyn FnOnce() + 'c>>,
}

impl<'c> Scope<'c> {
    pub fn new(context: &'c Context) -> Scope<'c> {
        Scope { context, undo: Vec::new() }
    }

    pub fn own<T: Copy + 'c>(
        &mut self,
        made: ash::prelude::VkResult<T>,
        purpose: &'static str,
        destroy: Destroy<T>,
    ) -> Result<T> {
        let (object, device) = (made.map_err(refused(purpose))?, &self.context.device);
        self.undo.push(Box::new(move || unsafe { destroy(device, object, None) }));
        Ok(object)
    }

    pub fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let mut types = (0..).zip(self.context.memory.memory_types_as_slice());
        let fitting =
            types.find(|(index, ty)| needs.memory_type_bits >> index & 1 != 0 && ty.property_flags.contains(flags));
        let (index, _): (u32, _) = fitting.ok_or_else(|| Error::Driver("has no fitting kind of memory".into()))?;
        let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        let memory = unsafe { self.context.device.allocate_memory(&info.push_next(&mut addressed), None) };
        self.own(memory, "allocate memory", Device::free_memory)
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.undo.drain(..).rev().for_each(|destroy| destroy());
    }
}
