//! Assembles a long listing a part at a time. Touching fresh memory for all of it costs a twentieth of a run.

use crate::assemble::{AssembleOptions, Assembler};
use crate::lex::Lexer;
use std::io::Read;

const PART: usize = 32 << 10;

/// Where the last whole line starts that looks like the start of an instruction. If it lies within a
/// string, or follows `%name =`, the text before it is faulty, so a wrong guess never goes unnoticed.
fn last_instruction(text: &[u8]) -> Option<usize> {
    let mut end = text.iter().rposition(|&byte| byte == b'\n')?;
    loop {
        let start = text[..end].iter().rposition(|&byte| byte == b'\n')? + 1;
        let mut lexer = Lexer::new(&text[start..end]);
        if text[start].is_ascii() && !lexer.at_end() && lexer.take_operand().is_none() {
            return Some(start);
        }
        end = start - 1;
    }
}

/// What [`assemble`](crate::assemble) gives for the text that `reader` has, which is about `size` bytes long.
/// `None` says to call that instead: for the place of a fault, or because the text cannot be cut into parts.
pub fn assemble_in_parts(mut reader: impl Read, size: usize, options: &AssembleOptions) -> Option<Vec<u32>> {
    // Numeric ids must all be known before the first name gets its id.
    if options.preserve_numeric_ids || !(2 * PART..=u32::MAX as usize).contains(&size) {
        return None;
    }
    let (mut text, mut state) = (vec![0; PART], None);
    let mut filled = 0;
    loop {
        if filled > text.len() / 2 {
            text.resize(2 * text.len(), 0);
        }
        let count = reader.read(&mut text[filled..]).ok()?;
        let is_last = count == 0;
        filled += count;
        let Some(end) = is_last.then_some(filled).or_else(|| last_instruction(&text[..filled])) else { continue };
        let part = &text[..end];
        let mut assembler = state.take().unwrap_or_else(|| Assembler::new(part, size, options)).over(part);
        assembler.run().ok()?;
        if is_last {
            return Some(assembler.finish());
        } else if assembler.met_nul() {
            return None;
        }
        state = Some(assembler.over(&[]));
        text.copy_within(end..filled, 0);
        filled -= end;
    }
}
