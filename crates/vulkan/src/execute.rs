//! Runs one job: uploads it, records the commands, and reads the outputs back.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::context::{Context, Scope, refused};
use crate::pipeline::{DEPTH_STENCIL, Pipeline, VECTOR_BYTES};
use crate::plan::{self, Attribute, Plan};
use crate::resources::{Buffer, Loaded, Picture, extent};
use ash::{Device, ext, khr, vk};
use spirel_binary::Module;
use spirel_run::{Data, EntryPoint, Job, Number, Outcome, Output, Place, ResourceKind, Result, Stage};

const CACHED_PIPELINES: usize = 32;
/// A triangle that covers the picture, halfway deep.
const CORNERS: [[f32; 4]; 3] = [[-1.0, -1.0, 0.5, 1.0], [3.0, -1.0, 0.5, 1.0], [-1.0, 3.0, 0.5, 1.0]];
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub struct Runner<'c> {
    context: &'c Context<'c>,
    pipelines: Vec<(Plan, Pipeline<'c>)>,
}

impl<'c> Runner<'c> {
    pub fn new(context: &'c Context<'c>) -> Runner<'c> {
        Runner { context, pipelines: Vec::new() }
    }

    pub fn run(&mut self, module: &Module, job: &Job) -> Result<Outcome> {
        let reflection = spirel_run::reflect(module)?;
        let entry = reflection.entry_point(Some(&job.entry_point), Some(job.stage))?;
        let plan = Plan::new(module, &reflection, entry, job)?;
        self.context.admit_job(job)?;
        // The most recently used comes last.
        let pipeline = match self.pipelines.iter().position(|(known, _)| *known == plan) {
            Some(index) => self.pipelines.remove(index).1,
            None => Pipeline::new(self.context, &plan)?,
        };
        let outputs = Run::start(self.context, job, entry, &plan, &pipeline).and_then(Run::finish);
        self.pipelines.drain(..self.pipelines.len().saturating_sub(CACHED_PIPELINES));
        self.pipelines.push((plan, pipeline));
        let mut outcome = Outcome::new(outputs?, self.context.number("subgroupSize"));
        outcome.only_resources = !reads_back(job.stage);
        Ok(outcome)
    }
}

/// Whether a stage's own outputs are read back, besides what it writes to resources.
fn reads_back(stage: Stage) -> bool {
    matches!(stage, Stage::Compute | Stage::Vertex | Stage::Fragment)
}

/// Where a stage output's scalars arrive: a row of `stride` bytes for each vertex or pixel.
struct Source {
    place: Place,
    buffer: Buffer,
    offset: usize,
    stride: usize,
    components: std::ops::Range<usize>,
}

struct Run<'a> {
    scope: Scope<'a>,
    device: &'a Device,
    commands: vk::CommandBuffer,
    job: &'a Job,
    entry: &'a EntryPoint,
    plan: &'a Plan,
    pipeline: &'a Pipeline<'a>,
    loaded: Vec<Loaded>,
    sources: Vec<Source>,
}

fn translate_addresses(data: &mut Data, translate: impl Fn(u64) -> u64) {
    for field in data.fields.clone().iter().filter(|field| field.number == Number::Address) {
        field.offsets().for_each(|at| data.set(Number::Address, at, translate(data.get(Number::Address, at))));
    }
}

impl<'a> Run<'a> {
    fn start(
        context: &'a Context<'a>,
        job: &'a Job,
        entry: &'a EntryPoint,
        plan: &'a Plan,
        pipeline: &'a Pipeline,
    ) -> Result<Self> {
        let (device, mut scope) = (&context.device, Scope::new(context));
        let blends = job.resources.iter().any(|resource| resource.sampler.is_some_and(|sampler| sampler.linear));
        let loaded = job.resources.iter().map(|resource| scope.load(resource, blends)).collect::<Result<_>>()?;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.family);
        let pool = scope.own(
            unsafe { device.create_command_pool(&info, None) },
            "make commands",
            Device::destroy_command_pool,
        )?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = unsafe { device.allocate_command_buffers(&info) }.map_err(refused("make commands"))?[0];
        unsafe { device.begin_command_buffer(commands, &Default::default()) }.map_err(refused("record commands"))?;
        Ok(Run { scope, device, commands, job, entry, plan, pipeline, loaded, sources: Vec::new() })
    }

    /// Each address target's address in the job, and its buffer.
    fn targets(&self) -> impl Iterator<Item = (u64, Buffer)> {
        self.job.resources.iter().zip(&self.loaded).filter_map(|(resource, loaded)| match resource.place {
            Place::Address(target) => Some((Number::address(target), loaded.buffer)),
            _ => None,
        })
    }

    /// Moves an address between the job's numbering and the device's.
    fn translate(&self, address: u64, to_device: bool) -> u64 {
        let moved = self.targets().find_map(|(own, buffer)| {
            let (from, to) = if to_device { (own, buffer.address) } else { (buffer.address, own) };
            address.checked_sub(from).filter(|&offset| offset < buffer.size as u64).map(|offset| to + offset)
        });
        moved.unwrap_or(address)
    }

    /// Orders everything before it before everything after it, and gives new images their layout.
    fn barrier<'p>(&self, new: impl IntoIterator<Item = &'p Picture>) {
        let (all, access) =
            (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let transition = |picture: &Picture| {
            let barrier = vk::ImageMemoryBarrier::default().image(picture.handle).subresource_range(picture.whole);
            barrier.new_layout(GENERAL).dst_access_mask(access)
        };
        let images: Vec<_> = new.into_iter().map(transition).collect();
        let memory =
            vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access | vk::AccessFlags::HOST_READ);
        let (after, flags) = (all | vk::PipelineStageFlags::HOST, vk::DependencyFlags::empty());
        unsafe { self.device.cmd_pipeline_barrier(self.commands, all, after, flags, &[memory], &[], &images) };
    }

    fn finish(mut self) -> Result<Vec<Output>> {
        let (device, commands, job) = (self.device, self.commands, self.job);
        self.barrier(self.loaded.iter().filter_map(|loaded| loaded.picture.as_ref()));
        for (resource, Loaded { buffer, picture, .. }) in job.resources.iter().zip(&self.loaded) {
            let mut data = resource.data.clone();
            translate_addresses(&mut data, |address| self.translate(address, true));
            buffer.write(&data.bytes);
            if let Some(Picture { handle, copies, .. }) = picture {
                unsafe { device.cmd_copy_buffer_to_image(commands, buffer.handle, *handle, GENERAL, copies) };
            }
        }
        self.barrier([]);
        self.bind()?;
        match job.stage {
            Stage::Compute => unsafe { device.cmd_dispatch(commands, job.size[0], job.size[1], job.size[2]) },
            Stage::RayGeneration => self.trace()?,
            _ => self.draw()?,
        }
        self.barrier([]);
        let written =
            || job.resources.iter().zip(&self.loaded).enumerate().filter(|(_, (it, _))| it.kind.is_writable());
        for (_, (_, Loaded { buffer, picture, .. })) in written() {
            if let Some(Picture { handle, copies, .. }) = picture {
                unsafe { device.cmd_copy_image_to_buffer(commands, *handle, GENERAL, buffer.handle, copies) };
            }
        }
        self.barrier([]);
        let (queue, all) = (self.scope.context.queue, [commands]);
        unsafe {
            device.end_command_buffer(commands).map_err(refused("record commands"))?;
            let submission = vk::SubmitInfo::default().command_buffers(&all);
            device.queue_submit(queue, &[submission], vk::Fence::null()).map_err(refused("run the module"))?;
            device.queue_wait_idle(queue).map_err(refused("finish the run"))?;
        }
        let resources = written().map(|(index, (resource, loaded))| {
            let mut output = Output::of_resource(index, resource, loaded.buffer.read());
            translate_addresses(&mut output.data, |address| self.translate(address, false));
            output
        });
        Ok(resources.chain(self.stage_outputs()?).collect())
    }

    fn bind(&mut self) -> Result<()> {
        let (device, layout) = (self.device, self.pipeline.layout);
        let point = match self.job.stage {
            Stage::Compute => vk::PipelineBindPoint::COMPUTE,
            Stage::RayGeneration => vk::PipelineBindPoint::RAY_TRACING_KHR,
            _ => vk::PipelineBindPoint::GRAPHICS,
        };
        let size = |&(ty, descriptor_count): &(_, u32)| vk::DescriptorPoolSize { ty, descriptor_count };
        // A pool may not be empty.
        let sizes: Vec<_> = self.plan.descriptors.iter().chain(&[(vk::DescriptorType::SAMPLER, 1)]).map(size).collect();
        let made = unsafe {
            device.create_descriptor_pool(&vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes), None)
        };
        let pool = self.scope.own(made, "make descriptors", Device::destroy_descriptor_pool)?;
        let layouts = [self.pipeline.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        let sets = unsafe { device.allocate_descriptor_sets(&info) }.map_err(refused("make descriptors"))?;
        let update = |binding: usize, element: u32, loaded: &Loaded, sampler: vk::Sampler| {
            let view = loaded.picture.as_ref().map_or(vk::ImageView::null(), |picture| picture.view);
            let images = [vk::DescriptorImageInfo { sampler, image_view: view, image_layout: GENERAL }];
            let buffers = [vk::DescriptorBufferInfo { buffer: loaded.buffer.handle, offset: 0, range: vk::WHOLE_SIZE }];
            let (texels, ty) = ([loaded.texels], self.plan.descriptors[binding].0);
            // The descriptor's type says which of the three the driver reads.
            let write =
                vk::WriteDescriptorSet::default().image_info(&images).buffer_info(&buffers).texel_buffer_view(&texels);
            let write =
                write.dst_set(sets[0]).dst_binding(binding as u32).dst_array_element(element).descriptor_type(ty);
            unsafe { device.update_descriptor_sets(&[write], &[]) };
        };
        for (index, binding) in plan::descriptors(self.entry).enumerate() {
            for element in 0..self.plan.descriptors[index].1 {
                let found = self.job.resources_for(binding, element)?;
                let sampler = found.sampler.map_or(vk::Sampler::null(), |index| self.loaded[index].sampler);
                found
                    .data
                    .or(found.sampler)
                    .into_iter()
                    .for_each(|own| update(index, element, &self.loaded[own], sampler));
            }
        }
        if self.job.stage == Stage::Vertex {
            let (mut offset, stride) = (0, 4 * self.entry.outputs.iter().map(|output| output.count).sum::<usize>());
            self.scope.context.admit_storage(stride * self.job.size[0] as usize)?;
            let buffer = self.scope.buffer(&vec![0; stride * self.job.size[0] as usize])?;
            let capture =
                Loaded { buffer, picture: None, texels: vk::BufferView::null(), sampler: vk::Sampler::null() };
            update(self.plan.descriptors.len() - 1, 0, &capture, capture.sampler);
            for output in &self.entry.outputs {
                let components = output.component..output.component + output.count;
                self.sources.push(Source { place: output.place.clone(), buffer, offset, stride, components });
                offset += 4 * output.count;
            }
        }
        unsafe {
            device.cmd_bind_pipeline(self.commands, point, self.pipeline.handle);
            device.cmd_bind_descriptor_sets(self.commands, point, layout, 0, &sets, &[]);
        }
        if self.plan.push_size > 0 {
            let mut bytes =
                self.loaded[self.job.find(&Place::PushConstants, ResourceKind::Values, None)?].buffer.read();
            bytes.resize(self.plan.push_size as usize, 0);
            unsafe { device.cmd_push_constants(self.commands, layout, vk::ShaderStageFlags::ALL, 0, &bytes) };
        }
        Ok(())
    }

    fn trace(&mut self) -> Result<()> {
        let context = self.scope.context;
        let loader = khr::ray_tracing_pipeline::Device::new(&context.instance.handle, self.device);
        let [size, alignment] =
            ["shaderGroupHandleSize", "shaderGroupBaseAlignment"].map(|name| context.number(name) as usize);
        let handle = unsafe { loader.get_ray_tracing_shader_group_handles(self.pipeline.handle, 0, 1, size) };
        let table = self.scope.buffer(&vec![0; size + alignment])?;
        let device_address = table.address.next_multiple_of(alignment as u64);
        table.write(
            &[vec![0; (device_address - table.address) as usize], handle.map_err(refused("name a shader"))?].concat(),
        );
        let record = vk::StridedDeviceAddressRegionKHR { device_address, stride: size as u64, size: size as u64 };
        let ([x, y, z], none) = (self.job.size, vk::StridedDeviceAddressRegionKHR::default());
        unsafe { loader.cmd_trace_rays(self.commands, &record, &none, &none, &none, x, y, z) };
        Ok(())
    }

    fn vertices(&self) -> u32 {
        if self.job.stage == Stage::Fragment { 3 } else { self.job.size[0] * self.plan.corners }
    }

    /// Four 32-bit scalars for each vertex. A fragment shader's triangle reaches twice as far as the
    /// picture's corners do.
    fn attribute(&self, attribute: &Attribute) -> Result<Vec<u8>> {
        let Some(source) = &attribute.source else {
            return Ok(CORNERS.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect());
        };
        let data = &self.job.resources[self.job.find(source, ResourceKind::Values, None)?].data;
        let field = &data.fields[0];
        let (scalar, width) = (field.number.scalar(), field.dimensions[1].count);
        let values: Vec<u64> = field.offsets().map(|offset| data.get(field.number, offset)).collect();
        let word = |row: usize, component: usize| match (
            scalar.to_f64(values[component]),
            values[(row * width + component) % values.len()],
        ) {
            (_, bits) if !scalar.is_float() => bits as u32,
            (first, bits) if row > 0 && self.job.stage == Stage::Fragment => {
                ((2.0 * scalar.to_f64(bits) - first) as f32).to_bits()
            }
            (_, bits) => (scalar.to_f64(bits) as f32).to_bits(),
        };
        let lanes_per_row = 4 * if attribute.per_patch { self.plan.corners as usize } else { 1 };
        let words = (0..4 * self.vertices() as usize)
            .map(|at| if at % 4 < width { word(at / lanes_per_row, at % 4) } else { 0 });
        Ok(words.flat_map(u32::to_le_bytes).collect())
    }

    fn draw(&mut self) -> Result<()> {
        let (device, commands, draws) = (self.device, self.commands, self.job.stage == Stage::Fragment);
        for (binding, attribute) in (0..).zip(&self.plan.attributes) {
            let buffer = self.scope.buffer(&self.attribute(attribute)?)?;
            unsafe { device.cmd_bind_vertex_buffers(commands, binding, &[buffer.handle], &[0]) };
        }
        let [width, height, _] = if draws { self.job.size } else { [1; 3] };
        let size = extent([width as usize, height as usize, 1]);
        let mut target = |format, usage, aspects| {
            let info = vk::ImageCreateInfo::default().image_type(vk::ImageType::TYPE_2D).format(format).extent(size);
            let wanted = draws && format != vk::Format::UNDEFINED;
            let info = info.mip_levels(1).array_layers(1).usage(usage);
            wanted
                .then(|| self.scope.picture(info, vk::ImageViewType::TYPE_2D, aspects, Default::default()))
                .transpose()
        };
        use {vk::ImageAspectFlags as A, vk::ImageUsageFlags as U};
        let depth = target(DEPTH_STENCIL, U::DEPTH_STENCIL_ATTACHMENT, A::DEPTH | A::STENCIL)?;
        let colors = self.plan.targets.iter().map(|&format| target(format, U::COLOR_ATTACHMENT, A::COLOR));
        let colors: Vec<Option<Picture>> = colors.collect::<Result<_>>()?;
        self.barrier(colors.iter().chain([&depth]).flatten());
        let attachment = |picture: &Option<Picture>| {
            let view = picture.as_ref().map_or(vk::ImageView::null(), |picture| picture.view);
            vk::RenderingAttachmentInfo::default()
                .image_view(view)
                .image_layout(GENERAL)
                .load_op(vk::AttachmentLoadOp::CLEAR)
        };
        let (attachments, depth_attachment): (Vec<_>, _) =
            (colors.iter().map(attachment).collect(), attachment(&depth));
        let area = vk::Rect2D::default().extent(vk::Extent2D { width, height });
        let rendering = vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&attachments);
        unsafe {
            device.cmd_begin_rendering(
                commands,
                &rendering.depth_attachment(&depth_attachment).stencil_attachment(&depth_attachment),
            );
            device.cmd_set_viewport(
                commands,
                0,
                &[vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)],
            );
            device.cmd_set_scissor(commands, 0, &[area]);
            match (self.job.stage, self.job.size) {
                (Stage::Task | Stage::Mesh, [x, y, z]) => {
                    let instance = &self.scope.context.instance.handle;
                    ext::mesh_shader::Device::new(instance, device).cmd_draw_mesh_tasks(commands, x, y, z)
                }
                _ => device.cmd_draw(commands, self.vertices(), 1, 0, if draws { 0 } else { self.job.instance }),
            }
            device.cmd_end_rendering(commands);
        }
        self.barrier([]);
        let colors =
            (0..).zip(&colors).map(|(location, picture)| (picture, A::COLOR, Place::Output(location), VECTOR_BYTES));
        let others =
            [(&depth, A::DEPTH, Place::BuiltIn("FragDepth".into()), 4), (&depth, A::STENCIL, Place::Coverage, 1)];
        for (picture, aspect, place, stride) in colors.chain(others) {
            let Some(picture) = picture else { continue };
            let buffer = self.scope.buffer(&vec![0; stride * width as usize * height as usize])?;
            let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1);
            let copy = vk::BufferImageCopy::default().image_subresource(layers).image_extent(size);
            unsafe { device.cmd_copy_image_to_buffer(commands, picture.handle, GENERAL, buffer.handle, &[copy]) };
            self.sources.push(Source { place, buffer, offset: 0, stride, components: 0..stride.div_ceil(4) });
        }
        Ok(())
    }

    fn stage_outputs(&self) -> Result<Vec<Output>> {
        let mut outputs = if reads_back(self.job.stage) { self.entry.stage_outputs(self.job)? } else { Vec::new() };
        for source in &self.sources {
            let Some(output) = outputs.iter_mut().find(|output| output.place == source.place) else { continue };
            let (field, arrived) =
                (output.data.fields[0].clone(), Data { bytes: source.buffer.read(), ..Data::default() });
            let width =
                field.dimensions.last().filter(|_| source.place != Place::Coverage).map_or(1, |last| last.count);
            for (ordinal, offset) in
                field.offsets().enumerate().filter(|(at, _)| source.components.contains(&(at % width)))
            {
                let from =
                    source.offset + ordinal / width * source.stride + 4 * (ordinal % width - source.components.start);
                output.data.set(field.number, offset, arrived.get(field.number, from));
            }
        }
        Ok(outputs)
    }
}
