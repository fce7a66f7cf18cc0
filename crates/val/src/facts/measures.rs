//! The sizes of types, with specialization constants at their defaults. Few runs need them.

use super::{EntryPoint, Facts, Type};
use crate::want::FLOAT;
use rustc_hash::FxHashMap;
use spirel_eval::{Operation, Scalar, Value, evaluate};
use spirel_grammar::{Decoration as D, ExecutionMode as M, Op};

#[derive(Clone, Copy, Default)]
pub struct Size {
    /// Bytes by the type's offsets and strides, or by std430 where it has none.
    pub bytes: u64,
    alignment: u64,
    /// Bytes when each scalar is aligned only to its own size, as transform feedback has it.
    pub packed: u64,
    pub locations: u64,
}

impl Size {
    /// Where the type ends if it is placed at or after `start`.
    pub fn after(self, start: u64) -> u64 {
        round_up(start, self.alignment).saturating_add(self.bytes)
    }
}

pub struct Measures<'a> {
    facts: &'a Facts<'a>,
    /// The results of `OpSpecConstantOp`.
    computed: FxHashMap<u32, Value>,
    sizes: FxHashMap<u32, Size>,
    /// The decoration that names the `WorkgroupSize` constant: its index, and the constant.
    size_constant: Option<(usize, u32)>,
}

pub fn scalar_of(ty: &Type<'_>) -> Option<Scalar> {
    match (ty.op, ty.width) {
        (Op::TypeBool, _) => Some(Scalar::Bool),
        (Op::TypeInt, 8 | 16 | 32 | 64) => Some(Scalar::Int(ty.width as u8)),
        (_, 16 | 32 | 64) if ty.is(FLOAT) => Some(Scalar::Float(ty.width as u8)),
        _ => None,
    }
}

pub fn bits_of(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}

fn round_up(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment).unwrap_or(size)
}

impl<'a> Measures<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Self {
        let size_constant = facts.workgroup_size().map(|applied| (applied.at as usize, applied.target));
        let mut measures =
            Measures { facts, computed: FxHashMap::default(), sizes: FxHashMap::default(), size_constant };
        for inst in facts.module.insts().take_while(|inst| inst.op() != Op::Function) {
            if inst.op() == Op::SpecConstantOp {
                let value = measures.compute(facts.ty(inst.ty()), inst.args());
                measures.computed.extend(value.map(|value| (inst.id(), value)));
            } else if inst.op().is_type() {
                measures.sizes.insert(inst.id(), measures.measure(facts.ty(inst.id())));
            }
        }
        measures
    }

    fn compute(&self, ty: &Type<'_>, args: &[u32]) -> Option<Value> {
        match (Op(args[0] as u16), &args[1..]) {
            (Op::CompositeExtract, &[composite, index]) => self.scalar(*self.parts(composite).get(index as usize)?),
            (op, operands) => {
                let operands: Vec<Value> = operands.iter().map(|&id| self.scalar(id)).collect::<Option<_>>()?;
                evaluate(Operation::Core(op), scalar_of(ty)?.into(), &operands)
            }
        }
    }

    fn parts(&self, id: u32) -> &'a [u32] {
        let is_listed = matches!(self.facts.op_of(id), Op::ConstantComposite | Op::SpecConstantComposite);
        if is_listed { self.facts.args_of(id) } else { &[] }
    }

    fn scalar(&self, id: u32) -> Option<Value> {
        let scalar = scalar_of(self.facts.type_of(id))?;
        let bits = match self.facts.op_of(id) {
            Op::Constant | Op::SpecConstant => bits_of(self.facts.args_of(id)) & scalar.mask(),
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => 0,
            _ => return self.computed.get(&id).cloned(),
        };
        Some(Value { shape: scalar.into(), lanes: [bits].into_iter().collect() })
    }

    /// The value of an integer constant, specializable or not.
    pub fn value(&self, id: u32) -> Option<u64> {
        self.scalar(id)?.lanes.first().copied()
    }

    /// Components, columns or elements. 1 where the number is left open.
    pub fn count(&self, ty: &Type<'_>) -> u64 {
        match ty.op {
            Op::TypeArray | Op::TypeVectorIdEXT => self.value(ty.arg(1)).unwrap_or(1),
            _ => ty.count.max(1).into(),
        }
    }

    pub fn of(&self, ty: &Type<'_>) -> Size {
        // Only a pointer is named before it is declared.
        self.sizes.get(&ty.id).copied().unwrap_or(Size { bytes: 8, alignment: 8, packed: 8, locations: 1 })
    }

    fn measure(&self, ty: &Type<'_>) -> Size {
        let (facts, count) = (self.facts, self.count(ty));
        if ty.is_struct() {
            return (0..ty.count).fold(Size::default(), |whole, member| self.with_member(whole, ty, member));
        }
        if ty.element == 0 || ty.is_pointer() {
            let bytes = if ty.op == Op::TypeBool { 4 } else { u64::from(ty.width.div_ceil(8)) };
            return Size { bytes, alignment: bytes, packed: bytes, locations: 1 };
        }
        let part = self.of(facts.element(ty));
        let stride =
            facts.decoration(ty.id, None, D::ArrayStride).map_or(round_up(part.bytes, part.alignment), u64::from);
        let (bytes, packed) = (
            stride.saturating_mul(count.saturating_sub(1)).saturating_add(part.bytes),
            part.packed.saturating_mul(count),
        );
        match ty.is_vector() {
            true => Size {
                bytes,
                alignment: part.alignment * count.min(4).next_power_of_two(),
                packed,
                locations: bytes.div_ceil(16),
            },
            false => Size { bytes, alignment: part.alignment, packed, locations: part.locations.saturating_mul(count) },
        }
    }

    fn with_member(&self, whole: Size, ty: &Type<'_>, member: u32) -> Size {
        let (facts, part_type) = (self.facts, self.facts.part(ty, member as usize));
        let (mut part, of) = (self.of(part_type), |kind| facts.decoration(ty.id, Some(member), kind).map(u64::from));
        if let Some(stride) = of(D::MatrixStride).filter(|_| part_type.op == Op::TypeMatrix) {
            let (columns, rows) = (self.count(part_type), self.count(facts.element(part_type)));
            let (lines, length) = if of(D::RowMajor).is_some() { (rows, columns) } else { (columns, rows) };
            part.bytes = stride
                .saturating_mul(lines.saturating_sub(1))
                .saturating_add(length.saturating_mul(u64::from(part_type.width / 8)));
        }
        Size {
            bytes: of(D::Offset)
                .map_or(part.after(whole.bytes), |offset| whole.bytes.max(offset.saturating_add(part.bytes))),
            alignment: whole.alignment.max(part.alignment),
            packed: round_up(whole.packed, (part_type.width / 8).into()).saturating_add(part.packed),
            locations: whole.locations.saturating_add(part.locations),
        }
    }

    /// An entry point's workgroup size, and the index of the instruction that sets it.
    pub fn workgroup(&self, entry: &EntryPoint<'_>) -> Option<(usize, [u64; 3])> {
        let mode = |mode| self.facts.mode_at(entry.function, mode);
        let by_id = self.size_constant.map(|(at, id)| (at, self.parts(id))).or(mode(M::LocalSizeId));
        match by_id {
            Some((at, ids)) => Some((at, ids.first_chunk::<3>()?.map(|id| self.value(id).unwrap_or(1)))),
            None => mode(M::LocalSize).and_then(|(at, sizes)| Some((at, sizes.first_chunk::<3>()?.map(u64::from)))),
        }
    }
}
