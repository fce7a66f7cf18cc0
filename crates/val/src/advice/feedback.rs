//! The offsets, buffers and streams of transform feedback.

use crate::capture::{self, Capture};
use crate::facts::{Facts, Measures, has};
use crate::fault::Check;
use rustc_hash::FxHashMap;
use spirel_grammar::Capability;

pub fn check(facts: &Facts<'_>) {
    if !facts.has(Capability::TransformFeedback) {
        return;
    }
    let measures = Measures::new(facts);
    for entry in &facts.entry_points {
        let outputs = capture::outputs(facts, &measures, entry);
        let advise = |output: &Capture<'_>, outcome: Check| facts.advise(facts.index_of(output.variable), || outcome);
        let mut first_of_buffer = FxHashMap::default();
        for output in outputs.iter().filter(|output| output.offset.is_some()) {
            advise(output, alone(output));
            advise(output, in_buffer(output, first_of_buffer.entry(output.buffer).or_insert(output)));
        }
        for members in outputs.chunk_by(|a, b| a.variable == b.variable).filter(|members| members.len() > 1) {
            advise(&members[0], block(members));
        }
        let mut captured: Vec<_> = outputs.iter().filter(|output| output.offset.and(output.buffer).is_some()).collect();
        captured.sort_by_key(|output| (output.buffer, output.offset));
        for &[earlier, output] in captured.array_windows().filter(|[a, b]| a.buffer == b.buffer) {
            advise(output, apart(earlier, output));
        }
    }
}

fn alone(output: &Capture<'_>) -> Check {
    let (ty, offset) = (output.ty, output.offset.unwrap_or(0));
    let is_bound = output.buffer.and(output.stride).is_some();
    ensure!(is_bound, Feedback["Offset-04716"], "an output with an Offset needs XfbBuffer and XfbStride");
    let is_narrow = ty.holds(has::INT8 | has::INT16 | has::FLOAT16);
    ensure!(!is_narrow, Feedback["Offset-04692"], "only 32- and 64-bit scalars can be captured, but {ty} has others");
    let (unit, vuid) = if ty.holds(has::WIDE) { (8, "Offset-04687") } else { (4, "Offset-04691") };
    ensure!(
        offset % unit == 0,
        Feedback[vuid],
        "{ty} is captured at offset {offset}, which is not a multiple of {unit}"
    );
    Ok(())
}

fn in_buffer(output: &Capture<'_>, first: &Capture<'_>) -> Check {
    let (Some(buffer), other) = (output.buffer, first.variable) else { return Ok(()) };
    let agree = output.stride == first.stride;
    ensure!(agree, Feedback["XfbBuffer-04693"], "%{other} gives buffer {buffer} another XfbStride");
    ensure!(
        output.stream == first.stream,
        Feedback["Stream-04694"],
        "buffer {buffer} takes stream {} from %{other}, so it cannot take stream {}",
        first.stream,
        output.stream
    );
    Ok(())
}

fn block(members: &[Capture<'_>]) -> Check {
    let mut buffers = members.iter().filter_map(|member| member.buffer);
    let first = buffers.next();
    ensure!(
        buffers.all(|buffer| Some(buffer) == first),
        Feedback["XfbBuffer-04697"],
        "a block's members must have one XfbBuffer"
    );
    let captured = members.iter().filter(|member| member.offset.is_some());
    if captured.clone().any(|member| member.ty.holds(has::WIDE)) {
        let start = captured.clone().find_map(|member| member.offset).unwrap_or(0);
        ensure!(
            start % 8 == 0,
            Feedback["Offset-04690"],
            "a block with 64-bit members must start at a multiple of 8, not at {start}"
        );
        let size = captured.map(Capture::end).max().unwrap_or(0) - u64::from(start);
        ensure!(
            size % 8 == 0,
            Feedback["Offset-04689"],
            "a block with 64-bit members must take a multiple of 8 bytes, not {size}"
        );
    }
    Ok(())
}

fn apart(earlier: &Capture<'_>, output: &Capture<'_>) -> Check {
    let (offset, end) = (output.offset.unwrap_or(0), earlier.end());
    ensure!(
        u64::from(offset) >= end,
        Feedback["XfbBuffer-04696"],
        "this is captured at offset {offset}, but %{} takes the buffer's bytes up to {end}",
        earlier.variable
    );
    Ok(())
}
