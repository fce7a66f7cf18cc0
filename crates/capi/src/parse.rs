//! `spvBinaryParse`, which shows a module to callbacks.

use crate::boundary::{Out, slice};
use crate::context::{Context, within};
use crate::diagnostic::{Diagnostic, Failure, Status};
use crate::operand_types::{ext_inst_type, fp_encoding, operand_type};
use spirel::grammar::{Op, OperandKind as Kind};
use spirel_binary::{Inst, MAGIC, Module, NumberType};
use std::ffi::{c_uint, c_void};

/// `spv_parsed_operand_t`.
#[repr(C)]
struct Operand {
    offset: u16,
    word_count: u16,
    kind: c_uint,
    number_kind: c_uint,
    number_width: u32,
    fp_encoding: c_uint,
}

/// `spv_parsed_instruction_t`.
#[repr(C)]
struct Instruction {
    words: *const u32,
    word_count: u16,
    opcode: u16,
    ext_inst_type: c_uint,
    type_id: u32,
    result_id: u32,
    operands: *const Operand,
    operand_count: u16,
}

type OnHeader = unsafe extern "C" fn(*mut c_void, c_uint, u32, u32, u32, u32, u32) -> Status;
type OnInstruction = unsafe extern "C" fn(*mut c_void, *const Instruction) -> Status;

fn number_type(inst: Inst, kind: Kind) -> Option<NumberType> {
    let module = inst.module();
    match kind {
        Kind::LiteralInteger => Some(NumberType::Int { width: 32, signed: false }),
        Kind::LiteralFloat => Some(NumberType::Float { width: 32, encoding: None }),
        Kind::LiteralContextDependentNumber if inst.op() == Op::Switch => {
            module.number_type(module.def(inst.args()[0])?.ty())
        }
        Kind::LiteralContextDependentNumber => module.number_type(inst.ty()),
        _ => None,
    }
}

/// The result points into `operands`.
fn describe(inst: Inst, operands: &mut Vec<Operand>) -> Instruction {
    let mut offset = 1;
    operands.clear();
    for operand in inst.operands() {
        let (number_kind, number_width, fp_encoding) = match number_type(inst, operand.kind) {
            None => (0, 0, 0),
            Some(NumberType::Int { width, signed }) => (1 + c_uint::from(signed), width, 0),
            Some(NumberType::Float { width, encoding }) => (3, width, fp_encoding(encoding)),
        };
        let (word_count, kind) = (operand.words.len() as u16, operand_type(operand.kind));
        operands.push(Operand { offset, word_count, kind, number_kind, number_width, fp_encoding });
        offset += word_count;
    }
    Instruction {
        words: inst.words().as_ptr(),
        word_count: offset,
        opcode: inst.op().0,
        ext_inst_type: inst.ext_inst().map_or(0, |(set, _)| ext_inst_type(set)),
        type_id: inst.ty(),
        result_id: inst.id(),
        operands: operands.as_ptr(),
        operand_count: operands.len() as u16,
    }
}

fn go_on_if(status: Status) -> Result<(), Failure> {
    if status == Status::SUCCESS { Ok(()) } else { Err(Failure::silent(status)) }
}

#[apply(export)]
unsafe extern "C" fn spvBinaryParse(
    context: Option<&Context>,
    user_data: *mut c_void,
    words: *const u32,
    count: usize,
    on_header: Option<OnHeader>,
    on_instruction: Option<OnInstruction>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    within(context, diagnostic, |_| {
        let words = unsafe { slice(words, count) };
        // The callbacks see everything before a fault.
        let (module, outcome) = match Module::parse(words) {
            Ok(module) => (module, Ok(())),
            Err(error) => (Module::parse(&words[..error.at.map_or(words.len(), |at| at.0)])?, Err(error)),
        };
        if let Some(on_header) = on_header {
            let [magic, version, generator, bound, schema] = module.header().words();
            let is_big_endian = c_uint::from(words[0] != MAGIC);
            go_on_if(unsafe { on_header(user_data, is_big_endian, magic, version, generator, bound, schema) })?;
        }
        if let Some(on_instruction) = on_instruction {
            let mut operands = Vec::new();
            for inst in module.insts() {
                go_on_if(unsafe { on_instruction(user_data, &describe(inst, &mut operands)) })?;
            }
        }
        Ok(outcome?)
    })
}
