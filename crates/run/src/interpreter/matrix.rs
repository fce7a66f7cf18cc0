//! Cooperative matrices. Their elements, row after row, are dealt out to the invocations in turn, so
//! operations that work element by element need nothing from here.

use super::decode::{Decoder, Function};
use super::decode_pure::{misfit, require};
use super::group::Collective;
use super::machine::{Invocation, Machine, Step};
use super::memory::Piece;
use super::registers::{Cell, Slot};
use super::tensor::{Located, Tensor};
use crate::declarations::MatrixType;
use crate::error::{Result, unsupported, word};
use crate::hazard::Hazard;
use crate::{Number, State};
use spirel_eval::Scalar;
use spirel_grammar::{
    CooperativeMatrixOperands as Flags, CooperativeMatrixReduce, Op, OperandKind, TensorAddressingOperands,
};

/// How many products make a step.
const PRODUCTS_PER_STEP: u64 = 8;

/// A matrix in registers.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    at: u32,
    ty: MatrixType,
    number: Number,
}

/// What the invocations that hold a matrix do together.
pub(super) enum Joint {
    /// `kept` has the elements that a view leaves out.
    Load {
        to: Matrix,
        memory: Addressing,
        kept: u32,
        decode: Option<(Function, u64)>,
    },
    Store {
        from: Matrix,
        memory: Addressing,
    },
    MultiplyAdd {
        to: Matrix,
        operands: [Matrix; 3],
        flags: Flags,
    },
    Transpose {
        to: Matrix,
        from: Matrix,
    },
    Reduce {
        to: Matrix,
        from: Matrix,
        over: CooperativeMatrixReduce,
        combine: Function,
    },
    /// Each operand is a matrix or a plain value.
    Map {
        to: Matrix,
        function: Function,
        operands: Vec<(Slot, bool)>,
    },
    Coordinates {
        to: u32,
        of: MatrixType,
        index: u32,
    },
}

pub(super) struct Addressing {
    pointer: u32,
    layout: Layout,
}

enum Layout {
    /// The stride counts in units of the pointer's target.
    Strided {
        stride: u32,
        unit: u64,
        column_major: bool,
    },
    Tensor(Tensor),
}

impl Decoder<'_, '_> {
    fn matrix(&self, slot: Slot) -> Result<Matrix> {
        let ty = *self.d.matrices.get(&slot.ty).ok_or_else(misfit)?;
        Ok(Matrix { at: slot.at, ty, number: self.d.types.number(self.d.types.innermost(slot.ty)).ok_or_else(misfit)? })
    }

    fn matrix_operand(&self, index: usize) -> Result<Matrix> {
        self.matrix(self.d.operand(self.current.args(), index)?)
    }

    fn matrix_result(&mut self) -> Result<Matrix> {
        let to = self.result_slot()?;
        self.matrix(to)
    }

    /// A function that is called for each element, with parameters of these sizes.
    fn element_function(&self, id: u32, lanes: impl IntoIterator<Item = u32>) -> Result<Function> {
        let function = self.callee(id)?;
        let fits = function.parameters.iter().map(|slot| slot.count).eq(lanes) && function.result.count == 1;
        require(fits && !function.waits).map(|()| function)
    }

    /// `rest` is what follows the pointer and any object.
    fn strided(&mut self, rest: &[u32], matrix: Matrix) -> Result<Addressing> {
        let is_khr = matches!(self.current.op(), Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR);
        let (order, stride) = if is_khr { (0, 1) } else { (1, 0) };
        let order = self.d.constant(word(rest, order)?)?;
        if order > 1 {
            return Err(unsupported("a cooperative matrix in a blocked layout"));
        }
        let pointer = self.d.operand(self.current.args(), 0)?;
        let target = self.d.types.shape(self.d.target(pointer)?);
        let unit = target.map_or(matrix.number.size(), |it| it.lanes() * usize::from(it.scalar.width()).div_ceil(8));
        let layout =
            Layout::Strided { stride: self.d.sized(rest, stride, 1)?, unit: unit as u64, column_major: order == 1 };
        Ok(Addressing { pointer: self.accessed(self.current.args()[0], self.memory_operands(0))?, layout })
    }

    /// Also returns the function that decodes elements.
    fn by_tensor(&mut self) -> Result<(Addressing, Option<u32>)> {
        let (args, kinds) = (self.current.args(), self.current.arg_kinds());
        let at = kinds.iter().position(|&kind| kind == OperandKind::TensorAddressingOperands).ok_or_else(misfit)?;
        let (mask, mut ids) = (TensorAddressingOperands(args[at]), args[at + 1..].iter().copied());
        let [view, decode] = [TensorAddressingOperands::TensorView, TensorAddressingOperands::DecodeFunc]
            .map(|bit| if mask.contains(bit) { ids.next() } else { None });
        let layout = Layout::Tensor(self.tensor(args[2], view)?);
        Ok((Addressing { pointer: self.accessed(args[0], self.memory_operands(0))?, layout }, decode))
    }

    /// Decodes the current instruction if it is one that only cooperative matrices have.
    pub fn cooperative_matrix(&mut self) -> Result<bool> {
        let args = self.current.args();
        let (scope, joint) = match self.current.op() {
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixLoadNV => {
                let to = self.matrix_result()?;
                (to, Joint::Load { to, memory: self.strided(&args[1..], to)?, kept: to.at, decode: None })
            }
            Op::CooperativeMatrixStoreKHR | Op::CooperativeMatrixStoreNV => {
                let from = self.matrix_operand(1)?;
                (from, Joint::Store { from, memory: self.strided(&args[2..], from)? })
            }
            Op::CooperativeMatrixLoadTensorNV => {
                let (to, kept, (memory, decode)) = (self.matrix_result()?, self.matrix_operand(1)?, self.by_tensor()?);
                require(kept.ty == to.ty)?;
                let Layout::Tensor(Tensor { rank, .. }) = memory.layout else { return Err(misfit()) };
                let decode = decode.map(|id| {
                    let function = self.element_function(id, [1, rank as u32, rank as u32])?;
                    let size = self.d.types.extent(self.d.target(function.parameters[0])?);
                    Ok((function, size))
                });
                (to, Joint::Load { to, memory, kept: kept.at, decode: decode.transpose()? })
            }
            Op::CooperativeMatrixStoreTensorNV => {
                let from = self.matrix_operand(1)?;
                (from, Joint::Store { from, memory: self.by_tensor()?.0 })
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => {
                let (to, [a, b, c]) = (self.matrix_result()?, [0, 1, 2].map(|index| self.matrix_operand(index)));
                let operands @ [a, b, c] = [a?, b?, c?];
                let sizes = [a.ty.rows, a.ty.columns, b.ty.columns, c.ty.rows, c.ty.columns];
                require(sizes == [to.ty.rows, b.ty.rows, to.ty.columns, to.ty.rows, to.ty.columns])?;
                // The older form takes signs from the types.
                let signs =
                    (0..).zip([a, b, c, to]).map(|(bit, it)| u32::from(matches!(it.number, Number::Signed(_))) << bit);
                let is_older = self.current.op() == Op::CooperativeMatrixMulAddNV;
                let flags = Flags(if is_older { signs.sum() } else { args.get(3).copied().unwrap_or(0) });
                (to, Joint::MultiplyAdd { to, operands, flags })
            }
            Op::CooperativeMatrixTransposeNV => {
                let (to, from) = (self.matrix_result()?, self.matrix_operand(0)?);
                require((to.ty.rows, to.ty.columns) == (from.ty.columns, from.ty.rows))?;
                (to, Joint::Transpose { to, from })
            }
            Op::CooperativeMatrixReduceEXT => {
                let (to, from, over) =
                    (self.matrix_result()?, self.matrix_operand(0)?, CooperativeMatrixReduce(args[1]));
                (to, Joint::Reduce { to, from, over, combine: self.element_function(args[2], [1, 1])? })
            }
            Op::CooperativeMatrixPerElementOpEXT => {
                let (to, mut operands) = (self.matrix_result()?, Vec::new());
                for &id in [&args[..1], &args[2..]].concat().iter() {
                    let slot = self.d.registers.slot(id)?;
                    let matrix = self.d.matrices.get(&slot.ty);
                    require(matrix.is_none_or(|&ty| ty == to.ty))?;
                    operands.push((slot, matrix.is_some()));
                }
                let lanes = operands.iter().map(|&(slot, is_matrix)| if is_matrix { 1 } else { slot.count });
                let function = self.element_function(args[1], [1, 1].into_iter().chain(lanes))?;
                (to, Joint::Map { to, function, operands })
            }
            Op::CooperativeMatrixGetCoordinateEXT => {
                let (to, of) = (self.result_slot()?, self.matrix_operand(0)?);
                require(to.count == 2)?;
                (of, Joint::Coordinates { to: to.at, of: of.ty, index: self.d.sized(args, 1, 1)? })
            }
            _ => return Ok(false),
        };
        self.emit(Step::Wait(Box::new(Collective::joint(joint, scope.ty.spans_workgroup))));
        Ok(true)
    }
}

impl Matrix {
    /// The register, row and column of each element that a lane holds.
    fn share(self, lane: usize) -> impl Iterator<Item = (usize, u32, u32)> {
        let MatrixType { rows, columns, holders, .. } = self.ty;
        let elements = (lane as u32..rows * columns).step_by(holders as usize).take(if lane < holders as usize {
            usize::MAX
        } else {
            0
        });
        (self.at as usize..)
            .zip(elements)
            .map(move |(register, element)| (register, element / columns, element % columns))
    }

    /// All elements, row after row. Those of a lane that is not there are undefined.
    fn gather(self, group: &[Invocation], active: &[usize]) -> Vec<Cell> {
        let mut all = vec![Cell::UNDEFINED; (self.ty.rows * self.ty.columns) as usize];
        for &lane in active {
            for (register, row, column) in self.share(lane) {
                all[(row * self.ty.columns + column) as usize] =
                    group[lane].registers[register].with(group[lane].doubt);
            }
        }
        all
    }

    /// Clears the lanes that are left over where the elements do not go round evenly.
    fn clear(self, invocation: &mut Invocation) {
        invocation.registers[self.at as usize..][..self.ty.share() as usize].fill(Cell::new(0));
    }

    fn scatter(self, group: &mut [Invocation], active: &[usize], mut element: impl FnMut(usize, usize) -> Cell) {
        for &lane in active {
            self.clear(&mut group[lane]);
            for (register, row, column) in self.share(lane) {
                group[lane].registers[register] = element(row as usize, column as usize);
            }
        }
    }
}

impl Addressing {
    /// Where an element of `size` bytes lies, and what is known of that.
    fn locate(
        &self,
        by: &Invocation,
        matrix: Matrix,
        (row, column): (u32, u32),
        size: u64,
        stores: bool,
    ) -> (Located, Cell) {
        let pointer = by.registers[self.pointer as usize];
        match &self.layout {
            &Layout::Strided { stride, unit, column_major } => {
                let (stride, (major, minor)) =
                    (by.registers[stride as usize], if column_major { (column, row) } else { (row, column) });
                let offset = (stride.bits as u32 as u64)
                    .wrapping_mul(unit * u64::from(major))
                    .wrapping_add(size * u64::from(minor));
                let located = Located::At { index: 0, block: Default::default(), within: Default::default() };
                (located, pointer.beyond(offset).with(stride.state.only(State::UNKNOWN)))
            }
            Layout::Tensor(tensor) => {
                let located = tensor.locate(&by.registers, [row, column, matrix.ty.columns], stores);
                let offset =
                    if let Located::At { index, .. } = located { size.saturating_mul(index.into()) } else { 0 };
                (located, pointer.beyond(offset))
            }
        }
    }

    fn doubt(&self, by: &Invocation) -> State {
        let Layout::Tensor(tensor) = &self.layout else { return State::default() };
        let cells = tensor.slots().flat_map(|slot| &by.registers[slot.range()]);
        cells.fold(State::default(), |all, cell| all | cell.state).only(State::UNKNOWN)
    }
}

impl Machine<'_> {
    pub(super) fn run_joint(
        &mut self,
        joint: &Joint,
        group: &mut [Invocation],
        active: &[usize],
        step: usize,
    ) -> Result<()> {
        match *joint {
            Joint::Load { to, ref memory, kept, ref decode } => active
                .iter()
                .try_for_each(|&lane| self.load_share(&mut group[lane], lane, (to, kept), memory, decode, step))?,
            Joint::Store { from, ref memory } => {
                for &lane in active {
                    let (by, piece) = (&mut group[lane], Piece::new(0, from.number));
                    let doubt = memory.doubt(by);
                    self.spend(from.ty.share().into())?;
                    for (register, row, column) in from.share(lane) {
                        match memory.locate(by, from, (row, column), piece.size.into(), true) {
                            (Located::At { .. }, at) => {
                                self.store_scalar(by, at.with(doubt), piece, by.registers[register], step)?
                            }
                            (Located::OutOfBounds, _) => self.misbehave(by, Hazard::StoreOutOfBounds, step),
                            _ => {}
                        }
                    }
                }
            }
            Joint::MultiplyAdd { to, operands, flags } => {
                let products = u64::from(to.ty.rows * to.ty.columns) * u64::from(operands[0].ty.columns);
                self.spend(products / PRODUCTS_PER_STEP)?;
                let sums = multiply_add(operands.map(|it| (it.gather(group, active), it)), to, flags);
                let ty = to.number.scalar();
                to.scatter(group, active, |row, column| {
                    let sum = sums[row * to.ty.columns as usize + column];
                    if self.noise.variant != 0 && ty.is_float() {
                        self.noise.shake(ty, sum, &mut std::iter::empty())
                    } else {
                        sum
                    }
                });
            }
            Joint::Transpose { to, from } => {
                let all = from.gather(group, active);
                to.scatter(group, active, |row, column| all[column * to.ty.rows as usize + row]);
            }
            Joint::Reduce { to, from, over, ref combine } => {
                // Elements with the same place here are combined.
                let place = |row: usize, column: usize, halved: usize| {
                    let [along_row, along_column] =
                        [CooperativeMatrixReduce::Row, CooperativeMatrixReduce::Column].map(|it| over.contains(it));
                    match along_row || along_column {
                        true => (if along_column { 0 } else { row }, if along_row { 0 } else { column }),
                        false => (row >> halved, column >> halved),
                    }
                };
                let (columns, mut totals) = (from.ty.columns as usize, rustc_hash::FxHashMap::<_, Cell>::default());
                let looseness = if from.number.scalar().is_float() { State::LOOSE } else { State::default() };
                for (index, cell) in from.gather(group, active).into_iter().enumerate() {
                    let key = place(index / columns, index % columns, 1);
                    let total = match totals.get(&key) {
                        Some(&total) => self.call(combine, [total, cell], &mut group[active[0]])?.with(looseness),
                        None => cell,
                    };
                    totals.insert(key, total);
                }
                to.scatter(group, active, |row, column| {
                    totals.get(&place(row, column, 0)).copied().unwrap_or(Cell::UNDEFINED)
                });
            }
            Joint::Map { to, ref function, ref operands } => {
                for &lane in active {
                    let by = &mut group[lane];
                    to.clear(by);
                    for (register, row, column) in to.share(lane) {
                        let own = register - to.at as usize;
                        let values = operands.iter().flat_map(|&(slot, is_matrix)| {
                            if is_matrix { &by.registers[slot.range()][own..=own] } else { &by.registers[slot.range()] }
                        });
                        let place = [row, column].map(|it| Cell::new(it.into()));
                        let arguments: Vec<Cell> = place.into_iter().chain(values.copied()).collect();
                        by.registers[register] = self.call(function, arguments, by)?;
                    }
                }
            }
            Joint::Coordinates { to, of, index } => {
                for &lane in active {
                    let (registers, matrix) =
                        (&mut group[lane].registers, Matrix { at: 0, ty: of, number: Number::Bool });
                    let index = registers[index as usize];
                    let place = matrix.share(lane).nth(index.bits as usize).map(|(_, row, column)| [row, column]);
                    let cells =
                        place.map_or([Cell::UNDEFINED; 2], |it| it.map(|it| Cell::new(it.into()).with(index.state)));
                    registers[to as usize..][..2].copy_from_slice(&cells);
                }
            }
        }
        Ok(())
    }

    fn load_share(
        &mut self,
        by: &mut Invocation,
        lane: usize,
        (to, kept): (Matrix, u32),
        memory: &Addressing,
        decode: &Option<(Function, u64)>,
        step: usize,
    ) -> Result<()> {
        let (piece, doubt) = (Piece::new(0, to.number), memory.doubt(by));
        let size = decode.as_ref().map_or(piece.size.into(), |(_, size)| *size);
        to.clear(by);
        for (register, row, column) in to.share(lane) {
            let cell = match (memory.locate(by, to, (row, column), size, false), decode) {
                ((Located::At { block, within, .. }, pointer), Some((function, _))) => {
                    let rank = function.parameters[1].count as usize;
                    let place = block[..rank].iter().chain(&within[..rank]).map(|&it| Cell::new(it.into()));
                    self.call(function, std::iter::once(pointer).chain(place), by)?
                }
                ((Located::At { .. }, pointer), None) => self.load_scalar(by, pointer, piece, step)?,
                ((Located::Clipped, _), _) => by.registers[register - to.at as usize + kept as usize],
                ((Located::Clamped(bits), _), _) => Cell::new(bits & to.number.scalar().mask()),
                ((Located::OutOfBounds, _), _) => {
                    self.count_out_of_bounds(step);
                    self.note(Hazard::LoadOutOfBounds, step);
                    Cell::UNDEFINED
                }
            };
            by.registers[register] = cell.with(doubt);
        }
        Ok(())
    }
}

/// A number as the operand of a sum of products.
pub(super) fn term(ty: Scalar, bits: u64, signed: bool) -> f64 {
    if ty.is_float() || signed { ty.to_f64(bits) } else { bits as f64 }
}

/// A sum of products as a result. One of integers is exact up to 53 bits.
pub(super) fn total(ty: Scalar, sum: f64, state: State) -> Cell {
    let inexact = if ty.is_float() {
        State::LOOSE
    } else if sum.abs() < (1u64 << 53) as f64 {
        State::default()
    } else {
        State::GUESSED
    };
    Cell { bits: ty.from_f64(sum), state: state | inexact }
}

fn multiply_add(operands: [(Vec<Cell>, Matrix); 3], to: Matrix, flags: Flags) -> Vec<Cell> {
    let signs =
        [Flags::MatrixASignedComponentsKHR, Flags::MatrixBSignedComponentsKHR, Flags::MatrixCSignedComponentsKHR];
    let [a, b, mut sums]: [Vec<f64>; 3] = std::array::from_fn(|index| {
        let ((cells, matrix), signed) = (&operands[index], flags.contains(signs[index]));
        cells.iter().map(|cell| term(matrix.number.scalar(), cell.bits, signed)).collect()
    });
    let (inner, columns, ty) = (operands[0].1.ty.columns as usize, to.ty.columns as usize, to.number.scalar());
    for (sums, factors) in sums.chunks_mut(columns).zip(a.chunks(inner)) {
        for (factor, row) in factors.iter().zip(b.chunks(columns)) {
            sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += factor * other);
        }
    }
    let union = |cells: &mut dyn Iterator<Item = &Cell>| cells.fold(State::default(), |all, cell| all | cell.state);
    let of_rows: Vec<State> = operands[0].0.chunks(inner).map(|row| union(&mut row.iter())).collect();
    let of_columns: Vec<State> =
        (0..columns).map(|it| union(&mut operands[1].0[it..].iter().step_by(columns))).collect();
    let least = if flags.contains(Flags::MatrixResultSignedComponentsKHR) { -(ty.sign_bit() as f64) } else { 0.0 };
    let saturates = flags.contains(Flags::SaturatingAccumulationKHR) && ty.is_int();
    let element = |(index, sum): (usize, f64)| {
        let sum = if saturates { sum.clamp(least, least + ty.mask() as f64) } else { sum };
        total(ty, sum, of_rows[index / columns] | of_columns[index % columns] | operands[2].0[index].state)
    };
    sums.into_iter().enumerate().map(element).collect()
}
