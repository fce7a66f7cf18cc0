//! Cooperative vectors: an invocation's own long vector, times a matrix in memory. The layouts that a
//! driver chooses for itself are taken to be row after row.

use super::access::Transfer;
use super::decode::Decoder;
use super::decode_pure::{misfit, require};
use super::machine::{Invocation, Machine, Step};
use super::matrix::{term, total};
use super::memory::Piece;
use super::pure::{Bound, Index, Picks, Pure};
use super::registers::{Cell, Slot};
use crate::error::{Result, unsupported, word};
use crate::{Number, State};
use spirel_eval::{Encoding, Scalar};
use spirel_grammar::{ComponentType, CooperativeMatrixOperands as Flags, CooperativeVectorMatrixLayout, Op};

/// A vector in registers, and the number that its lanes are taken as.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    slot: Slot,
    held: Scalar,
    signed: bool,
    taken: Number,
    /// Whether each lane holds four bytes.
    packed: bool,
}

/// A matrix in memory. A vector is one with a single row.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pointer: u32,
    number: Number,
    /// The register of the bytes from row to row, or from column to column, unless they follow tightly.
    stride: Option<u32>,
    column_major: bool,
    columns: u32,
}

pub(super) enum Product {
    Transform {
        to: Slot,
        ty: Scalar,
        input: Factor,
        matrix: Stored,
        bias: Option<Stored>,
    },
    /// Adds each product of a lane of `rows`, or else 1, and a lane of `columns`.
    Accumulate {
        into: Stored,
        rows: Option<Factor>,
        columns: Factor,
    },
}

/// The number that a component type names, and whether it is packed.
fn component(ty: ComponentType) -> Result<(Number, bool)> {
    use ComponentType as C;
    Ok(match ty {
        C::Float16NV => (Number::Float(16), false),
        C::Float32NV => (Number::Float(32), false),
        C::Float64NV => (Number::Float(64), false),
        C::SignedInt8NV | C::SignedInt8PackedNV => (Number::Signed(8), ty == C::SignedInt8PackedNV),
        C::SignedInt16NV => (Number::Signed(16), false),
        C::SignedInt32NV => (Number::Signed(32), false),
        C::SignedInt64NV => (Number::Signed(64), false),
        C::UnsignedInt8NV | C::UnsignedInt8PackedNV => (Number::Unsigned(8), ty == C::UnsignedInt8PackedNV),
        C::UnsignedInt16NV => (Number::Unsigned(16), false),
        C::UnsignedInt32NV => (Number::Unsigned(32), false),
        C::UnsignedInt64NV => (Number::Unsigned(64), false),
        C::FloatE4M3NV => (Number::Encoded(Encoding::E4M3), false),
        C::FloatE5M2NV => (Number::Encoded(Encoding::E5M2), false),
        _ => return Err(unsupported(format!("the component type {ty}"))),
    })
}

impl Decoder<'_, '_> {
    /// The register of the pointer `args[0]`, moved on by `args[1]` bytes.
    fn displaced(&mut self, args: &[u32]) -> Result<u32> {
        let (base, offset) = (self.accessed(word(args, 0)?, self.memory_operands(0))?, self.d.operand(args, 1)?);
        let ty = self.d.types.shape(offset.ty)?.scalar;
        let (index, to) =
            (Index { at: offset.at, ty, stride: 1, bound: Bound::Buffer, picks: Picks::Data }, self.temporary(1)?.at);
        self.emit_pure(Pure::Chain { to, base, offset: 0, marks: State::default(), indices: [index].into() });
        Ok(to)
    }

    fn interpretation(&self, id: u32) -> Result<(Number, bool)> {
        component(ComponentType(self.d.constant(id)? as u32))
    }

    /// A vector that is taken as it is.
    fn factor(&self, id: u32) -> Result<Factor> {
        let slot = self.d.registers.slot(id)?;
        let taken = self.d.types.number(self.d.types.innermost(slot.ty)).ok_or_else(misfit)?;
        Ok(Factor { slot, held: taken.scalar(), signed: matches!(taken, Number::Signed(_)), taken, packed: false })
    }

    /// `place` is a pointer and an offset.
    fn stored(&mut self, place: &[u32], number: Number, columns: u32) -> Result<Stored> {
        Ok(Stored { pointer: self.displaced(place)?, number, stride: None, column_major: false, columns })
    }

    fn laid_out(&self, matrix: Stored, layout: u32, stride: Option<&u32>) -> Result<Stored> {
        let layout = CooperativeVectorMatrixLayout(self.d.constant(layout)? as u32);
        let stride = stride.filter(|_| layout <= CooperativeVectorMatrixLayout::ColumnMajorNV);
        let stride = stride.map(|&id| self.d.sized(&[id], 0, 1)).transpose()?;
        Ok(Stored { stride, column_major: layout == CooperativeVectorMatrixLayout::ColumnMajorNV, ..matrix })
    }

    /// Decodes the current instruction if it is one that only cooperative vectors have.
    pub fn cooperative_vector(&mut self) -> Result<bool> {
        let (op, args) = (self.current.op(), self.current.args());
        let product = match op {
            Op::CooperativeVectorLoadNV | Op::CooperativeVectorStoreNV => {
                let loads = op == Op::CooperativeVectorLoadNV;
                let value = if loads { self.result_slot()? } else { self.d.operand(args, 2)? };
                let transfer = Transfer::new(value.at, self.displaced(args)?, self.pieces(value.ty, value.count)?);
                self.emit(if loads { Step::Load(transfer) } else { Step::Store(transfer) });
                return Ok(true);
            }
            Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => {
                let to = self.result_slot()?;
                let (bias, rest) = args[5..].split_at(if op == Op::CooperativeVectorMatrixMulAddNV { 3 } else { 0 });
                let &[_, columns, layout, transposed, ref optional @ ..] = rest else { return Err(misfit()) };
                let (taken, packed) = self.interpretation(args[1])?;
                let signed = Flags(optional.get(1).copied().unwrap_or(0)).contains(Flags::MatrixBSignedComponentsKHR);
                let input = Factor { taken, packed, signed, ..self.factor(args[0])? };
                let columns = self.d.constant(columns)? as u32;
                require(columns <= input.slot.count * if packed { 4 } else { 1 })?;
                let matrix = self.stored(&args[2..], self.interpretation(args[4])?.0, columns)?;
                let mut matrix = self.laid_out(matrix, layout, optional.first())?;
                if self.d.constant(transposed)? != 0 {
                    matrix.column_major = !matrix.column_major;
                }
                let bias = match *bias {
                    [_, _, interpretation] => {
                        Some(self.stored(bias, self.interpretation(interpretation)?.0, to.count)?)
                    }
                    _ => None,
                };
                Product::Transform { to, ty: self.d.types.shape(to.ty)?.scalar, input, matrix, bias }
            }
            Op::CooperativeVectorOuterProductAccumulateNV => {
                let (rows, columns) = (self.factor(args[2])?, self.factor(args[3])?);
                let into = self.stored(args, self.interpretation(args[5])?.0, columns.slot.count)?;
                Product::Accumulate { into: self.laid_out(into, args[4], args.get(6))?, rows: Some(rows), columns }
            }
            Op::CooperativeVectorReduceSumAccumulateNV => {
                let columns = self.factor(args[2])?;
                Product::Accumulate { into: self.stored(args, columns.taken, columns.slot.count)?, rows: None, columns }
            }
            _ => return Ok(false),
        };
        self.emit(Step::Product(Box::new(product)));
        Ok(true)
    }
}

impl Factor {
    fn lane(self, by: &Invocation, index: u32) -> (f64, State) {
        let cell = by.registers[(self.slot.at + if self.packed { index / 4 } else { index }) as usize];
        let (taken, signed) = (self.taken.scalar(), matches!(self.taken, Number::Signed(_)));
        let (value, least) =
            (term(self.held, cell.bits, self.signed), if signed { -(taken.sign_bit() as f64) } else { 0.0 });
        let value = match taken {
            _ if self.packed => term(taken, cell.bits >> (index % 4 * 8) & 0xff, signed),
            Scalar::Int(_) => libm::rint(value).clamp(least, least + taken.mask() as f64),
            _ => taken.round(value),
        };
        (value, cell.state)
    }
}

impl Stored {
    /// Without a stride, a matrix that lies column after column has `rows` elements in each.
    fn address(self, by: &Invocation, [row, column, rows]: [u32; 3]) -> Cell {
        let (major, minor, length) = if self.column_major { (column, row, rows) } else { (row, column, self.columns) };
        let size = self.number.size() as u64;
        let stride = self.stride.map_or(Cell::new(size * u64::from(length)), |at| by.registers[at as usize]);
        let offset = stride.bits.saturating_mul(major.into()).saturating_add(size * u64::from(minor));
        by.registers[self.pointer as usize].beyond(offset).with(stride.state.only(State::UNKNOWN))
    }
}

impl Machine<'_> {
    fn element(&mut self, of: Stored, place: [u32; 3], by: &mut Invocation, step: usize) -> Result<(f64, State)> {
        self.spend(1)?;
        let cell = self.load_scalar(by, of.address(by, place), Piece::new(0, of.number), step)?;
        Ok((term(of.number.scalar(), cell.bits, matches!(of.number, Number::Signed(_))), cell.state))
    }

    pub(super) fn multiply(&mut self, product: &Product, by: &mut Invocation, step: usize) -> Result<()> {
        match *product {
            Product::Transform { to, ty, input, matrix, bias } => {
                for row in 0..to.count {
                    let start = bias.map(|bias| self.element(bias, [0, row, 1], by, step));
                    let (mut sum, mut state) = start.transpose()?.unwrap_or_default();
                    for column in 0..matrix.columns {
                        let (weight, lane) =
                            (self.element(matrix, [row, column, to.count], by, step)?, input.lane(by, column));
                        (sum, state) = (sum + weight.0 * lane.0, state | weight.1 | lane.1);
                    }
                    by.registers[(to.at + row) as usize] = total(ty, sum, state);
                }
            }
            Product::Accumulate { into, rows, columns } => {
                let count = rows.map_or(1, |rows| rows.slot.count);
                for (row, column) in (0..count).flat_map(|row| (0..into.columns).map(move |column| (row, column))) {
                    let (a, b) =
                        (rows.map_or((1.0, State::default()), |it| it.lane(by, row)), columns.lane(by, column));
                    let old = self.element(into, [row, column, count], by, step)?;
                    let sum = total(into.number.scalar(), old.0 + a.0 * b.0, old.1 | a.1 | b.1);
                    self.store_scalar(
                        by,
                        into.address(by, [row, column, count]),
                        Piece::new(0, into.number),
                        sum,
                        step,
                    )?;
                }
            }
        }
        Ok(())
    }
}
