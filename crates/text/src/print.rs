//! One instruction as one line.

use crate::names::IdNames;
use crate::number::{self, FLOAT, UINT, write_int};
use crate::scan;
use spirel_binary::{Inst, Operand, string_bytes};
use spirel_grammar::{Category, Entry, ExtSet, Op, OperandKind as Kind};

/// The column at which an indented listing's opcodes start.
pub(crate) const OPCODE_COLUMN: usize = 15;

pub(crate) const GREY: &[u8] = b"\x1b[1;30m";
pub(crate) const RESET: &[u8] = b"\x1b[0m";
const RED: &[u8] = b"\x1b[31m";
const GREEN: &[u8] = b"\x1b[32m";
const YELLOW: &[u8] = b"\x1b[33m";
const BLUE: &[u8] = b"\x1b[34m";

/// How a line looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineStyle {
    /// Lines up the opcodes of different lines.
    pub indent: bool,
    /// Further spaces before the opcode.
    pub nesting: usize,
    /// Uses terminal colours.
    pub color: bool,
}

/// An instruction as a message quotes it: no indentation, no colour and no line end.
pub fn render_inst(inst: Inst, names: &impl IdNames) -> String {
    let mut line = Vec::new();
    write_inst(&mut line, inst, names, LineStyle::default());
    String::from_utf8_lossy(&line).into_owned()
}

/// One of an instruction's [`Inst::operands`].
pub fn render_operand(inst: Inst, operand: Operand, names: &impl IdNames) -> String {
    let mut text = Vec::new();
    Line { out: &mut text, names, color: false }.operand(inst, operand);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends an instruction, without a line end.
#[inline]
pub fn write_inst(out: &mut Vec<u8>, inst: Inst, names: &impl IdNames, style: LineStyle) {
    let mut line = Line { out, names, color: style.color };
    let column = if style.indent { OPCODE_COLUMN } else { 0 };
    if inst.id() == 0 {
        line.spaces(column);
    } else {
        line.paint(BLUE);
        line.result(inst.id(), column.saturating_sub(3));
        line.paint(RESET);
        line.put(b" = ");
    }
    line.spaces(style.nesting);
    let Some(entry) = inst.op().entry().filter(|_| !inst.is_unknown()) else { return line.unknown(inst) };
    line.put(entry.name().as_bytes());
    for operand in inst.operands().filter(|operand| operand.kind != Kind::IdResult) {
        line.out.push(b' ');
        line.operand(inst, operand);
    }
}

pub(crate) struct Line<'a, N> {
    pub out: &'a mut Vec<u8>,
    pub names: &'a N,
    pub color: bool,
}

impl<N: IdNames> Line<'_, N> {
    #[inline]
    fn put(&mut self, text: &[u8]) {
        self.out.extend_from_slice(text);
    }

    #[inline]
    pub fn paint(&mut self, color: &[u8]) {
        if self.color {
            self.put(color);
        }
    }

    #[inline]
    fn spaces(&mut self, count: usize) {
        match count {
            0 => {}
            1..=16 => scan::push_start(self.out, &[b' '; 16], count),
            _ => self.out.resize(self.out.len() + count, b' '),
        }
    }

    /// The id, right-aligned in `width` columns, at most 16.
    #[inline]
    fn result(&mut self, id: u32, width: usize) {
        let start = self.out.len();
        self.out.push(b'%');
        self.names.write_name(self.out, id);
        let length = self.out.len() - start;
        if length < width {
            self.put(&[0; 16]);
            let name = *self.out[start..].first_chunk::<16>().expect("just padded");
            self.out.truncate(start);
            self.spaces(width - length);
            scan::push_start(self.out, &name, length);
        }
    }

    #[inline(always)]
    pub fn operand(&mut self, inst: Inst, operand: Operand) {
        if operand.kind.is_id_use() {
            self.paint(YELLOW);
            self.out.push(b'%');
            self.names.write_name(self.out, operand.words[0]);
        } else {
            self.literal(inst, operand);
        }
        self.paint(RESET);
    }

    fn literal(&mut self, inst: Inst, Operand { kind, words }: Operand) {
        let word = words[0];
        match kind {
            Kind::LiteralString => self.string(string_bytes(words)),
            Kind::LiteralInteger | Kind::LiteralFloat | Kind::LiteralContextDependentNumber => {
                let module = inst.module();
                let ty = match kind {
                    Kind::LiteralInteger => Some(UINT),
                    Kind::LiteralFloat => Some(FLOAT),
                    _ if inst.op() == Op::Switch => module.def(inst.args()[0]).and_then(|v| module.number_type(v.ty())),
                    _ => module.number_type(inst.ty()),
                };
                self.paint(RED);
                number::write(self.out, words, ty.unwrap_or(UINT));
                self.paint(RESET);
            }
            Kind::LiteralExtInstInteger => {
                self.paint(RED);
                // spirv-as knows this one set by number only, and must be able to read our listings.
                let set = inst.ext_inst().map(|(set, _)| set).filter(|&set| set != ExtSet::DebugBreak);
                self.name(set.and_then(|set| set.instructions().get(word)), word);
            }
            Kind::LiteralSpecConstantOpInteger => {
                self.paint(RED);
                self.put(Op(word as u16).entry().map_or("", |entry| &entry.name()[2..]).as_bytes());
            }
            _ if word != 0 && kind.category() == Category::BitEnum => {
                for bit in (0..32).map(|bit| 1 << bit).filter(|bit| word & bit != 0) {
                    self.name(kind.enumerants().get(bit), bit);
                    self.out.push(b'|');
                }
                self.out.pop();
            }
            _ => self.name(kind.enumerants().get(word), word),
        }
    }

    fn name(&mut self, entry: Option<&Entry>, value: u32) {
        match entry {
            Some(entry) => self.put(entry.name().as_bytes()),
            None => write_int(self.out, value),
        }
    }

    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        self.paint(GREEN);
        let (mut start, mut from) = (0, 0);
        while start < text.len() {
            let end = scan::find(text, from, |bytes| scan::equal(bytes, b'"') | scan::equal(bytes, b'\\'));
            self.put(&text[start..end]);
            self.out.extend((end < text.len()).then_some(b'\\'));
            (start, from) = (end, end + 1);
        }
        self.paint(RESET);
        self.out.push(b'"');
    }

    fn unknown(&mut self, inst: Inst) {
        self.put(format!("OpUnknown({}, {})", inst.op().0, inst.words().len()).as_bytes());
        for &word in inst.args() {
            self.out.push(b' ');
            write_int(self.out, word);
        }
        self.put(b"  ; note: ID bound may be incorrect after reassembly");
    }
}

/// A name from a file as one line that is safe to show: control characters are escaped.
pub fn printable(name: impl AsRef<[u8]>) -> String {
    let mut shown = String::with_capacity(name.as_ref().len());
    for character in String::from_utf8_lossy(name.as_ref()).chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
