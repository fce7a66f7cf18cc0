//! The loader, the devices that it lists, and what validation layers say.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use ash::{Entry, ext, khr, vk};
use spirel_run::{Error, Result};
use std::ffi::{CStr, c_void};
use std::sync::Mutex;

/// The first error that a validation layer has reported since it was last asked.
static COMPLAINT: Mutex<Option<String>> = Mutex::new(None);

/// Lasts until the process ends.
pub struct Instance {
    pub entry: Entry,
    pub handle: ash::Instance,
}

/// A device that the loader lists.
pub struct Listed {
    pub physical: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    /// A queue family that both draws and computes, if the device can be used at all.
    pub family: Option<u32>,
}

pub fn missing(why: impl ToString) -> Error {
    Error::NoDriver(why.to_string())
}

pub fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    _: *mut c_void,
) -> vk::Bool32 {
    let message = unsafe { data.as_ref().and_then(|data| data.message_as_c_str()) }.unwrap_or_default();
    if let Ok(mut first) = COMPLAINT.lock() {
        first.get_or_insert_with(|| message.to_string_lossy().into());
    }
    vk::FALSE
}

/// Fails if a validation layer, which the user must have switched on, has found a fault.
pub fn heed_layers() -> Result<()> {
    let complaint = COMPLAINT.lock().ok().and_then(|mut first| first.take());
    complaint.map_or(Ok(()), |message| Err(Error::Unfit(format!("a validation layer says: {message}"))))
}

impl Instance {
    pub fn new() -> Result<Instance> {
        let entry = unsafe { Entry::load() }.map_err(missing)?;
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }.map_err(missing)?;
        // Without the first, the loader hides drivers such as MoltenVK.
        let wanted = [khr::portability_enumeration::NAME, ext::debug_utils::NAME];
        let [has_portability, has_messages] = wanted.map(|name| offers(&offered, name));
        let names: Vec<_> = wanted.into_iter().filter(|name| offers(&offered, name)).map(CStr::as_ptr).collect();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&names);
        if has_portability {
            info.flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let handle = unsafe { entry.create_instance(&info, None) }.map_err(missing)?;
        if has_messages {
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
                .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
                .pfn_user_callback(Some(complain));
            let messages = ext::debug_utils::Instance::new(&entry, &handle);
            unsafe { messages.create_debug_utils_messenger(&info, None) }.map_err(missing)?;
        }
        Ok(Instance { entry, handle })
    }

    pub fn list(&self) -> Result<Vec<Listed>> {
        let describe = |physical: vk::PhysicalDevice| {
            let properties = unsafe { self.handle.get_physical_device_properties(physical) };
            let families = unsafe { self.handle.get_physical_device_queue_family_properties(physical) };
            let wanted = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let family = families.iter().position(|family| family.queue_flags.contains(wanted));
            let family = family.filter(|_| properties.api_version >= vk::API_VERSION_1_3).map(|index| index as u32);
            Listed { physical, properties, family }
        };
        Ok(unsafe { self.handle.enumerate_physical_devices() }.map_err(missing)?.into_iter().map(describe).collect())
    }
}

/// The kinds of device, best first.
const KINDS: [(vk::PhysicalDeviceType, &str); 4] = [
    (vk::PhysicalDeviceType::DISCRETE_GPU, "discrete GPU"),
    (vk::PhysicalDeviceType::INTEGRATED_GPU, "integrated GPU"),
    (vk::PhysicalDeviceType::VIRTUAL_GPU, "virtual GPU"),
    (vk::PhysicalDeviceType::CPU, "CPU"),
];

impl Listed {
    pub fn name(&self) -> String {
        self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into()
    }

    fn rank(&self) -> usize {
        KINDS.iter().position(|(kind, _)| *kind == self.properties.device_type).unwrap_or(KINDS.len())
    }

    pub fn kind(&self) -> &'static str {
        KINDS.get(self.rank()).map_or("other", |(_, name)| name)
    }
}

/// The index of the device that is `wanted`, or else of the first of the best kind.
pub fn choose(all: &[Listed], wanted: Option<usize>) -> Result<usize> {
    let usable = (0..all.len()).filter(|&index| all[index].family.is_some());
    match wanted.map(|index| (index, all.get(index))) {
        None => usable.min_by_key(|&index| all[index].rank()).ok_or_else(|| missing("no device has Vulkan 1.3")),
        Some((index, None)) => Err(missing(format!("there is no device {index}; the loader lists {}", all.len()))),
        Some((index, Some(device))) if device.family.is_none() => {
            Err(missing(format!("device {index}, {}, lacks Vulkan 1.3 or graphics", device.name())))
        }
        Some((index, _)) => Ok(index),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discrete_gpu_is_preferred_if_it_can_be_used() {
        let device = |device_type, family| Listed {
            physical: vk::PhysicalDevice::null(),
            properties: vk::PhysicalDeviceProperties { device_type, ..Default::default() },
            family,
        };
        use vk::PhysicalDeviceType as T;
        let all =
            [(T::CPU, Some(0)), (T::DISCRETE_GPU, None), (T::INTEGRATED_GPU, Some(0)), (T::DISCRETE_GPU, Some(1))];
        let all = all.map(|(kind, family)| device(kind, family));
        assert_eq!((choose(&all, None), choose(&all[..3], None), choose(&all, Some(0))), (Ok(3), Ok(2), Ok(0)));
        assert!(choose(&all, Some(1)).is_err() && choose(&all, Some(4)).is_err());
    }
}
