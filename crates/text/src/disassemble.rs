//! A whole module as a listing: header, order of lines, and comments.

use crate::names::{FriendlyNames, IdNames, RawIds};
use crate::nesting::blocks;
use crate::print::{GREY, Line, LineStyle, OPCODE_COLUMN, RESET, write_inst};
use rustc_hash::FxHashMap;
use spirel_binary::{Header, Inst, Module};
use spirel_grammar::{Op, generator_name};
use std::io::{self, Write};

/// How to disassemble. The default is what `spirv-dis` prints to a file.
#[derive(Clone, Copy, Debug)]
pub struct DisassembleOptions {
    /// Starts with the header, as comments.
    pub header: bool,
    /// Lines up the opcodes.
    pub indent: bool,
    /// Uses [`FriendlyNames`] instead of numbers.
    pub friendly_names: bool,
    /// Indents each block by its depth in structured control flow.
    pub nested_indent: bool,
    /// Lists each function's blocks in the order of its structured control flow.
    pub reorder_blocks: bool,
    /// Gives each instruction's byte offset in a comment.
    pub offsets: bool,
    /// Adds section headings, and repeats decorations beside their targets.
    pub comments: bool,
    /// Uses terminal colours.
    pub color: bool,
}

impl Default for DisassembleOptions {
    fn default() -> Self {
        DisassembleOptions {
            header: true,
            indent: true,
            friendly_names: true,
            nested_indent: false,
            reorder_blocks: false,
            offsets: false,
            comments: false,
            color: false,
        }
    }
}

/// The module's listing. It is UTF-8 if the module's strings are.
pub fn disassemble(module: &Module, options: &DisassembleOptions) -> Vec<u8> {
    let mut text = Vec::with_capacity(module.words().len() * 12);
    disassemble_to(module, options, &mut text).expect("writing to a vector succeeds");
    text
}

/// Writes the module's listing in large pieces, without ever holding all of it.
pub fn disassemble_to(module: &Module, options: &DisassembleOptions, sink: &mut dyn Write) -> io::Result<()> {
    match options.friendly_names {
        true => Listing::new(options, &FriendlyNames::new(module), sink).module(module),
        false => Listing::new(options, &RawIds, sink).module(module),
    }
}

/// Appends the five comment lines that describe a header.
pub fn write_header(out: &mut Vec<u8>, Header { version, generator, bound, schema }: Header) {
    let (tool, release) = ((generator >> 16) as u16, generator as u16);
    let tool = generator_name(tool).map_or_else(|| format!("Unknown({tool})"), String::from);
    let text = format!(
        "; SPIR-V\n; Version: {version}\n; Generator: {tool}; {release}\n; Bound: {bound}\n; Schema: {schema}\n"
    );
    out.extend_from_slice(text.as_bytes());
}

const PIECE: usize = 32 << 10;
const LEAST_COMMENT_COLUMN: usize = 50;
const MOST_INHERITED_COLUMN: usize = 256;

struct Listing<'a, N> {
    options: &'a DisassembleOptions,
    names: &'a N,
    sink: &'a mut dyn Write,
    out: Vec<u8>,
    /// The headings printed so far.
    headings: Vec<&'static str>,
    /// What to say beside each decorated id's definition.
    decorations: FxHashMap<u32, Vec<u8>>,
    /// Comments on consecutive lines never move left.
    comment_column: usize,
}

impl<'a, N: IdNames> Listing<'a, N> {
    fn new(options: &'a DisassembleOptions, names: &'a N, sink: &'a mut dyn Write) -> Self {
        let (out, decorations) = (Vec::with_capacity(2 * PIECE), FxHashMap::default());
        Listing { options, names, sink, out, headings: Vec::new(), decorations, comment_column: 0 }
    }

    fn module(mut self, module: &Module) -> io::Result<()> {
        if self.options.header {
            write_header(&mut self.out, module.header());
        }
        let by_blocks = self.options.nested_indent || self.options.reorder_blocks;
        let mut index = 0;
        while index < module.inst_count() {
            if by_blocks && module.inst(index).op() == Op::Label {
                index = self.body(module, index)?;
            } else {
                self.line(module.inst(index), 0)?;
                index += 1;
            }
        }
        self.sink.write_all(&self.out)
    }

    /// Prints the blocks from the label at `start` on, and returns where they end.
    fn body(&mut self, module: &Module, start: usize) -> io::Result<usize> {
        let mut blocks = blocks(module, start);
        let end = blocks.last().map_or(start, |block| block.insts.end);
        if self.options.reorder_blocks {
            blocks.sort_by_key(|block| block.rank);
        }
        let step = if self.options.nested_indent { 2 } else { 0 };
        for block in blocks {
            self.out.extend(self.options.nested_indent.then_some(b'\n'));
            for index in block.insts.clone() {
                self.line(module.inst(index), step * (block.depth + usize::from(index > block.insts.start)))?;
            }
        }
        Ok(end)
    }

    #[inline]
    fn line(&mut self, inst: Inst, nesting: usize) -> io::Result<()> {
        let &DisassembleOptions { indent, color, comments, offsets, .. } = self.options;
        if comments && !inst.is_unknown() {
            self.heading(inst);
        }
        let start = self.out.len();
        write_inst(&mut self.out, inst, self.names, LineStyle { indent, nesting, color });
        if (comments || offsets) && !inst.is_unknown() {
            self.comment(inst, start);
        }
        self.out.push(b'\n');
        if self.out.len() >= PIECE {
            self.sink.write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }

    fn heading(&mut self, inst: Inst) {
        let title = match inst.op() {
            Op::Function => "Function ",
            Op::SourceContinued
            | Op::Source
            | Op::SourceExtension
            | Op::Name
            | Op::MemberName
            | Op::String
            | Op::Line
            | Op::NoLine
            | Op::ModuleProcessed => "Debug Information",
            Op::Decorate
            | Op::MemberDecorate
            | Op::GroupDecorate
            | Op::GroupMemberDecorate
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorateString
            | Op::MemberDecorateIdEXT => "Annotations",
            op if op.is_type() => "Types, variables and constants",
            _ => return,
        };
        let is_function = inst.op() == Op::Function;
        if self.headings.contains(&title) {
            return;
        }
        self.headings.extend((!is_function).then_some(title));
        self.out.extend_from_slice(if is_function && self.options.nested_indent { b"\n\n" } else { b"\n" });
        self.out.resize(self.out.len() + if self.options.indent { OPCODE_COLUMN } else { 0 }, b' ');
        self.out.extend(b"; ".iter().chain(title.as_bytes()));
        if is_function {
            self.names.write_name(&mut self.out, inst.id());
        }
        self.out.push(b'\n');
    }

    /// Appends the comment, if any, to the line that begins at `start`.
    fn comment(&mut self, inst: Inst, start: usize) {
        let &DisassembleOptions { color, comments, offsets, .. } = self.options;
        if comments && inst.op() == Op::Decorate {
            let out = self.decorations.entry(inst.args()[0]).or_default();
            let mut line = Line { out, names: self.names, color };
            for (index, operand) in inst.operands().skip(1).enumerate() {
                line.out.extend_from_slice(match index {
                    0 if line.out.is_empty() => b"",
                    0 => b", ",
                    _ => b" ",
                });
                line.operand(inst, operand);
            }
        }
        let offset = offsets.then(|| {
            let (on, off) = if color { (GREY, RESET) } else { (&[][..], &[][..]) };
            [on, format!("{:#010x}", 4 * inst.offset()).as_bytes(), off].concat()
        });
        let target = (comments && inst.op() == Op::Name).then(|| format!("id %{}", inst.args()[0]).into_bytes());
        let remarks: Vec<Vec<u8>> =
            [offset, target, self.decorations.remove(&inst.id())].into_iter().flatten().collect();
        if remarks.is_empty() {
            self.comment_column = 0;
            return;
        }
        let width = visible_width(&self.out[start..]);
        let column = self.comment_column.max(width + 2).max(LEAST_COMMENT_COLUMN).next_multiple_of(4);
        self.comment_column = column.min(MOST_INHERITED_COLUMN);
        self.out.resize(self.out.len() + column - width, b' ');
        self.out.extend_from_slice(b"; ");
        self.out.extend(remarks.join(&b", "[..]));
    }
}

/// The number of bytes outside colour codes.
fn visible_width(line: &[u8]) -> usize {
    let mut pieces = line.split(|&byte| byte == 0x1b);
    let first = pieces.next().map_or(0, <[u8]>::len);
    first + pieces.map(|piece| piece.iter().skip_while(|&&byte| byte != b'm').skip(1).count()).sum::<usize>()
}
