//! A unified diff of two modules, in the ids of the first.

mod align;
mod matching;
mod shape;

pub use matching::{IdMatch, MatchOptions};

use crate::outline::insts;
use align::{align, gaps};
use rustc_hash::FxHashMap;
use shape::{Side, fingerprint, mix};
use spirel_binary::{Header, IdMap, Inst, Module};
use spirel_grammar::Op;
use spirel_text::{IdNames, LineStyle, RawIds, write_header, write_inst};
use std::ops::Range;

/// How to compare and what to show.
#[derive(Clone, Copy, Debug)]
pub struct DiffOptions<'a> {
    /// How ids are paired.
    pub matching: MatchOptions,
    /// What to call the two modules.
    pub names: [&'a str; 2],
    /// How many unchanged instructions surround a change. `None` lists everything, without hunk headings.
    pub context: Option<usize>,
    /// Compares the version, generator and schema too.
    pub header: bool,
    /// Lines up the opcodes.
    pub indent: bool,
    /// Uses terminal colours.
    pub color: bool,
    /// Ends with a table of the destination's id for each of the source's.
    pub id_map: bool,
}

impl Default for DiffOptions<'_> {
    fn default() -> Self {
        let (matching, names) = (MatchOptions::default(), ["source", "destination"]);
        DiffOptions { matching, names, context: Some(3), header: true, indent: true, color: false, id_map: false }
    }
}

/// The outcome of a comparison.
#[derive(Clone, Debug)]
pub struct Diff {
    /// The diff.
    pub text: Vec<u8>,
    /// How many instructions and header lines it removes.
    pub removed: usize,
    /// How many it adds.
    pub added: usize,
}

/// Compares two modules by structure. Numbering does not count, nor does the order of functions or of
/// what precedes them.
pub fn diff(source: &Module, destination: &Module, options: &DiffOptions) -> Diff {
    let sides = [source, destination].map(|module| Side::new(module, options.matching));
    let ids = IdMatch::of_sides(&sides);
    let headers = [source, destination].map(|module| {
        let mut text = Vec::new();
        write_header(&mut text, Header { bound: source.header().bound, ..module.header() });
        text
    });
    let mut script = Script { sides: &sides, names: SourceIds::new(source, destination, &ids), lines: Vec::new() };
    if options.header {
        let [ours, theirs] = headers.each_ref().map(|text| text.trim_ascii_end().split(|&byte| byte == b'\n'));
        for (ours, theirs) in ours.zip(theirs) {
            let both = [(Mark::Removed, Item::Text(ours)), (Mark::Added, Item::Text(theirs))];
            if ours == theirs { script.lines.push((Mark::Kept, Item::Text(ours))) } else { script.lines.extend(both) }
        }
    }
    script.globals();
    script.functions(&ids);
    let mut text = script.render(options);
    if options.id_map {
        text.extend(b" Src ->  Dst\n");
        let mut defs: Vec<Inst> = source.insts().filter(|inst| inst.id() != 0).collect();
        defs.sort_by_key(|inst| inst.id());
        for inst in defs {
            let partner = ids.destination_of(inst.id()).map_or("-".into(), |id| id.to_string());
            text.extend(format!("{:>4} -> {partner:>4} [{}]\n", inst.id(), &inst.op().to_string()[2..]).bytes());
        }
    }
    let count = |wanted| script.lines.iter().filter(|(mark, _)| *mark == wanted).count();
    Diff { text, removed: count(Mark::Removed), added: count(Mark::Added) }
}

/// The number under which each of the destination's ids is shown: its partner's, or one past the source's.
struct SourceIds(IdMap<u64>);

fn every_id(inst: Inst<'_>) -> impl Iterator<Item = u32> {
    [inst.ty(), inst.id()].into_iter().filter(|&id| id != 0).chain(inst.id_args())
}

impl SourceIds {
    fn new(source: &Module, destination: &Module, ids: &IdMatch) -> Self {
        let mut numbers = IdMap::new(destination.header().bound, destination.words().len());
        let mut last = u64::from(source.insts().flat_map(every_id).max().unwrap_or(0));
        let results = destination.insts().map(Inst::id).filter(|&id| id != 0);
        for id in results.chain(destination.insts().flat_map(every_id)) {
            if numbers.get(id) == 0 {
                last += u64::from(ids.source_of(id).is_none());
                *numbers.get_mut(id) = ids.source_of(id).map_or(last, u64::from);
            }
        }
        SourceIds(numbers)
    }
}

impl IdNames for SourceIds {
    fn write_name(&self, out: &mut Vec<u8>, id: u32) {
        out.extend(self.0.get(id).to_string().bytes());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Mark {
    Kept = b' ',
    Removed = b'-',
    Added = b'+',
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Text(&'a [u8]),
    /// An instruction of the destination if it is added, and otherwise of the source.
    Inst(usize),
}

struct Script<'a> {
    sides: &'a [Side<'a>; 2],
    names: SourceIds,
    lines: Vec<(Mark, Item<'a>)>,
}

impl Script<'_> {
    /// Equal for instructions that print the same.
    fn tokens(&self, side: usize, stretch: Range<usize>) -> Vec<u64> {
        let number = |id: u32| if side == 0 { id.into() } else { self.names.0.get(id) };
        insts(self.sides[side].module, stretch).map(|inst| mix(fingerprint(inst, number), number(inst.id()))).collect()
    }

    fn extend(&mut self, mark: Mark, stretch: impl IntoIterator<Item = usize>) {
        self.lines.extend(stretch.into_iter().map(|index| (mark, Item::Inst(index))));
    }

    /// Keeps the source's order, and puts what is new after its partner, or else after its neighbour.
    fn globals(&mut self) {
        let [source, destination] = self.sides;
        let mut waiting: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        for (index, token) in self.tokens(0, source.globals.clone()).into_iter().enumerate().rev() {
            waiting.entry(token).or_default().push(index);
        }
        // Each line with the number of source lines up to it.
        let mut placed: Vec<_> = source.globals.clone().map(|index| (index + 1, Mark::Removed, index)).collect();
        let (mut place, mut added) = (0, Vec::new());
        for (index, token) in self.tokens(1, destination.globals.clone()).into_iter().enumerate() {
            if let Some(same) = waiting.get_mut(&token).and_then(Vec::pop) {
                (place, placed[same].1) = (same + 1, Mark::Kept);
                continue;
            }
            let partner = u32::try_from(self.names.0.get(destination.module.inst(index).id())).ok();
            place = partner.and_then(|id| source.module.def_index(id)).map_or(place, |partner| partner + 1);
            added.push((place, Mark::Added, index));
        }
        placed.extend(added);
        placed.sort_by_key(|&(place, ..)| place);
        for run in placed.chunk_by_mut(|a, b| a.1 != Mark::Kept && b.1 != Mark::Kept) {
            run.sort_by_key(|&(_, mark, _)| mark == Mark::Added);
        }
        self.lines.extend(placed.into_iter().map(|(_, mark, index)| (mark, Item::Inst(index))));
    }

    fn functions(&mut self, ids: &IdMatch) {
        let [source, destination] = self.sides;
        for ours in &source.functions {
            let partner = ids.destination_of(source.module.inst(ours.start).id());
            let theirs = partner.and_then(|id| destination.function(destination.module.def(id)?)).unwrap_or_default();
            let mut pairs = align(&[[self.tokens(0, ours.clone()), self.tokens(1, theirs.clone())]]);
            pairs.iter_mut().for_each(|pair| *pair = (ours.start + pair.0, theirs.start + pair.1));
            for (number, (removed, added)) in gaps(&pairs, ours.clone(), theirs).enumerate() {
                self.extend(Mark::Removed, removed);
                self.extend(Mark::Added, added);
                self.extend(Mark::Kept, pairs.get(number).map(|pair| pair.0));
            }
        }
        for theirs in &destination.functions {
            if ids.source_of(destination.module.inst(theirs.start).id()).is_none() {
                self.extend(Mark::Added, theirs.clone());
            }
        }
    }

    fn inst(&self, (mark, item): (Mark, Item)) -> Option<Inst<'_>> {
        let Item::Inst(index) = item else { return None };
        Some(self.sides[usize::from(mark == Mark::Added)].module.inst(index))
    }

    fn hunks(&self, context: usize) -> Vec<Range<usize>> {
        let mut hunks: Vec<Range<usize>> = Vec::new();
        for at in (0..self.lines.len()).filter(|&at| self.lines[at].0 != Mark::Kept) {
            let around = at.saturating_sub(context)..self.lines.len().min(context.saturating_add(at + 1));
            match hunks.last_mut() {
                Some(last) if last.end >= around.start => last.end = around.end,
                _ => hunks.push(around),
            }
        }
        hunks
    }

    fn render(&self, options: &DiffOptions) -> Vec<u8> {
        let mut out = Vec::new();
        let Some(context) = options.context else {
            self.write_lines(&mut out, 0..self.lines.len(), options);
            return out;
        };
        let (mut done, mut passed, mut function) = (0, [0, 0], None);
        for hunk in self.hunks(context) {
            if out.is_empty() {
                out.extend(format!("--- {}\n+++ {}\n", options.names[0], options.names[1]).bytes());
            }
            let change = hunk.clone().find(|&at| self.lines[at].0 != Mark::Kept).unwrap_or(hunk.start);
            let is_function = |line: &&(Mark, Item)| self.inst(**line).is_some_and(|inst| inst.op() == Op::Function);
            function = self.lines[..=change].iter().skip(done).rfind(is_function).or(function);
            let title = function.and_then(|&line| {
                let titles = &self.sides[usize::from(line.0 == Mark::Added)].titles;
                Some(format!(" {}", titles.show(self.inst(line)?.id())))
            });
            let mut body = Vec::new();
            let lengths = self.write_lines(&mut body, hunk.clone(), options);
            let skipped: usize = self.lines[done..hunk.start].iter().map(|&line| self.height(line)).sum();
            let [ours, theirs] = [0, 1].map(|side| {
                let start = passed[side] + skipped + usize::from(lengths[side] > 0);
                passed[side] += skipped + lengths[side];
                format!("{start},{}", lengths[side])
            });
            let (on, off) = if options.color { ("\x1b[36m", "\x1b[0m") } else { ("", "") };
            out.extend(format!("{on}@@ -{ours} +{theirs} @@{off}{}\n", title.unwrap_or_default()).bytes());
            out.append(&mut body);
            function = self.lines[change..hunk.end].iter().rfind(is_function).or(function);
            done = hunk.end;
        }
        out
    }

    /// How many lines of text an item takes; a string may have several.
    fn height(&self, line: (Mark, Item)) -> usize {
        let operands = self.inst(line).into_iter().flat_map(Inst::operands);
        let strings = operands.filter(|operand| operand.kind == spirel_grammar::OperandKind::LiteralString);
        1 + strings.flat_map(|string| spirel_binary::string_bytes(string.words)).filter(|&&byte| byte == b'\n').count()
    }

    /// Appends some items, and counts the lines of text that each side has among them.
    fn write_lines(&self, out: &mut Vec<u8>, stretch: Range<usize>, options: &DiffOptions) -> [usize; 2] {
        let style = LineStyle { indent: options.indent, ..LineStyle::default() };
        let (mut text, mut lengths) = (Vec::new(), [0, 0]);
        for &(mark, item) in &self.lines[stretch] {
            text.clear();
            match (item, mark) {
                (Item::Text(line), _) => text.extend_from_slice(line),
                (Item::Inst(at), Mark::Added) => {
                    write_inst(&mut text, self.sides[1].module.inst(at), &self.names, style)
                }
                (Item::Inst(at), _) => write_inst(&mut text, self.sides[0].module.inst(at), &RawIds, style),
            }
            let (on, off): (&[u8], &[u8]) = match mark {
                Mark::Removed if options.color => (b"\x1b[31m", b"\x1b[0m\n"),
                Mark::Added if options.color => (b"\x1b[32m", b"\x1b[0m\n"),
                _ => (b"", b"\n"),
            };
            for line in text.split(|&byte| byte == b'\n') {
                [on, &[mark as u8], line, off].iter().for_each(|part| out.extend_from_slice(part));
                lengths[0] += usize::from(mark != Mark::Added);
                lengths[1] += usize::from(mark != Mark::Removed);
            }
        }
        lengths
    }
}
