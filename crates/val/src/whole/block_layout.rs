//! Explicit layouts in Vulkan: where types need offsets and strides, where they may not have them, and their values.

use crate::facts::{Facts, Type, has};
use crate::fault::{Check, Faults};
use crate::want::{IMAGE, SAMPLED_IMAGE, SAMPLER};
use crate::{DescriptorLayout, Options};
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability as C, Decoration as D, Op, StorageClass as S};
use std::cell::RefCell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rules {
    Scalar,
    Storage,
    Uniform,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Extent {
    size: u64,
    alignment: u64,
    /// Bit n is set if a vector within would cross a 16-byte boundary when this starts at byte n of one.
    straddles: u16,
}

impl Extent {
    const UNKNOWN: Extent = Extent { size: 0, alignment: 1, straddles: 0 };
}

struct Member {
    number: u32,
    offset: u64,
    /// The offset at which the next member may start.
    end: u64,
}

/// The relaxations of Vulkan's layout rules that are in force.
#[derive(Clone, Copy)]
pub struct Relaxations {
    pub vectors: bool,
    pub uniforms: bool,
    pub scalar: bool,
    pub workgroup_scalar: bool,
}

impl Relaxations {
    pub fn of(options: &Options) -> Self {
        Relaxations {
            vectors: options.relax_block_layout || options.target_env.api_version.minor >= 1,
            uniforms: options.uniform_buffer_standard_layout,
            scalar: options.scalar_block_layout,
            workgroup_scalar: options.workgroup_scalar_block_layout,
        }
    }
}

struct Layouts<'a> {
    facts: &'a Facts<'a>,
    faults: &'a Faults,
    relaxed: Relaxations,
    structs: FxHashMap<(u32, Rules), Extent>,
    /// Arrays of arrays, by the extent of what is innermost.
    nested: RefCell<FxHashMap<(u32, Rules, Extent), Extent>>,
}

pub fn check(facts: &Facts<'_>) {
    if facts.vulkan {
        check_with(facts, Relaxations::of(facts.options), &facts.faults);
    }
}

/// Checks every layout but those of shader records.
pub fn check_with(facts: &Facts<'_>, relaxed: Relaxations, faults: &Faults) {
    let mut layouts = Layouts { facts, faults, relaxed, structs: FxHashMap::default(), nested: RefCell::default() };
    facts.globals.iter().filter(|&&id| !is_record(facts, id)).for_each(|&id| layouts.variable(id));
    let mut has_misfit = false;
    for pointer in facts.types.iter().filter(|ty| ty.is_pointer()) {
        has_misfit |= is_misfit(facts, pointer.class, pointer)
            || pointer.class == S::Workgroup && is_loose(facts.pointee(pointer));
    }
    if has_misfit || facts.has_any(&[C::UntypedPointersKHR, C::PhysicalStorageBufferAddresses]) {
        layouts.accesses();
    }
}

pub fn check_records(facts: &Facts<'_>, relaxed: Relaxations, faults: &Faults) {
    let mut layouts = Layouts { facts, faults, relaxed, structs: FxHashMap::default(), nested: RefCell::default() };
    facts.globals.iter().filter(|&&id| is_record(facts, id)).for_each(|&id| layouts.variable(id));
}

fn is_record(facts: &Facts<'_>, variable: u32) -> bool {
    facts.type_of(variable).class == S::ShaderRecordBufferKHR
}

/// Whether a type, or what a pointer type points to, has a layout that its storage class cannot have.
fn is_misfit(facts: &Facts<'_>, class: S, ty: &Type<'_>) -> bool {
    let is_free = match class {
        S::Function | S::Private => facts.since(5),
        S::Workgroup => !facts.has(C::WorkgroupMemoryExplicitLayoutKHR),
        S::UniformConstant => true,
        _ => false,
    };
    let is_laid_out = || match ty.class == class {
        true => facts.pointee(ty).holds(has::LAYOUT | has::BLOCK) || facts.is_decorated(ty.id, D::ArrayStride),
        false => ty.holds(has::LAYOUT | has::BLOCK),
    };
    is_free && is_laid_out()
}

/// Whether a type has offsets or strides without being a block.
fn is_loose(ty: &Type<'_>) -> bool {
    ty.holds(has::LAYOUT) && !ty.is_any_block()
}

impl Layouts<'_> {
    fn variable(&mut self, id: u32) {
        self.instance(self.facts.index_of(id), self.facts.type_of(id).class, self.facts.data_type(id), false);
    }

    fn at(&self, index: Option<usize>, check: impl FnOnce() -> Check) {
        if let Err(fault) = check() {
            self.faults.add(self.facts.module.inst(index.unwrap_or(0)), fault);
        }
    }

    /// The types that instructions, and not variables, put in memory.
    fn accesses(&mut self) {
        let facts = self.facts;
        let mut reported = rustc_hash::FxHashSet::default();
        for inst in facts.module.insts() {
            let (args, result) = (inst.args(), facts.ty(inst.ty()));
            let (pointer, ty) = match inst.op() {
                Op::Load => (facts.type_of(args[0]), result),
                Op::Store => (facts.type_of(args[0]), facts.type_of(args[1])),
                Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain => {
                    (facts.type_of(args[0]), facts.data_type(args[0]))
                }
                Op::UntypedAccessChainKHR
                | Op::UntypedInBoundsAccessChainKHR
                | Op::UntypedPtrAccessChainKHR
                | Op::UntypedInBoundsPtrAccessChainKHR
                | Op::UntypedArrayLengthKHR => (facts.type_of(args[1]), facts.ty(args[0])),
                _ if result.is_pointer() => (result, facts.data_type(inst.id())),
                _ => continue,
            };
            let (class, is_untyped) = (pointer.class, pointer.element == 0);
            let is_heap = class == S::UniformConstant
                && is_untyped
                && facts.has(C::DescriptorHeapEXT)
                && !facts.is_variable(inst.id());
            let is_loose = class == S::Workgroup && inst.op() == Op::Variable && is_loose(ty);
            let holds_misfit = is_loose || is_misfit(facts, class, ty);
            let is_error = holds_misfit && (is_untyped || facts.is_variable(inst.id()));
            if !is_heap
                && (holds_misfit || is_misfit(facts, class, pointer))
                && reported.insert((class, ty.innermost, is_error))
            {
                let refuse = || {
                    fail!(
                        BlockLayout["None-10684"],
                        "{class} storage has no explicit layout, but {ty} or {pointer} has one"
                    )
                };
                if is_error { self.at(Some(inst.index()), refuse) } else { facts.advise(inst.index(), refuse) }
            }
            let is_placed = is_untyped || class == S::PhysicalStorageBuffer || inst.op() == Op::BufferPointerEXT;
            if is_placed && (ty.is_array() || ty.is_struct()) {
                self.instance(Some(inst.index()), class, ty, !facts.is_variable(inst.id()));
            }
        }
    }

    fn rules(&self, class: S, ty: &Type<'_>, is_access: bool) -> Option<Rules> {
        let (facts, relaxed) = (self.facts, self.relaxed);
        let is_scalar = match class {
            S::Workgroup if (ty.block || is_access) && facts.has(C::WorkgroupMemoryExplicitLayoutKHR) => {
                relaxed.workgroup_scalar
            }
            S::Uniform | S::StorageBuffer | S::PushConstant | S::PhysicalStorageBuffer | S::ShaderRecordBufferKHR => {
                relaxed.scalar
            }
            S::UniformConstant if is_access && facts.has(C::DescriptorHeapEXT) => relaxed.scalar,
            _ => return None,
        };
        Some(match class {
            _ if is_scalar => Rules::Scalar,
            S::Uniform if !ty.buffer_block && !relaxed.uniforms => Rules::Uniform,
            _ => Rules::Storage,
        })
    }

    fn instance(&mut self, at: Option<usize>, class: S, ty: &Type<'_>, is_access: bool) {
        let facts = self.facts;
        // An array of blocks is an array of descriptors, not of bytes.
        let ty = if facts.innermost(ty).is_any_block() { facts.innermost(ty) } else { ty };
        let Some(rules) = self.rules(class, ty, is_access).filter(|_| !facts.options.skip_block_layout) else {
            return;
        };
        self.structs_under(ty, rules, class);
        self.at(at, || {
            let extent = self.extent(ty, rules, None)?;
            if extent.straddles & 1 != 0 {
                let member = self.straddling(ty, rules).map_or(String::new(), |number| format!("member {number} of "));
                fail!(BlockLayout, "a vector in {member}{ty} straddles a 16-byte boundary; see --scalar-block-layout");
            }
            Ok(())
        });
    }

    fn straddling(&self, ty: &Type<'_>, rules: Rules) -> Option<u32> {
        (0..ty.count).take_while(|_| ty.is_struct()).find(|&number| {
            let offset = self.facts.decoration(ty.id, Some(number), D::Offset).unwrap_or(0);
            let extent = self.extent(self.facts.part(ty, number as usize), rules, Some((ty.id, number)));
            extent.is_ok_and(|extent| extent.straddles >> (offset % 16) & 1 != 0)
        })
    }

    /// Lays out every struct within a type, inner ones first.
    fn structs_under(&mut self, ty: &Type<'_>, rules: Rules, class: S) {
        let facts = self.facts;
        let mut work = vec![(ty.innermost, false)];
        while let Some((id, is_ready)) = work.pop() {
            let ty = facts.ty(id);
            if !ty.is_struct() || self.structs.contains_key(&(id, rules)) {
                continue;
            }
            if is_ready {
                let mut extent = Extent::UNKNOWN;
                let context =
                    |fault: Box<crate::fault::Fault>| fault.and(format_args!("in {class} storage, {}", rules.advice()));
                self.at(facts.index_of(id), || self.structure(ty, rules).map(|found| extent = found).map_err(context));
                self.structs.insert((id, rules), extent);
            } else {
                work.push((id, true));
                work.extend(
                    ty.args
                        .iter()
                        .map(|&member| facts.ty(member))
                        .filter(|member| member.depth > 0)
                        .map(|member| (member.innermost, false)),
                );
            }
        }
    }

    /// A decoration's value, given as a literal or as an id. The inner `None` is a value that is not known yet.
    fn amount(&self, id: u32, member: Option<u32>, literal: D, by_id: D) -> Option<Option<u64>> {
        self.facts.decorations_of(id, member).iter().find_map(|applied| match applied.kind {
            kind if kind == literal => Some(Some(applied.value().into())),
            kind if kind == by_id => Some(match self.facts.op_of(applied.value()) {
                Op::ConstantSizeOfEXT => {
                    self.descriptor(self.facts.ty(self.facts.arg_of(applied.value(), 0))).map(|extent| extent.size)
                }
                _ => self.facts.constant(applied.value()),
            }),
            _ => None,
        })
    }

    fn structure(&self, ty: &Type<'_>, rules: Rules) -> Check<Extent> {
        let mut whole = Extent { alignment: rules.least_alignment(), ..Extent::UNKNOWN };
        let mut members = Vec::with_capacity(ty.args.len());
        let offset_of = |number| self.facts.decoration(ty.id, Some(number), D::Offset);
        if let Some(last) =
            ty.count.checked_sub(1).filter(|&last| self.facts.part(ty, last as usize).op == Op::TypeRuntimeArray)
        {
            let is_last = offset_of(last).is_none() || (0..last).all(|number| offset_of(number) <= offset_of(last));
            ensure!(is_last, BlockLayout["OpTypeRuntimeArray-04680"], "the runtime array must have the highest offset");
        }
        for number in 0..ty.count {
            let Some(offset) = self.amount(ty.id, Some(number), D::Offset, D::OffsetIdEXT) else {
                fail!(BlockLayout["None-10684"], "member {number} needs an Offset")
            };
            let part = self.facts.part(ty, number as usize);
            let extent = self.extent(part, rules, Some((ty.id, number)))?;
            whole.alignment = whole.alignment.max(extent.alignment);
            let Some(offset) = offset else { continue };
            let alignment = if part.is_vector() && self.relaxed.vectors {
                u64::from(part.width / 8).max(1)
            } else {
                extent.alignment
            };
            let vuid = match self.facts.innermost(part).op {
                Op::TypeSampler => "RuntimeSpirv-samplerDescriptorAlignment-11476",
                Op::TypeImage | Op::TypeSampledImage => "RuntimeSpirv-imageDescriptorAlignment-11477",
                Op::TypeBufferEXT => "RuntimeSpirv-bufferDescriptorAlignment-11478",
                _ => "",
            };
            ensure!(
                offset % alignment == 0,
                BlockLayout[vuid],
                "member {number} is at offset {offset}, which is not a multiple of {alignment}"
            );
            let end = offset.saturating_add(extent.size);
            let is_padded = rules != Rules::Scalar && (part.is_array() || part.is_struct());
            members.push(Member {
                number,
                offset,
                end: if is_padded { end.checked_next_multiple_of(alignment).unwrap_or(end) } else { end },
            });
            whole.size = whole.size.max(end);
            whole.straddles |= extent.straddles.rotate_right(offset as u32 % 16);
        }
        members.sort_by_key(|member| member.offset);
        for [Member { number: earlier, end, .. }, Member { number, offset, .. }] in members.array_windows() {
            ensure!(
                offset >= end,
                BlockLayout,
                "member {number} is at offset {offset}, but member {earlier} takes the bytes up to {end}"
            );
        }
        Ok(whole)
    }

    fn extent(&self, ty: &Type<'_>, rules: Rules, member: Option<(u32, u32)>) -> Check<Extent> {
        let facts = self.facts;
        let leaf = self.leaf(facts.innermost(ty), rules, member)?;
        let (mut extent, mut level, mut levels) = (leaf, facts.ty(ty.id), Vec::new());
        while level.is_array() {
            if let Some(&known) = self.nested.borrow().get(&(level.id, rules, leaf)) {
                extent = known;
                break;
            }
            levels.push(level);
            level = facts.element(level);
        }
        for array in levels.into_iter().rev() {
            extent = self.array(array, extent, rules, member)?;
            if facts.element(array).is_array() {
                self.nested.borrow_mut().insert((array.id, rules, leaf), extent);
            }
        }
        Ok(extent)
    }

    fn array(&self, array: &Type<'_>, element: Extent, rules: Rules, member: Option<(u32, u32)>) -> Check<Extent> {
        let facts = self.facts;
        let implied = (member.is_some() && facts.element(array).is_descriptor()).then_some(None);
        let Some(stride) = self.amount(array.id, None, D::ArrayStride, D::ArrayStrideIdEXT).or(implied) else {
            fail!(BlockLayout["None-10684"], "{array} needs an ArrayStride")
        };
        ensure!(stride != Some(0), BlockLayout, "the stride of {array} cannot be 0");
        let Extent { size, straddles, .. } = element;
        let alignment = element.alignment.max(rules.least_alignment());
        let mut extent = Extent { alignment, ..Extent::UNKNOWN };
        let Some(stride) = stride else { return Ok(extent) };
        ensure!(
            stride % alignment == 0,
            BlockLayout,
            "the stride of {array} is {stride}, which is not a multiple of {alignment}"
        );
        ensure!(stride >= size, BlockLayout, "the stride of {array} is {stride}, but an element takes {size} bytes");
        if let Some(steps) = array.count.checked_sub(1) {
            extent.size = stride.saturating_mul(steps.into()).saturating_add(size);
        }
        if facts.element(array).depth > 0 {
            let offsets = (0..array.count.clamp(1, 16)).map(|n| n * (stride % 16) as u32);
            extent.straddles = offsets.fold(0, |all, offset| all | straddles.rotate_right(offset));
        }
        Ok(extent)
    }

    fn leaf(&self, ty: &Type<'_>, rules: Rules, member: Option<(u32, u32)>) -> Check<Extent> {
        let facts = self.facts;
        let scalar = u64::from(ty.width / 8).max(1);
        let aligned = |count: u32| {
            if rules == Rules::Scalar { scalar } else { scalar * u64::from(count.min(4).next_power_of_two()) }
        };
        match ty.op {
            Op::TypeStruct => Ok(self.structs.get(&(ty.id, rules)).copied().unwrap_or(Extent::UNKNOWN)),
            Op::TypeMatrix => {
                let Some((owner, number)) = member else { return Ok(Extent::UNKNOWN) };
                let of = |kind| facts.decoration(owner, Some(number), kind);
                let Some(stride) = of(D::MatrixStride).map(u64::from) else {
                    fail!(BlockLayout["None-10684"], "member {number} needs a MatrixStride")
                };
                ensure!(
                    of(D::RowMajor).or(of(D::ColMajor)).is_some(),
                    BlockLayout["None-10684"],
                    "member {number} needs RowMajor or ColMajor"
                );
                let (columns, rows) = (ty.count, facts.element(ty).count);
                let (size, length) = match of(D::RowMajor) {
                    Some(_) => (u64::from(rows.max(1) - 1) * stride + u64::from(columns) * scalar, columns),
                    None => (u64::from(columns) * stride, rows),
                };
                let alignment = aligned(length).max(rules.least_alignment());
                let line = u64::from(length) * scalar;
                ensure!(
                    stride >= line,
                    BlockLayout,
                    "the matrix stride of member {number} is {stride}, but a row or column takes {line} bytes"
                );
                ensure!(
                    stride % alignment == 0,
                    BlockLayout,
                    "the matrix stride of member {number} is {stride}, which is not a multiple of {alignment}"
                );
                Ok(Extent { size, alignment, straddles: 0 })
            }
            _ if ty.is_descriptor() => Ok(self.descriptor(ty).unwrap_or(Extent::UNKNOWN)),
            _ => {
                let size = scalar * u64::from(ty.count);
                // Up to 16 bytes must lie within one 16-byte line. More must start at one.
                let crossing = if size > 16 { !1 } else { u16::MAX.checked_shl(17 - size as u32).unwrap_or(0) };
                let straddles =
                    if ty.is_vector() && self.relaxed.vectors && rules != Rules::Scalar { crossing } else { 0 };
                Ok(Extent { size, alignment: aligned(ty.count), straddles })
            }
        }
    }

    fn descriptor(&self, ty: &Type<'_>) -> Option<Extent> {
        let options = self.facts.options;
        let given = match ty.op {
            Op::TypeSampler => options.sampler_descriptor_layout,
            Op::TypeImage | Op::TypeSampledImage => options.image_descriptor_layout,
            Op::TypeBufferEXT | Op::TypeAccelerationStructureKHR => options.buffer_descriptor_layout,
            Op::TypeTensorARM => options.tensor_descriptor_layout,
            _ => None,
        };
        let handle = self
            .facts
            .handle_bits
            .filter(|_| ty.is(IMAGE.or(SAMPLER).or(SAMPLED_IMAGE)))
            .map(|bits| DescriptorLayout { size: bits / 8, alignment: bits / 8 });
        given.or(handle).map(|given| Extent {
            size: given.size.into(),
            alignment: given.alignment.max(1).into(),
            straddles: 0,
        })
    }
}

impl Rules {
    /// Of arrays, matrices and structs.
    fn least_alignment(self) -> u64 {
        if self == Rules::Uniform { 16 } else { 1 }
    }

    fn advice(self) -> &'static str {
        match self {
            Rules::Scalar => "by the scalar layout",
            Rules::Storage => "by the std430 layout; see --scalar-block-layout",
            Rules::Uniform => "by the std140 layout; see --uniform-buffer-standard-layout and --scalar-block-layout",
        }
    }
}
