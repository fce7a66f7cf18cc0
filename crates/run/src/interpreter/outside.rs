//! Instructions that reach outside the invocation: emitting, tracing, calling and reporting. Each is an
//! event, and what comes back is made up from its arguments.

use super::access::Transfer;
use super::decode::Decoder;
use super::decode_pure::require;
use super::machine::{Invocation, Machine, Step};
use super::memory::Piece;
use super::registers::{Cell, Slot};
use crate::error::{Result, unsupported, word};
use crate::event::{Argument, Event};
use crate::hazard::Hazard;
use crate::random::mix;
use crate::{Number, State};
use spirel_grammar::{Decoration, Op, StorageClass};
use std::rc::Rc;
use std::sync::Arc;

/// What an event costs besides its values, in steps.
const EVENT_STEPS: u64 = 32;
/// Once the events of a run have cost this much, only their names are compared.
const MAX_KEPT: u64 = 1 << 22;
/// The lanes of a digest: a hash, and a float that follows the floats that went into it.
pub(super) const DIGEST: u32 = 2;

/// Registers, and the number that each holds.
#[derive(Clone)]
pub(super) struct Typed {
    pub at: u32,
    pub pieces: Rc<[Piece]>,
}

impl Typed {
    pub fn digest(at: u32) -> Typed {
        Typed { at, pieces: [Number::Unsigned(64), Number::Float(64)].map(|number| Piece::new(0, number)).into() }
    }
}

pub(super) enum Outside {
    Record {
        name: Arc<str>,
        arguments: Arc<[Argument]>,
        values: Vec<Typed>,
    },
    /// Records the outputs of a stream, and makes all outputs undefined.
    Emit {
        name: Arc<str>,
        vertex: Rc<Vertex>,
    },
    /// Sums up values. `counts_events` makes the digest of each exchange another.
    Digest {
        to: u32,
        salt: u64,
        inputs: Vec<Typed>,
        counts_events: bool,
    },
    /// Makes up a value from a digest.
    Invent {
        to: Typed,
        digest: u32,
        salt: u64,
    },
}

pub(super) struct Vertex {
    arguments: Arc<[Argument]>,
    /// The address of each argument, and its pieces.
    sources: Vec<(u64, Arc<[Piece]>)>,
    outputs: Vec<u64>,
}

/// An event's arguments, each with its name.
pub(super) type Named = Vec<(String, Typed)>;

impl Decoder<'_, '_> {
    fn outside(&mut self, step: Outside) {
        self.emit(Step::Outside(Box::new(step)));
    }

    pub fn typed(&mut self, slot: Slot) -> Result<Typed> {
        Ok(Typed { at: slot.at, pieces: self.pieces(slot.ty, slot.count)? })
    }

    /// The current instruction's operands that are not pointers, under the grammar's names for them.
    pub fn named_values(&mut self) -> Result<Named> {
        let inst = self.current;
        let operands = inst.op().entry().map_or(&[][..], |entry| entry.operands());
        let names = operands.iter().skip(if inst.id() == 0 { 0 } else { 2 }).map(|operand| operand.name());
        let mut named = Vec::new();
        for (name, id) in names.zip(inst.id_args()) {
            let slot = self.d.registers.slot(id)?;
            if self.d.pointee(slot.ty).is_err() {
                named.push((name.into(), self.typed(slot)?));
            }
        }
        Ok(named)
    }

    /// Loads what a pointer points to.
    pub fn contents(&mut self, pointer: Slot) -> Result<Typed> {
        let value = self.temporary_of(self.d.target(pointer)?)?;
        let value = self.typed(value)?;
        self.emit(Step::Load(Transfer::new(value.at, pointer.at, value.pieces.clone())));
        Ok(value)
    }

    pub fn record(&mut self, name: impl ToString, named: Named) {
        let mut arguments = Vec::new();
        for (name, value) in &named {
            let mut first = 0;
            for run in value.pieces.chunk_by(|a, b| a.number == b.number) {
                arguments.push(Argument { name: name.clone(), number: run[0].number, lanes: first..first + run.len() });
                first += run.len();
            }
        }
        let values = named.into_iter().map(|(_, value)| value).collect();
        self.outside(Outside::Record { name: name.to_string().into(), arguments: arguments.into(), values });
    }

    pub fn digest_into(&mut self, to: u32, inputs: Vec<Typed>, counts_events: bool) {
        self.outside(Outside::Digest { to, salt: self.current.op().0.into(), inputs, counts_events });
    }

    /// The digest of an event's arguments.
    pub fn digest(&mut self, named: &Named) -> Result<u32> {
        let to = self.temporary(DIGEST)?.at;
        self.digest_into(to, named.iter().map(|(_, value)| value.clone()).collect(), true);
        Ok(to)
    }

    pub fn invent(&mut self, to: Typed, digest: u32) {
        self.outside(Outside::Invent { to, digest, salt: self.current.op().0.into() });
    }

    pub fn invent_result(&mut self, digest: u32) -> Result<()> {
        let to = self.result_slot()?;
        self.typed(to).map(|to| self.invent(to, digest))
    }

    /// Records a call of other shaders, and overwrites the payload as they might.
    pub fn call_shaders(&mut self, mut named: Named, digest: u32, payload: Slot) -> Result<()> {
        let contents = self.contents(payload)?;
        named.push(("Payload".into(), contents.clone()));
        self.record(self.current.op(), named);
        self.invent(contents.clone(), digest);
        self.emit(Step::Store(Transfer::new(contents.at, payload.at, contents.pieces)));
        Ok(())
    }

    /// A call of a function that another module defines. What it returns follows from its arguments.
    pub fn call_import(&mut self, name: &str, has_effects: bool) -> Result<()> {
        let mut named = Named::new();
        for (index, &id) in self.current.args()[1..].iter().enumerate() {
            let slot = self.d.registers.slot(id)?;
            let value = self.typed(slot)?;
            if value.pieces.iter().any(|piece| piece.number == Number::Address) {
                return Err(unsupported(format!("passing a pointer to the import `{name}`")));
            }
            named.push((format!("argument {index}"), value));
        }
        let (to, salt) = (self.temporary(DIGEST)?.at, name.bytes().fold(0, |hash, byte| mix(hash, byte.into())));
        let inputs = named.iter().map(|(_, value)| value.clone()).collect();
        self.outside(Outside::Digest { to, salt, inputs, counts_events: has_effects });
        if has_effects {
            self.record(format!("a call of `{name}`"), named);
        }
        self.invent_result(to)
    }

    /// OpenCL's `printf`. Its format and strings are left out.
    pub fn print(&mut self, args: &[u32]) -> Result<()> {
        let mut named = Named::new();
        for (index, &id) in args.iter().enumerate() {
            let slot = self.d.registers.slot(id)?;
            if self.d.pointee(slot.ty).is_err() {
                named.push((format!("argument {index}"), self.typed(slot)?));
            }
        }
        self.record("printf", named);
        let to = self.result_slot()?;
        self.clear(to);
        Ok(())
    }

    fn vertex(&mut self, stream: u32) -> Result<Rc<Vertex>> {
        if let Some(known) = self.vertices.get(&stream) {
            return Ok(known.clone());
        }
        self.layouts.spend(self.entry.outputs.len())?;
        let emitted = || self.entry.outputs.iter().filter(|it| it.qualifier(Decoration::Stream).unwrap_or(0) == stream);
        let arguments = emitted().map(|output| Argument {
            name: output.place.to_string(),
            number: output.number,
            lanes: output.component..output.component + output.count,
        });
        let outputs = self.d.variables.iter().filter(|variable| variable.storage == StorageClass::Output);
        let vertex = Rc::new(Vertex {
            arguments: arguments.collect(),
            sources: emitted().map(|output| (output.address(0), output.pieces.clone())).collect(),
            outputs: outputs.map(|variable| variable.region).collect(),
        });
        Ok(self.vertices.entry(stream).or_insert(vertex).clone())
    }

    /// Decodes the current instruction if it is an event.
    pub fn event(&mut self) -> Result<bool> {
        let (inst, op, args) = (self.current, self.current.op(), self.current.args());
        match op {
            Op::EmitVertex | Op::EmitStreamVertex | Op::EndPrimitive | Op::EndStreamPrimitive => {
                let stream = args.first().map_or(Ok(0), |&id| self.d.constant(id))? as u32;
                let suffix = if stream == 0 { String::new() } else { format!(" to stream {stream}") };
                if matches!(op, Op::EndPrimitive | Op::EndStreamPrimitive) {
                    self.record(format!("{}{suffix}", Op::EndPrimitive), Vec::new());
                } else {
                    let vertex = self.vertex(stream)?;
                    self.outside(Outside::Emit { name: format!("{}{suffix}", Op::EmitVertex).into(), vertex });
                }
            }
            Op::SetMeshOutputsEXT | Op::WritePackedPrimitiveIndices4x8NV => {
                let named = self.named_values()?;
                self.record(op, named);
            }
            Op::EmitMeshTasksEXT
            | Op::IgnoreIntersectionKHR
            | Op::IgnoreIntersectionNV
            | Op::TerminateRayKHR
            | Op::TerminateRayNV => {
                let named = self.named_values()?;
                self.record(op, named);
                self.emit(Step::End);
            }
            Op::TraceRayKHR
            | Op::TraceRayMotionNV
            | Op::ExecuteCallableKHR
            | Op::TraceNV
            | Op::TraceMotionNV
            | Op::ExecuteCallableNV => {
                let by_location = matches!(op, Op::TraceNV | Op::TraceMotionNV | Op::ExecuteCallableNV);
                let payload = if by_location { self.d.payload_at_location(inst) } else { args.last().copied() };
                let Some(payload) = payload else {
                    self.misbehave(Hazard::MissingPayload);
                    return Ok(true);
                };
                let named = self.named_values()?;
                let digest = self.digest(&named)?;
                self.call_shaders(named, digest, self.d.registers.slot(payload)?)?;
            }
            Op::ReportIntersectionKHR | Op::ReadClockKHR => {
                let mut named = self.named_values()?;
                let digest = self.digest(&named)?;
                if let Some(attributes) = self.hit_attributes.filter(|_| op == Op::ReportIntersectionKHR) {
                    named.push(("Attributes".into(), self.contents(self.d.registers.slot(attributes)?)?));
                }
                if op == Op::ReportIntersectionKHR {
                    self.record(op, named);
                }
                self.invent_result(digest)?;
            }
            Op::FetchMicroTriangleVertexPositionNV | Op::FetchMicroTriangleVertexBarycentricNV => {
                let (inputs, digest) = (self.named_values()?.into_iter().map(|it| it.1), self.temporary(DIGEST)?.at);
                self.digest_into(digest, inputs.collect(), false);
                self.invent_result(digest)?;
            }
            Op::AbortKHR => {
                let message = self.d.registers.slot(word(args, 1)?)?;
                require(message.count > 0)?;
                let named = vec![("Message".into(), self.typed(message)?)];
                self.record(op, named);
                self.emit(Step::End);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Machine<'_> {
    pub(super) fn log(
        &mut self,
        by: &mut Invocation,
        name: Arc<str>,
        arguments: Arc<[Argument]>,
        values: Vec<Cell>,
    ) -> Result<()> {
        let cost = EVENT_STEPS + values.len() as u64;
        if !by.helper {
            by.log.count_event(&name);
            self.logged += cost;
            if self.logged <= MAX_KEPT {
                let values = values.into_iter().map(|cell| cell.with(State::WRITTEN | by.doubt)).collect();
                by.log.events.push(Event { name, arguments, values });
            }
        }
        self.spend(cost)
    }

    pub(super) fn reach_outside(&mut self, step: &Outside, by: &mut Invocation) -> Result<()> {
        match *step {
            Outside::Record { ref name, ref arguments, ref values } => {
                let cells = values.iter().flat_map(|it| &by.registers[it.at as usize..][..it.pieces.len()]);
                self.log(by, name.clone(), arguments.clone(), cells.copied().collect())
            }
            Outside::Emit { ref name, ref vertex } => {
                let pieces =
                    vertex.sources.iter().flat_map(|(at, pieces)| pieces.iter().map(move |&piece| (*at, piece)));
                let values = pieces.map(|(address, piece)| self.memory.peek(address, by.private, piece)).collect();
                vertex.outputs.iter().try_for_each(|&region| self.forget(by, region))?;
                self.log(by, name.clone(), vertex.arguments.clone(), values)
            }
            Outside::Digest { to, salt, ref inputs, counts_events } => {
                let lanes = inputs.iter().flat_map(|it| it.pieces.iter().zip(&by.registers[it.at as usize..]));
                let key = mix(self.scene.salt, if counts_events { mix(salt, by.log.exchanges) } else { salt });
                by.log.exchanges += u64::from(counts_events);
                let digest = digest(key, lanes.map(|(piece, &cell)| (piece.number, cell)));
                by.registers[to as usize..][..DIGEST as usize].copy_from_slice(&digest);
                self.spend(inputs.iter().map(|it| it.pieces.len() as u64).sum())
            }
            Outside::Invent { ref to, digest, salt } => {
                let [key, drift] = [0, 1].map(|lane| by.registers[digest as usize + lane]);
                for (lane, (piece, cell)) in (0..).zip(to.pieces.iter().zip(&mut by.registers[to.at as usize..])) {
                    let made_up =
                        self.scene.value(mix(mix(key.bits, salt), lane), piece.number, f64::from_bits(drift.bits));
                    *cell = made_up.with(key.state);
                }
                self.spend(to.pieces.len() as u64)
            }
        }
    }
}

/// Floats may be rounded differently, so they enter the hash only coarsely, and otherwise move the second lane.
fn digest(mut key: u64, lanes: impl Iterator<Item = (Number, Cell)>) -> [Cell; DIGEST as usize] {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let (mut sum, mut weight, mut state) = (0.0, 0.0, State::default());
    for (number, cell) in lanes {
        state |= cell.state.only(State::UNKNOWN | State::LOOSE);
        if number.scalar().is_float() {
            weight = (weight + GOLDEN) % 1.0;
            let value = number.scalar().to_f64(cell.bits);
            sum += (0.25 + weight) * if value.is_nan() { 2.0 } else { libm::atan(value) };
        } else {
            key = mix(key, cell.bits);
        }
    }
    let key = mix(key, libm::floor(2.0 * sum + GOLDEN).to_bits());
    [Cell { bits: key, state }, Cell { bits: (sum / 16.0).to_bits(), state }]
}
