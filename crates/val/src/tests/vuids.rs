//! Every VUID on SPIR-V and on built-ins is either reported for a case or listed in `tests/unchecked_vuids.txt`.

use super::{OUTCOMES, verdict};
use spirel_grammar::OperandKind;
use std::collections::BTreeSet;
use std::sync::LazyLock;

fn named_in(text: &str) -> impl Iterator<Item = String> {
    text.split(['(', ')', ' ', '\n']).filter(|word| word.starts_with("VUID-")).map(String::from)
}

/// What is reported when each built-in gets a wrong type, in stages and storage classes both right and wrong.
pub static OF_BUILT_INS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let places = [
        "Vertex Input",
        "Vertex Private",
        "Fragment Output",
        "Fragment Input",
        "GLCompute Input",
        "TessellationControl Input",
        "TessellationEvaluation Output",
        "MeshNV Input",
        "MeshNV Output",
        "MeshEXT Output",
        "Geometry Private",
    ];
    let mut found = BTreeSet::new();
    for built_in in OperandKind::BuiltIn.enumerants().entries().iter().map(|entry| entry.name()) {
        for (stage, class) in places.iter().filter_map(|place| place.split_once(' ')) {
            let variable = format!("%{built_in}_{class}_v2double");
            let case = format!("{stage} -Kernel; OpCopyObject %ptr_{class}_v2double {variable}");
            found.extend(named_in(&verdict("", &case).join("\n")));
        }
    }
    found
});

#[test]
fn every_vuid_is_checked_or_has_a_reason() {
    let mut reported: BTreeSet<String> = OF_BUILT_INS.clone();
    reported.extend(OUTCOMES.iter().flat_map(|(_, outcome)| named_in(outcome)));
    let all: BTreeSet<String> = named_in(include_str!("../generated/vuids.txt")).collect();
    // A paragraph gives a reason, and then the numbers that it holds for.
    let paragraphs = include_str!("../../tests/unchecked_vuids.txt").split("\n\n");
    let listed = paragraphs.flat_map(|paragraph| {
        assert!(paragraph.starts_with("# "), "no reason for {paragraph}");
        paragraph.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
    });
    let mut listed: BTreeSet<&str> = listed.collect();
    // A number outlasts the rest of its VUID.
    let number = |vuid: &String| vuid.rsplit('-').next().unwrap().to_string();
    let (reported, mut faults): (BTreeSet<String>, _) = (reported.iter().map(number).collect(), Vec::new());
    for vuid in &all {
        match (reported.contains(&number(vuid)), listed.remove(number(vuid).as_str())) {
            (false, false) => faults.push(format!("{vuid} has neither a case nor a reason")),
            (true, true) => faults.push(format!("{vuid} is reported, so it needs no reason")),
            _ => {}
        }
    }
    faults.extend(listed.iter().map(|number| format!("{number} is not the number of a VUID")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
