//! Buffers, images and samplers on the device.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::context::{Scope, refused};
use crate::plan::formats;
use ash::{Device, vk};
use spirel_run::{Image, ImageKind, Resource, ResourceKind, Result, Sampler};

/// A buffer that the host sees. It is valid for as long as its scope is.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub address: u64,
    pub size: usize,
    mapped: *mut u8,
}

impl Buffer {
    pub fn write(&self, bytes: &[u8]) {
        // The mapping holds `size` bytes, and the device is idle between submissions.
        unsafe { self.mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len().min(self.size)) };
    }

    pub fn read(&self) -> Vec<u8> {
        unsafe { std::slice::from_raw_parts(self.mapped, self.size) }.to_vec()
    }
}

/// An image, which stays in the general layout, and how its texels lie in a buffer.
#[derive(Default)]
pub struct Picture {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub whole: vk::ImageSubresourceRange,
    pub copies: Vec<vk::BufferImageCopy>,
}

/// One of a job's resources on the device. An image's buffer holds its texels.
pub struct Loaded {
    pub buffer: Buffer,
    pub picture: Option<Picture>,
    pub texels: vk::BufferView,
    pub sampler: vk::Sampler,
}

pub fn extent([width, height, depth]: [usize; 3]) -> vk::Extent3D {
    vk::Extent3D { width: width as u32, height: height as u32, depth: depth as u32 }
}

impl Scope<'_> {
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<Buffer> {
        use vk::BufferUsageFlags as U;
        let device = &self.context.device;
        let usage = U::TRANSFER_SRC | U::TRANSFER_DST | U::VERTEX_BUFFER | U::SHADER_DEVICE_ADDRESS;
        let usage = if self.context.has("rayTracingPipeline") { usage | U::SHADER_BINDING_TABLE_KHR } else { usage };
        let usage = usage | U::UNIFORM_BUFFER | U::STORAGE_BUFFER | U::UNIFORM_TEXEL_BUFFER | U::STORAGE_TEXEL_BUFFER;
        let info = vk::BufferCreateInfo::default().size(bytes.len().max(4) as u64).usage(usage);
        let handle = self.own(unsafe { device.create_buffer(&info, None) }, "make a buffer", Device::destroy_buffer)?;
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let memory = self.allocate(unsafe { device.get_buffer_memory_requirements(handle) }, visible)?;
        unsafe { device.bind_buffer_memory(handle, memory, 0) }.map_err(refused("bind a buffer"))?;
        let mapped = unsafe { device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
        let address =
            unsafe { device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle)) };
        let buffer =
            Buffer { handle, address, size: bytes.len(), mapped: mapped.map_err(refused("map a buffer"))?.cast() };
        buffer.write(bytes);
        Ok(buffer)
    }

    pub fn picture(
        &mut self,
        info: vk::ImageCreateInfo,
        view: vk::ImageViewType,
        aspects: vk::ImageAspectFlags,
        also: vk::FormatFeatureFlags,
    ) -> Result<Picture> {
        let device = &self.context.device;
        let usage = info.usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST;
        let info = info.usage(usage).samples(vk::SampleCountFlags::TYPE_1);
        self.context.admit_image(&info, also)?;
        let handle = self.own(unsafe { device.create_image(&info, None) }, "make an image", Device::destroy_image)?;
        let memory =
            self.allocate(unsafe { device.get_image_memory_requirements(handle) }, vk::MemoryPropertyFlags::empty())?;
        unsafe { device.bind_image_memory(handle, memory, 0) }.map_err(refused("bind an image"))?;
        let whole = vk::ImageSubresourceRange::default().aspect_mask(aspects);
        let whole = whole.level_count(info.mip_levels).layer_count(info.array_layers);
        let info = vk::ImageViewCreateInfo::default()
            .image(handle)
            .view_type(view)
            .format(info.format)
            .subresource_range(whole);
        let view =
            self.own(unsafe { device.create_image_view(&info, None) }, "view an image", Device::destroy_image_view)?;
        Ok(Picture { handle, view, whole, copies: Vec::new() })
    }

    fn image(&mut self, image: &Image, kind: ResourceKind, blends: bool) -> Result<Picture> {
        use {vk::ImageType as T, vk::ImageViewType as V};
        let (ty, plain, arrayed) = match image.form.kind {
            ImageKind::Line => (T::TYPE_1D, V::TYPE_1D, V::TYPE_1D_ARRAY),
            ImageKind::Volume => (T::TYPE_3D, V::TYPE_3D, V::TYPE_3D),
            ImageKind::Cube => (T::TYPE_2D, V::CUBE, V::CUBE_ARRAY),
            _ => (T::TYPE_2D, V::TYPE_2D, V::TYPE_2D_ARRAY),
        };
        let (format, aspect) = match image.depth {
            true => (vk::Format::D32_SFLOAT, vk::ImageAspectFlags::DEPTH),
            false => (formats(image.form.number, image.channels)?.0, vk::ImageAspectFlags::COLOR),
        };
        let info = vk::ImageCreateInfo::default()
            .flags(if plain == V::CUBE { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { vk::ImageCreateFlags::empty() })
            .image_type(ty)
            .format(format)
            .extent(extent(image.extent))
            .mip_levels(image.levels as u32)
            .array_layers(image.layers as u32)
            .usage(if kind.is_writable() { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::SAMPLED });
        let copy = |level: usize| {
            let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(info.array_layers);
            let copy = vk::BufferImageCopy::default().buffer_offset(image.level_offset(level) as u64);
            copy.image_subresource(layers.mip_level(level as u32)).image_extent(extent(image.level_extent(level)))
        };
        let is_blended = blends && !kind.is_writable() && !image.depth && image.form.number.scalar().is_float();
        let also = if is_blended { vk::FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR } else { Default::default() };
        let picture = self.picture(info, if image.form.arrayed { arrayed } else { plain }, aspect, also)?;
        Ok(Picture { copies: (0..image.levels).map(copy).collect(), ..picture })
    }

    fn sampler(&mut self, Sampler { linear, repeat, compare }: Sampler) -> Result<vk::Sampler> {
        let filter = if linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let edge = if repeat { vk::SamplerAddressMode::REPEAT } else { vk::SamplerAddressMode::CLAMP_TO_EDGE };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .mipmap_mode(if linear { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
            .address_mode_u(edge)
            .address_mode_v(edge)
            .address_mode_w(edge)
            .compare_enable(compare)
            .compare_op(vk::CompareOp::LESS_OR_EQUAL)
            .max_lod(vk::LOD_CLAMP_NONE);
        self.own(unsafe { self.context.device.create_sampler(&info, None) }, "make a sampler", Device::destroy_sampler)
    }

    /// `blends` says whether any sampler of the job does.
    pub fn load(&mut self, resource: &Resource, blends: bool) -> Result<Loaded> {
        let buffer = self.buffer(&resource.data.bytes)?;
        let sampler = resource.sampler.map(|sampler| self.sampler(sampler)).transpose()?.unwrap_or_default();
        let mut loaded = Loaded { buffer, picture: None, texels: vk::BufferView::null(), sampler };
        match &resource.image {
            Some(image) if image.form.kind == ImageKind::Buffer => {
                let format = formats(image.form.number, image.channels)?.0;
                use vk::FormatFeatureFlags as F;
                let needed =
                    if resource.kind.is_writable() { F::STORAGE_TEXEL_BUFFER } else { F::UNIFORM_TEXEL_BUFFER };
                if !self.context.format(format).buffer_features.contains(needed) {
                    return Err(self.context.lacks(format_args!("a texel buffer in format {}", format.as_raw())));
                }
                let info =
                    vk::BufferViewCreateInfo::default().buffer(buffer.handle).format(format).range(vk::WHOLE_SIZE);
                let made = unsafe { self.context.device.create_buffer_view(&info, None) };
                loaded.texels = self.own(made, "view a buffer", Device::destroy_buffer_view)?;
            }
            Some(image) => loaded.picture = Some(self.image(image, resource.kind, blends)?),
            None => {}
        }
        Ok(loaded)
    }
}
