//! Lines up two sequences in about linear time. A longest common subsequence would be quadratic
//! where a pass has rewritten a large function.

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::ops::Range;

/// Stretches up to this long get the best alignment; longer ones are first cut at anchors.
const EXACT: usize = 400;
/// How often a stretch is cut again, which bounds the work on each item.
const DEEPEST: usize = 12;

pub(super) type Pair = (usize, usize);

/// Increasing pairs of positions with equal tokens. Each level gives both sequences, with coarser
/// tokens than the level before, and fills the gaps that it left.
pub(super) fn align(levels: &[[Vec<u64>; 2]]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for [a, b] in levels {
        let mut work: Vec<_> = gaps(&pairs, 0..a.len(), 0..b.len()).map(|(left, right)| (left, right, 0)).collect();
        while let Some((mut left, mut right, depth)) = work.pop() {
            while !left.is_empty() && !right.is_empty() && a[left.start] == b[right.start] {
                pairs.extend(left.next().zip(right.next()));
            }
            while !left.is_empty() && !right.is_empty() && a[left.end - 1] == b[right.end - 1] {
                pairs.extend(left.next_back().zip(right.next_back()));
            }
            if left.is_empty() || right.is_empty() || depth == DEEPEST {
                continue;
            }
            let (ours, theirs) = (&a[left.clone()], &b[right.clone()]);
            let is_short = ours.len() + theirs.len() <= EXACT;
            let found = if is_short { common_subsequence(ours, theirs) } else { anchors(ours, theirs) };
            let start = pairs.len();
            pairs.extend(found.iter().map(|(i, j)| (left.start + i, right.start + j)));
            if !is_short && !found.is_empty() {
                work.extend(gaps(&pairs[start..], left, right).map(|(left, right)| (left, right, depth + 1)));
            }
        }
        pairs.sort_unstable();
    }
    pairs
}

/// The stretches before, between and after `pairs`: one more than there are pairs.
pub(super) fn gaps(
    pairs: &[Pair],
    left: Range<usize>,
    right: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let starts = [(left.start, right.start)].into_iter().chain(pairs.iter().map(|(i, j)| (i + 1, j + 1)));
    let ends = pairs.iter().copied().chain([(left.end, right.end)]);
    starts.zip(ends).map(|(start, end)| (start.0..end.0, start.1..end.1))
}

fn common_subsequence(a: &[u64], b: &[u64]) -> Vec<Pair> {
    let runs = capture_diff_slices(Algorithm::Myers, a, b).into_iter().filter(|op| matches!(op, DiffOp::Equal { .. }));
    runs.flat_map(|run| run.old_range().zip(run.new_range())).collect()
}

/// Pairs the occurrences of the most telling tokens in order, and keeps the most that do not cross.
fn anchors(a: &[u64], b: &[u64]) -> Vec<Pair> {
    #[derive(Default)]
    struct Seen {
        counts: [usize; 2],
        /// The first position in `b` that is not paired yet.
        next: Option<usize>,
    }
    let (mut seen, mut later) = (FxHashMap::<u64, Seen>::default(), vec![None; b.len()]);
    for (j, token) in b.iter().enumerate().rev() {
        let seen = seen.entry(*token).or_default();
        seen.counts[1] += 1;
        later[j] = seen.next.replace(j);
    }
    for token in a {
        seen.entry(*token).and_modify(|seen| seen.counts[0] += 1);
    }
    // A token that is as frequent on both sides has probably not been touched.
    let doubt = |[ours, theirs]: [usize; 2]| if ours == theirs { 0 } else { ours.max(theirs).ilog2() };
    let least = seen.values().filter(|seen| seen.counts[0] > 0).map(|seen| doubt(seen.counts)).min();
    let candidates = a.iter().enumerate().filter_map(|(i, token)| {
        let seen = seen.get_mut(token).filter(|seen| Some(doubt(seen.counts)) == least)?;
        let j = seen.next?;
        seen.next = later[j];
        Some((i, j))
    });
    longest_increasing(&candidates.collect::<Vec<_>>())
}

fn longest_increasing(pairs: &[Pair]) -> Vec<Pair> {
    let (mut tails, mut before) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, pair) in pairs.iter().enumerate() {
        let length = tails.partition_point(|&tail| pairs[tail].1 < pair.1);
        before.push(length.checked_sub(1).map(|shorter| tails[shorter]));
        if length == tails.len() { tails.push(index) } else { tails[length] = index }
    }
    let chain = std::iter::successors(tails.last().copied(), |&index| before[index]);
    let mut chain: Vec<Pair> = chain.map(|index| pairs[index]).collect();
    chain.reverse();
    chain
}
