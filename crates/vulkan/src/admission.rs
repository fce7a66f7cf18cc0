//! Refuses what a device is not made for, since a real GPU may then do anything.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::context::Context;
use crate::plan::Plan;
use ash::{khr, vk};
use spirel_binary::{Module, NumberType};
use spirel_grammar::{Decoration, Op, Scope};
use spirel_run::{Error, ImageKind, Job, ResourceKind, Result, Stage};
use spirel_val::{Need, Review, Severity};
use std::collections::BTreeMap;

/// The descriptors that count towards each limit.
const DESCRIPTOR_LIMITS: [(&str, &[vk::DescriptorType]); 5] = {
    use vk::DescriptorType as T;
    [
        ("maxPerStageDescriptorSamplers", &[T::SAMPLER, T::COMBINED_IMAGE_SAMPLER]),
        ("maxPerStageDescriptorUniformBuffers", &[T::UNIFORM_BUFFER]),
        ("maxPerStageDescriptorStorageBuffers", &[T::STORAGE_BUFFER]),
        ("maxPerStageDescriptorSampledImages", &[T::SAMPLED_IMAGE, T::COMBINED_IMAGE_SAMPLER, T::UNIFORM_TEXEL_BUFFER]),
        ("maxPerStageDescriptorStorageImages", &[T::STORAGE_IMAGE, T::STORAGE_TEXEL_BUFFER]),
    ]
};

/// The module with the values of a plan for the defaults of its specialization constants.
fn specialized(plan: &Plan) -> Result<Module<'static>> {
    let parse = |words: Vec<u32>| Module::parse(words).map_err(|error| Error::Invalid(error.to_string()));
    let (module, mut words) = (parse(plan.code.clone())?, plan.code.clone());
    let values: BTreeMap<u32, &Vec<u8>> = plan.constants.iter().map(|(id, bytes)| (*id, bytes)).collect();
    for inst in module.insts().filter(|inst| inst.op() == Op::Decorate) {
        let &[target, decoration, id] = inst.args() else { continue };
        let Some((constant, bytes)) =
            module.def(target).zip(values.get(&id)).filter(|_| decoration == Decoration::SpecId.0)
        else {
            continue;
        };
        let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let at = constant.offset();
        match (constant.op(), module.number_type(constant.ty())) {
            (Op::SpecConstantTrue | Op::SpecConstantFalse, _) => {
                words[at] = 3 << 16 | u32::from(if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue }.0)
            }
            (Op::SpecConstant, Some(NumberType::Int { width: width @ 1..32, signed: true })) => {
                words[at + 3] = ((bits as i32) << (32 - width) >> (32 - width)) as u32
            }
            (Op::SpecConstant, _) => {
                (0..constant.args().len().min(2)).for_each(|n| words[at + 3 + n] = (bits >> (32 * n)) as u32)
            }
            _ => {}
        }
    }
    parse(words)
}

impl Context<'_> {
    /// Fails unless `amount` is within an element of a limit.
    fn within(&self, limit: &str, index: usize, amount: impl TryInto<u64>) -> Result<()> {
        let amount = amount.try_into().unwrap_or(u64::MAX);
        match self.profile.property(limit, index) {
            Some(most) if amount as f64 > most => {
                Err(Error::Unfit(format!("it needs a {limit} of {amount}, and {} has {most}", self.profile.name)))
            }
            _ => Ok(()),
        }
    }

    pub fn has(&self, feature: &str) -> bool {
        self.profile.has(&Need::Feature(feature.into()))
    }

    pub fn lacks(&self, what: impl std::fmt::Display) -> Error {
        Error::Unfit(format!("it needs {what}, which {} lacks", self.profile.name))
    }

    fn admit_module(&self, module: &Module) -> Result<()> {
        let report = Review { profile: Some(&self.profile), strict: false }.module(module, &Default::default());
        match report.diagnostics.into_iter().find(|it| it.severity == Severity::Error) {
            Some(fault) if fault.rule == "device" => Err(Error::Unfit(fault.message)),
            Some(fault) => Err(Error::Invalid(fault.message)),
            None => Ok(()),
        }
    }

    /// Checks what goes into a pipeline.
    pub fn admit_plan(&self, plan: &Plan) -> Result<()> {
        let module = specialized(plan)?;
        self.admit_module(&module)?;
        for (_, code) in &plan.companions {
            self.admit_module(&Module::parse(&code[..]).map_err(|error| Error::Invalid(error.to_string()))?)?;
        }
        let kind = match plan.stage {
            Stage::Task => "Task",
            Stage::Mesh => "Mesh",
            _ => "Compute",
        };
        // The validator leaves open what specialization may still change.
        let reflection = spirel_run::reflect(&module)?;
        if let Some(size) = reflection.entry_point(Some(&plan.entry_point), Some(plan.stage))?.workgroup_size {
            (0..3).try_for_each(|axis| self.within(&format!("max{kind}WorkGroupSize"), axis, size[axis]))?;
            self.within(
                &format!("max{kind}WorkGroupInvocations"),
                0,
                size.into_iter().map(u128::from).product::<u128>(),
            )?;
        }
        let count = |counts: &dyn Fn(vk::DescriptorType) -> bool| -> u64 {
            plan.descriptors.iter().filter(|(ty, _)| counts(*ty)).map(|&(_, count)| u64::from(count)).sum()
        };
        DESCRIPTOR_LIMITS
            .iter()
            .try_for_each(|(limit, types)| self.within(limit, 0, count(&|ty| types.contains(&ty))))?;
        self.within(
            "maxPerStageResources",
            0,
            count(&|ty| ty != vk::DescriptorType::SAMPLER) + plan.targets.len() as u64,
        )?;
        self.within("maxPushConstantsSize", 0, plan.push_size)?;
        self.within("maxColorAttachments", 0, plan.targets.len())?;
        self.within("maxVertexInputBindings", 0, plan.attributes.len())?;
        plan.attributes.iter().try_for_each(|it| self.within("maxVertexInputAttributes", 0, it.location + 1))?;
        self.admit_matrices(&module)
    }

    /// Each type of cooperative matrix must be one that the device lists, and each product too.
    fn admit_matrices(&self, module: &Module) -> Result<()> {
        let types = || module.insts().filter(|inst| inst.op() == Op::TypeCooperativeMatrixKHR);
        if types().next().is_none() {
            return Ok(());
        }
        let loader = khr::cooperative_matrix::Instance::new(&self.instance.entry, &self.instance.handle);
        let listed =
            unsafe { loader.get_physical_device_cooperative_matrix_properties(self.physical) }.unwrap_or_default();
        // A, B, C and the result of each: width, whether it is a float, rows, columns and use.
        let products = listed.iter().filter(|it| it.scope.as_raw() as u32 == Scope::Subgroup.0).map(|it| {
            let (m, n, k) = (it.m_size, it.n_size, it.k_size);
            [(it.a_type, m, k, 0), (it.b_type, k, n, 1), (it.c_type, m, n, 2), (it.result_type, m, n, 2)].map(
                |(ty, rows, columns, usage)| {
                    let width = [16, 32, 64, 8, 16, 32, 64, 8, 16, 32, 64].get(ty.as_raw() as usize).copied();
                    Some((width?, ty.as_raw() < 3, [Scope::Subgroup.0, rows, columns, usage]))
                },
            )
        });
        let products: Vec<_> = products.collect();
        let describe = |ty: u32| {
            let &[component, ref sizes @ ..] = module.def(ty)?.args() else { return None };
            let constant = |&id: &u32| {
                module.def(id).filter(|it| matches!(it.op(), Op::Constant | Op::SpecConstant)).map(|it| it.args()[0])
            };
            let sizes: [u32; 4] = sizes.iter().map(constant).collect::<Option<Vec<u32>>>()?.try_into().ok()?;
            match module.number_type(component)? {
                NumberType::Float { encoding: Some(_), .. } => None,
                number => Some((number.width(), matches!(number, NumberType::Float { .. }), sizes)),
            }
        };
        let is_listed = |ty: u32| describe(ty).is_some_and(|own| products.as_flattened().contains(&Some(own)));
        let mut multiplied = module.insts().filter(|inst| inst.op() == Op::CooperativeMatrixMulAddKHR).map(|inst| {
            let operand = |index: usize| module.def(inst.args()[index]).map_or(0, |it| it.ty());
            [operand(0), operand(1), operand(2), inst.ty()].map(describe)
        });
        match types().all(|ty| is_listed(ty.id())) && multiplied.all(|product| products.contains(&product)) {
            true => Ok(()),
            false => Err(self.lacks("cooperative matrices of these types and sizes")),
        }
    }

    /// Checks a job's sizes. Formats are checked where images and views are made.
    pub fn admit_job(&self, job: &Job) -> Result<()> {
        let total: u64 = job.size.into_iter().map(u64::from).product();
        let groups = |kind: &str| {
            (0..3).try_for_each(|axis| self.within(&format!("max{kind}WorkGroupCount"), axis, job.size[axis]))?;
            self.within(&format!("max{kind}WorkGroupTotalCount"), 0, total)
        };
        match job.stage {
            Stage::Compute => groups("Compute")?,
            Stage::Task => groups("Task")?,
            Stage::Mesh => groups("Mesh")?,
            Stage::RayGeneration => groups("Compute").and(self.within("maxRayDispatchInvocationCount", 0, total))?,
            Stage::Fragment => self.within("maxFramebufferWidth", 0, job.size[0]).and(self.within(
                "maxFramebufferHeight",
                0,
                job.size[1],
            ))?,
            _ => {}
        }
        self.within("maxSamplerAllocationCount", 0, job.resources.iter().filter(|it| it.sampler.is_some()).count())?;
        for resource in &job.resources {
            match (resource.kind, resource.image) {
                (ResourceKind::UniformBuffer, _) => {
                    self.within("maxUniformBufferRange", 0, resource.data.bytes.len())?
                }
                (ResourceKind::StorageBuffer, _) => self.admit_storage(resource.data.bytes.len())?,
                (_, Some(image)) if image.form.kind == ImageKind::Buffer => {
                    self.within("maxTexelBufferElements", 0, image.extent[0])?
                }
                _ => {}
            }
            let is_subset = self.profile.property("mutableComparisonSamplers", 0) == Some(0.0);
            if is_subset && resource.sampler.is_some_and(|sampler| sampler.compare) {
                return Err(self.lacks("mutableComparisonSamplers"));
            }
        }
        Ok(())
    }

    pub fn admit_storage(&self, bytes: usize) -> Result<()> {
        self.within("maxStorageBufferRange", 0, bytes)
    }

    pub fn format(&self, format: vk::Format) -> vk::FormatProperties {
        unsafe { self.instance.handle.get_physical_device_format_properties(self.physical, format) }
    }

    /// Checks an image's format, use and size. `also` is what its use does not imply, such as blending texels.
    pub fn admit_image(&self, info: &vk::ImageCreateInfo, also: vk::FormatFeatureFlags) -> Result<()> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = *info;
        let most = unsafe {
            self.instance.handle.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        let fits = |most: vk::ImageFormatProperties| {
            let sizes = [extent.width, extent.height, extent.depth, info.mip_levels, info.array_layers];
            let vk::Extent3D { width, height, depth } = most.max_extent;
            sizes
                .iter()
                .zip([width, height, depth, most.max_mip_levels, most.max_array_layers])
                .all(|(size, most)| *size <= most)
        };
        match most.is_ok_and(fits) && self.format(format).optimal_tiling_features.contains(also) {
            true => Ok(()),
            false => Err(self.lacks(format_args!(
                "an image of {} x {} x {} texels in format {} for this use",
                extent.width,
                extent.height,
                extent.depth,
                format.as_raw()
            ))),
        }
    }
}
