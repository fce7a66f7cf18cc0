//! Where a module's bytes go.

use crate::outline::{Titles, functions, insts};
use crate::{IdMatch, MatchOptions};
use rustc_hash::FxHashMap;
use spirel_binary::{HEADER_WORDS, Inst, Module};
use spirel_grammar::{Class, ExtSet, Op};
use std::cmp::Reverse;
use std::hash::Hash;

/// An amount of SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// How many instructions.
    pub instructions: usize,
    /// How many bytes.
    pub bytes: usize,
}

impl Size {
    fn add(&mut self, inst: Inst) {
        self.instructions += 1;
        self.bytes += size_of_val(inst.words());
    }
}

/// One section, function or kind of instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// What is counted.
    pub name: String,
    /// Its size in the first module and in the second, if there is one.
    pub sizes: [Size; 2],
}

/// The sizes of one module, or of two side by side.
#[derive(Clone, Debug)]
pub struct Stats {
    /// Whether there are two modules.
    pub compares: bool,
    /// In the order of a module, and then the total.
    pub sections: Vec<Row>,
    /// Largest first; for two modules, largest change first.
    pub functions: Vec<Row>,
    /// By opcode or extended instruction, in the same order as the functions.
    pub kinds: Vec<Row>,
}

const SECTIONS: [&str; 12] = [
    "header",
    "capabilities and imports",
    "entry points and modes",
    "strings and sources",
    "names",
    "decorations",
    "types",
    "constants",
    "global variables",
    "code",
    "lines and debug information",
    "total",
];

fn section(inst: Inst, in_function: bool) -> usize {
    let is_debug = inst.ext_inst().is_some_and(|(set, _)| set.is_debug_info() || set.is_non_semantic());
    match (inst.op(), inst.op().class()) {
        _ if is_debug && inst.ext_inst().is_some_and(|(set, _)| set != ExtSet::DebugPrintf) => 10,
        (Op::Line | Op::NoLine, _) => 10,
        _ if in_function => 9,
        (Op::Capability | Op::ConditionalCapabilityINTEL | Op::MemoryModel, _) | (_, Class::Extension) => 1,
        (Op::ConditionalExtensionINTEL, _) => 1,
        (_, Class::ModeSetting) => 2,
        (Op::Name | Op::MemberName, _) => 4,
        (_, Class::Debug) => 3,
        (_, Class::Annotation) => 5,
        (op, class) if op.is_type() || class == Class::TypeDeclaration => 6,
        (op, class) if op.is_constant() || op == Op::Undef || class == Class::ConstantCreation => 7,
        (Op::Variable | Op::UntypedVariableKHR, _) => 8,
        _ => 9,
    }
}

fn kind_name((op, ext): (Op, Option<(ExtSet, u32)>)) -> String {
    let Some((set, number)) = ext else { return op.to_string() };
    let name = set.instructions().get(number).map_or_else(|| number.to_string(), |entry| entry.name().into());
    format!("{} {name}", set.name().trim_end_matches('.'))
}

fn sorted<K: Hash>(table: FxHashMap<K, [Size; 2]>, name: impl Fn(K) -> String) -> Vec<Row> {
    let mut rows: Vec<Row> = table.into_iter().map(|(key, sizes)| Row { name: name(key), sizes }).collect();
    rows.sort_by_cached_key(|Row { name, sizes: [a, b] }| {
        (Reverse((a.bytes.abs_diff(b.bytes), a.bytes)), name.clone())
    });
    rows
}

impl Stats {
    /// Measures `before`, and `after` beside it. Functions are paired as [`crate::diff`] pairs them.
    pub fn new(before: &Module, after: Option<&Module>) -> Stats {
        let modules: Vec<&Module> = [before].into_iter().chain(after).collect();
        let matched = after.map(|after| IdMatch::new(before, after, MatchOptions::default()));
        let mut sections = SECTIONS.map(|name| Row { name: name.into(), sizes: Default::default() });
        let mut by_function = FxHashMap::<_, [Size; 2]>::default();
        let mut by_kind = FxHashMap::<_, [Size; 2]>::default();
        for (side, module) in modules.iter().enumerate() {
            let functions = functions(module);
            for inst in module.insts() {
                let in_function = functions.first().is_some_and(|first| first.start <= inst.index());
                sections[section(inst, in_function)].sizes[side].add(inst);
                by_kind.entry((inst.op(), inst.ext_inst())).or_default()[side].add(inst);
            }
            for function in functions {
                let id = module.inst(function.start).id();
                let partner = matched.as_ref().filter(|_| side == 1).and_then(|matched| matched.source_of(id));
                let sizes = by_function.entry(partner.map_or((side, id), |id| (0, id))).or_default();
                insts(module, function).for_each(|inst| sizes[side].add(inst));
            }
            let [header, .., total] = &mut sections;
            header.sizes[side].bytes = 4 * HEADER_WORDS;
            total.sizes[side] = Size { instructions: module.inst_count(), bytes: size_of_val(module.words()) };
        }
        let titles: Vec<Titles> = modules.iter().map(|module| Titles::new(module)).collect();
        Stats {
            compares: after.is_some(),
            sections: sections.into_iter().filter(|row| row.sizes != <[Size; 2]>::default()).collect(),
            functions: sorted(by_function, |(side, id)| titles[side].show(id)),
            kinds: sorted(by_kind, kind_name),
        }
    }

    /// Three tables. Functions and kinds past the first `top` are summed up in one row.
    pub fn render(&self, top: usize) -> String {
        let tables =
            [("section", &self.sections, usize::MAX), ("function", &self.functions, top), ("kind", &self.kinds, top)];
        let tables = tables.into_iter().filter(|(_, rows, _)| !rows.is_empty()).map(|(title, rows, top)| {
            let mut table = match self.compares {
                true => format!("{:>32} {:>30}\n", "instructions", "bytes"),
                false => String::new(),
            };
            table += &match self.compares {
                true => format!(
                    "{:>10} {:>10} {:>10} {:>10} {:>9} {:>9}  {title}\n",
                    "before", "after", "change", "before", "after", "change"
                ),
                false => format!("{:>12} {:>10} {:>7}  {title}\n", "instructions", "bytes", "share"),
            };
            let (shown, rest) = rows.split_at(top.min(rows.len()));
            let sum = |side: usize| Size {
                instructions: rest.iter().map(|row| row.sizes[side].instructions).sum(),
                bytes: rest.iter().map(|row| row.sizes[side].bytes).sum(),
            };
            let others =
                (!rest.is_empty()).then(|| Row { name: format!("({} more)", rest.len()), sizes: [0, 1].map(sum) });
            table.extend(shown.iter().chain(&others).map(|row| self.line(row)));
            table
        });
        tables.collect::<Vec<_>>().join("\n")
    }

    fn line(&self, Row { name, sizes: [a, b] }: &Row) -> String {
        if !self.compares {
            let share = 100.0 * a.bytes as f64 / self.sections.last().map_or(1, |total| total.sizes[0].bytes) as f64;
            return format!("{:>12} {:>10} {share:>6.1}%  {name}\n", a.instructions, a.bytes);
        }
        let change = |a: usize, b: usize| if a == b { "0".into() } else { format!("{:+}", b as isize - a as isize) };
        let (count, bytes) = (change(a.instructions, b.instructions), change(a.bytes, b.bytes));
        format!(
            "{:>10} {:>10} {count:>10} {:>10} {:>9} {bytes:>9}  {name}\n",
            a.instructions, b.instructions, a.bytes, b.bytes
        )
    }
}
