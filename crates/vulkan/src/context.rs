//! An open device, and the lifetime of what is made on it.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::device::{self, Wanted};
use crate::instance::{Instance, Listed};
use ash::{Device, vk};
use spirel_run::{Error, Result};
use spirel_val::Profile;

pub struct Context<'i> {
    pub instance: &'i Instance,
    pub physical: vk::PhysicalDevice,
    pub device: Device,
    /// What the device was opened with.
    pub profile: Profile,
    pub queue: vk::Queue,
    pub family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
}

/// The error for a failed call, whose purpose completes "the driver refused to".
pub fn refused(purpose: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| Error::Driver(format!("refused to {purpose} ({result:?})"))
}

impl<'i> Context<'i> {
    pub fn new(instance: &'i Instance, listed: &Listed, wanted: &Wanted) -> Result<Context<'i>> {
        let ((device, profile), family) = (device::open(instance, listed, wanted)?, listed.family.unwrap_or(0));
        Ok(Context {
            instance,
            physical: listed.physical,
            queue: unsafe { device.get_device_queue(family, 0) },
            memory: unsafe { instance.handle.get_physical_device_memory_properties(listed.physical) },
            device,
            profile,
            family,
        })
    }

    /// A property that is one number.
    pub fn number(&self, name: &str) -> u32 {
        self.profile.property(name, 0).unwrap_or(0.0) as u32
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        unsafe { self.device.destroy_device(None) };
    }
}

/// The type of `ash`'s functions that destroy an object.
type Destroy<T> = unsafe fn(&Device, T, Option<&vk::AllocationCallbacks>);

/// Owns objects, and destroys them last first.
pub struct Scope<'c> {
    pub context: &'c Context<'c>,
    undo: Vec<Box<dyn FnOnce() + 'c>>,
}

impl<'c> Scope<'c> {
    pub fn new(context: &'c Context<'c>) -> Scope<'c> {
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
