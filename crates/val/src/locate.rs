//! Finds the names, the instruction text and the source line for a finding.

use crate::{Diagnostic, Finding, Instruction, Source};
use spirel_binary::{Inst, Module};
use spirel_grammar::{ExtSet, Op, ShaderDebugOp};
use spirel_text::{FriendlyNames, RawIds, render_inst};

/// Longer instructions and source lines are cut to this many characters.
const LONGEST_LINE: usize = 400;

pub struct Locator<'m> {
    module: &'m Module<'m>,
    names: Option<FriendlyNames>,
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

fn debug_op(inst: Inst<'_>) -> Option<ShaderDebugOp> {
    inst.ext_inst().filter(|(set, _)| *set == ExtSet::ShaderDebug).map(|(_, number)| ShaderDebugOp(number))
}

fn string<'m>(module: &'m Module<'m>, id: u32) -> &'m [u8] {
    module.def(id).filter(|inst| inst.op() == Op::String).map_or(&[], |inst| inst.string(0))
}

/// The text of a `DebugSource`, in pieces.
pub fn debug_source_text<'m>(source: Inst<'m>) -> impl Iterator<Item = &'m [u8]> {
    let module = source.module();
    let after = (source.index() + 1..module.inst_count()).map(|index| module.inst(index));
    let continued = after.take_while(|&inst| debug_op(inst) == Some(ShaderDebugOp::DebugSourceContinued));
    let ids = source.args().get(3).into_iter().chain(continued.filter_map(|inst| inst.args().get(2)));
    ids.map(|&id| string(module, id))
}

impl<'m> Locator<'m> {
    pub fn new(module: &'m Module<'m>, raw_ids: bool) -> Self {
        Locator { module, names: (!raw_ids).then(|| FriendlyNames::new(module)) }
    }

    pub fn describe(&self, Finding { severity, rule, vuid, message, at }: Finding) -> Diagnostic {
        let inst = at.map(|index| self.module.inst(index));
        let instruction = inst.map(|inst| {
            let text = self.names.as_ref().map_or_else(|| render_inst(inst, &RawIds), |names| render_inst(inst, names));
            let text = shortened(&text.replace(['\n', '\r'], " "));
            Instruction { index: inst.index(), word: inst.offset(), text }
        });
        let source = inst.and_then(|inst| self.source(inst));
        Diagnostic { severity, rule, vuid, message: self.with_names(&message), instruction, source }
    }

    /// In a message, `%` and a number is an id, and `%%` is a percent sign in the user's own text.
    fn with_names(&self, message: &str) -> String {
        message.split("%%").map(|part| self.with_ids_named(part)).collect::<Vec<_>>().join("%")
    }

    fn with_ids_named(&self, message: &str) -> String {
        let Some(names) = &self.names else { return message.into() };
        let mut pieces = message.split('%');
        let mut text = String::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            text.extend(["%", &digits.parse().map_or(digits.into(), |id| names.name(id)), rest]);
        }
        text
    }

    /// The line marker in force, or else the declaration that debug information gives the result.
    fn source(&self, inst: Inst<'m>) -> Option<Source> {
        let before = (0..inst.index()).rev().map(|index| self.module.inst(index));
        for marker in before.take_while(|inst| !inst.op().is_terminator() && inst.op() != Op::FunctionEnd) {
            match (marker.op(), debug_op(marker), marker.args()) {
                (Op::Line, _, &[file, line, column]) => return self.place(file, &self.plain_text(file), line, column),
                (_, Some(ShaderDebugOp::DebugLine), &[_, _, source, line, _, column, ..]) => {
                    return self.debug_place(source, line, column);
                }
                (Op::NoLine, ..) | (_, Some(ShaderDebugOp::DebugNoLine), _) => break,
                _ => {}
            }
        }
        let described = self.module.insts().find_map(|other| match (debug_op(other)?, other.args()) {
            (ShaderDebugOp::DebugDeclare | ShaderDebugOp::DebugFunctionDefinition, &[_, _, described, id, ..]) => {
                (id == inst.id()).then(|| self.module.def(described))?
            }
            (ShaderDebugOp::DebugGlobalVariable, args) => (args.get(9) == Some(&inst.id())).then_some(other),
            _ => None,
        })?;
        let &[source, line, column] = described.args().get(4..)?.first_chunk()?;
        self.debug_place(source, line, column)
    }

    fn plain_text(&self, file: u32) -> Vec<u8> {
        let mut insts =
            self.module.insts().skip_while(|inst| inst.op() != Op::Source || inst.args().get(2) != Some(&file));
        let first = insts.next().map(|source| source.string(3));
        let rest = insts.take_while(|inst| inst.op() == Op::SourceContinued).map(|inst| inst.string(0));
        first.into_iter().chain(rest).collect::<Vec<_>>().concat()
    }

    fn debug_place(&self, source: u32, line: u32, column: u32) -> Option<Source> {
        let number = |id| self.module.def(id).filter(|inst| inst.op() == Op::Constant)?.args().first().copied();
        let source = self.module.def(source).filter(|&inst| debug_op(inst) == Some(ShaderDebugOp::DebugSource))?;
        let text = debug_source_text(source).collect::<Vec<_>>().concat();
        self.place(*source.args().get(2)?, &text, number(line)?, number(column).unwrap_or(0))
    }

    fn place(&self, file: u32, text: &[u8], line: u32, column: u32) -> Option<Source> {
        let text = String::from_utf8_lossy(text);
        // glslang puts its own comments before the text, and restarts the count with a directive.
        let own = text.split_once("\n#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
        let lines = own.map_or(&*text, |(_, own)| own).trim_start_matches('\u{feff}');
        let text = lines.lines().nth(line.checked_sub(1)? as usize).map(shortened);
        Some(Source { file: String::from_utf8_lossy(string(self.module, file)).into(), line, column, text })
    }
}
