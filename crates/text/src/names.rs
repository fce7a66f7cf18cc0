//! Readable, unique names for ids, from debug names, built-ins, types and constants.

use crate::ids::decimal;
use crate::lex::is_name_byte;
use crate::number::{self, write_int};
use crate::scan::{push_decimal, push_start};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use spirel_binary::{IdMap, Inst, Module, NumberType};
use spirel_grammar::{AccessQualifier, BuiltIn, Decoration, Entry, FPEncoding, Op, StorageClass};
use std::hash::BuildHasher;

/// A way to spell ids.
pub trait IdNames {
    /// Appends the name of `id`, without a `%`.
    fn write_name(&self, out: &mut Vec<u8>, id: u32);
}

/// Spells each id as its number.
#[derive(Clone, Copy, Debug)]
pub struct RawIds;

impl IdNames for RawIds {
    #[inline]
    fn write_name(&self, out: &mut Vec<u8>, id: u32) {
        push_decimal(out, id);
    }
}

/// A name's place in [`FriendlyNames::text`]. An empty one stands for the id's number.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// The names that a disassembly gives a module's ids, such as `main`, `v4float` and `uint_7`.
#[derive(Clone, Debug)]
pub struct FriendlyNames {
    text: Vec<u8>,
    spans: IdMap<Span>,
}

impl FriendlyNames {
    /// Names every id of `module`.
    pub fn new(module: &Module) -> FriendlyNames {
        let names = FriendlyNames { text: Vec::new(), spans: IdMap::new(module.header().bound, module.words().len()) };
        let mut namer = Namer { names, taken: HashTable::new(), draft: Vec::new(), numeric: false };
        module.insts().for_each(|inst| namer.visit(inst));
        namer.names
    }

    /// The name of `id`, without a `%`. An id with nothing to be named after has its number.
    pub fn name(&self, id: u32) -> String {
        let mut name = Vec::new();
        self.write_name(&mut name, id);
        String::from_utf8_lossy(&name).into_owned()
    }
}

impl IdNames for FriendlyNames {
    #[inline(always)]
    fn write_name(&self, out: &mut Vec<u8>, id: u32) {
        let span = self.spans.get(id);
        match (span.of(&self.text), self.text[span.start as usize..].first_chunk::<32>()) {
            ([], _) => push_decimal(out, id),
            (name, Some(chunk)) if name.len() <= chunk.len() => push_start(out, chunk, name.len()),
            (name, _) => out.extend_from_slice(name),
        }
    }
}

/// An id whose name would be longer keeps its number.
const LONGEST_NAME: usize = 256;

struct Namer {
    names: FriendlyNames,
    /// Each name in use, with the first suffix that has not been tried on it.
    taken: HashTable<(Span, u32)>,
    draft: Vec<u8>,
    /// Whether a debug name is a number, and so may be in the way of an unnamed id.
    numeric: bool,
}

enum Part<'a> {
    Text(&'a str),
    Number(u32),
    Name(u32),
}

impl Namer {
    #[inline]
    fn visit(&mut self, inst: Inst) {
        let op = inst.op();
        if (matches!(op, Op::Name | Op::Decorate | Op::Constant | Op::ConstantTrue | Op::ConstantFalse) || op.is_type())
            && !inst.is_unknown()
        {
            self.draft.clear();
            if let Some(id) = self.suggest(inst) {
                if self.draft.len() > LONGEST_NAME {
                    self.draft.clear();
                    write_int(&mut self.draft, id);
                }
                return self.give(id, inst);
            }
        }
        if self.numeric && inst.id() != 0 {
            self.draft.clear();
            write_int(&mut self.draft, inst.id());
            self.give(inst.id(), inst);
        }
    }

    /// Drafts the name that `inst` suggests, and says which id it is for.
    fn suggest(&mut self, inst: Inst) -> Option<u32> {
        use Part::*;
        let enumerant = |entry: Option<&'static Entry>| Text(entry.map_or("", Entry::name));
        match (inst.op(), inst.args()) {
            (Op::Name, &[target, ..]) => {
                self.draft.extend_from_slice(inst.string(1));
                return Some(target);
            }
            (Op::Decorate, &[target, decoration, value]) if Decoration(decoration) == Decoration::BuiltIn => {
                self.draft.extend(built_in_name(BuiltIn(value))?.bytes());
                return Some(target);
            }
            (Op::TypeVoid, _) => self.spell(&[Text("void")]),
            (Op::TypeBool, _) => self.spell(&[Text("bool")]),
            (Op::TypeInt | Op::TypeFloat, args) => match scalar_name(NumberType::declared_by(inst.op(), args)?) {
                Ok(name) => self.spell(&[Text(name)]),
                Err(prefix) => self.spell(&[Text(prefix), Number(args[0])]),
            },
            (Op::TypeVector, &[part, count]) => self.spell(&[Text("v"), Number(count), Name(part)]),
            (Op::TypeMatrix, &[part, count]) => self.spell(&[Text("mat"), Number(count), Name(part)]),
            (Op::TypeArray, &[part, length]) => self.spell(&[Text("_arr_"), Name(part), Text("_"), Name(length)]),
            (Op::TypeRuntimeArray, &[part]) => self.spell(&[Text("_runtimearr_"), Name(part)]),
            (Op::TypeNodePayloadArrayAMDX, &[part]) => self.spell(&[Text("_payloadarr_"), Name(part)]),
            (Op::TypeStruct, _) => self.spell(&[Text("_struct_"), Number(inst.id())]),
            (Op::TypePointer, &[class, pointee]) => {
                self.spell(&[Text("_ptr_"), enumerant(StorageClass(class).entry()), Text("_"), Name(pointee)])
            }
            (Op::TypeUntypedPointerKHR, &[class]) => {
                self.spell(&[Text("_ptr_"), enumerant(StorageClass(class).entry())])
            }
            (Op::TypePipe, &[access]) => self.spell(&[Text("Pipe"), enumerant(AccessQualifier(access).entry())]),
            (Op::TypeOpaque, _) => {
                self.spell(&[Text("Opaque_")]);
                self.draft.extend_from_slice(if inst.string(0).is_empty() { b"_" } else { inst.string(0) });
            }
            (
                Op::TypeEvent
                | Op::TypeDeviceEvent
                | Op::TypeReserveId
                | Op::TypeQueue
                | Op::TypePipeStorage
                | Op::TypeNamedBarrier,
                _,
            ) => self.spell(&[Text(&inst.op().entry()?.name()["OpType".len()..])]),
            (Op::ConstantTrue, _) => self.spell(&[Text("true")]),
            (Op::ConstantFalse, _) => self.spell(&[Text("false")]),
            (Op::Constant, words) => {
                self.spell(&[Name(inst.ty()), Text("_")]);
                number::write(&mut self.draft, words, inst.module().number_type(inst.ty())?);
                self.draft.iter_mut().filter(|byte| **byte == b'-').for_each(|byte| *byte = b'n');
            }
            _ => return None,
        }
        Some(inst.id())
    }

    fn spell(&mut self, parts: &[Part]) {
        for part in parts {
            match *part {
                Part::Text(text) => self.draft.extend_from_slice(text.as_bytes()),
                Part::Number(number) => write_int(&mut self.draft, number),
                Part::Name(id) => self.names.write_name(&mut self.draft, id),
            }
        }
    }

    /// Gives `id` the drafted name, made legal and unique, unless it has a name by the time of `inst`.
    fn give(&mut self, id: u32, inst: Inst) {
        let FriendlyNames { text, spans } = &mut self.names;
        let is_past = |id: u32| inst.module().def_index(id).is_some_and(|index| index < inst.index());
        if spans.get(id).end != 0 || is_past(id) || text.len() + self.draft.len() > i32::MAX as usize {
            return;
        }
        let start = text.len();
        text.extend(self.draft.iter().map(|&byte| if is_name_byte(byte) { byte } else { b'_' }));
        text.extend(self.draft.is_empty().then_some(b'_'));
        let stem = Span { start: start as u32, end: text.len() as u32 };
        let number = decimal(stem.of(text));
        self.numeric |= number.is_some_and(|number| number != id);
        let hash = |name: &[u8]| FxBuildHasher.hash_one(name);
        let first = self.taken.find(hash(stem.of(text)), |(span, _)| span.of(text) == stem.of(text)).map(|row| row.1);
        if let Some(mut suffix) = first.or(number.filter(|&id| is_past(id) && spans.get(id).end == 0).map(|_| 0)) {
            loop {
                text.truncate(stem.end as usize);
                text.push(b'_');
                write_int(text, suffix);
                suffix += 1;
                if self.taken.find(hash(&text[start..]), |(span, _)| *span.of(text) == text[start..]).is_none() {
                    break;
                }
            }
            let is_stem = |(span, _): &(Span, u32)| span.of(text) == stem.of(text);
            self.taken.entry(hash(stem.of(text)), is_stem, |(span, _)| hash(span.of(text))).insert((stem, suffix));
        }
        let span = Span { start: start as u32, end: text.len() as u32 };
        self.taken.insert_unique(hash(span.of(text)), (span, 0), |(span, _)| hash(span.of(text)));
        *spans.get_mut(id) = span;
    }
}

/// The type's own name, or else what goes before its width.
fn scalar_name(ty: NumberType) -> Result<&'static str, &'static str> {
    Ok(match ty {
        NumberType::Int { width, signed } => {
            let unsigned = match width {
                8 => "uchar",
                16 => "ushort",
                32 => "uint",
                64 => "ulong",
                _ => return Err(if signed { "i" } else { "u" }),
            };
            &unsigned[usize::from(signed)..]
        }
        NumberType::Float { width, encoding } => match (encoding, width) {
            (Some(FPEncoding::BFloat16KHR), _) => "bfloat16",
            (Some(FPEncoding::Float8E4M3EXT), _) => "fp8e4m3",
            (Some(FPEncoding::Float8E5M2EXT), _) => "fp8e5m2",
            (Some(FPEncoding::Float6E2M3EXT), _) => "fp6e2m3",
            (Some(FPEncoding::Float6E3M2EXT), _) => "fp6e3m2",
            (Some(FPEncoding::Float4E2M1EXT), _) => "fp4e2m1",
            (Some(FPEncoding::Float8UnsignedE8M0EXT), _) => "fp8e8m0",
            (Some(FPEncoding::MXInt8EXT), _) => "mxint8",
            (_, 16) => "half",
            (_, 32) => "float",
            (_, 64) => "double",
            _ => return Err("fp"),
        },
    })
}

/// GLSL's spelling for the oldest graphics built-ins, and the grammar's for OpenCL's.
fn built_in_name(built_in: BuiltIn) -> Option<String> {
    let name = built_in.entry()?.name();
    let within = |first: BuiltIn, last: BuiltIn| (first..=last).contains(&built_in);
    match built_in {
        BuiltIn::VertexIndex | BuiltIn::InstanceIndex | BuiltIn::BaseInstance => Some(format!("gl_{name}")),
        _ if within(BuiltIn::Position, BuiltIn::LocalInvocationIndex) => {
            Some(format!("gl_{name}").replace("Id", "ID").replace("Workgroup", "WorkGroup"))
        }
        _ if within(BuiltIn::WorkDim, BuiltIn::SubgroupLocalInvocationId) => Some(name.into()),
        _ if within(BuiltIn::SubgroupEqMask, BuiltIn::SubgroupLtMask) => Some(format!("{name}KHR")),
        _ => None,
    }
}
