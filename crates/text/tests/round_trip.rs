//! Words survive a trip through text, and damaged text gets an error.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spirel_binary::Module;
use spirel_text::{AssembleOptions, DisassembleOptions, FriendlyNames, assemble, disassemble, render_inst};

fn words(text: impl AsRef<[u8]>) -> Vec<u32> {
    assemble(text.as_ref(), &AssembleOptions::default()).unwrap()
}

fn literal(ty: &str, text: &str) -> Option<u32> {
    let listing = format!("%t = {ty} %c = OpConstant %t {text}");
    assemble(listing.as_bytes(), &AssembleOptions::default()).ok()?.pop()
}

const SHADER: &str = "; Version: 1.3
OpCapability Shader
%glsl = OpExtInstImport \"GLSL.std.450\"
OpName %main \"ma\\\"in\\\\ ; \u{4e16}\u{754c}\"
%int = OpTypeInt 64 1 ; a comment
%one = OpConstant %int -1
%sum = OpSpecConstantOp %int IAdd %one %one
%main = OpFunction %int Inline|Pure %type
%start = OpLabel
%abs = OpExtInst %int %glsl SAbs %one
OpStore %pointer %abs Volatile|Aligned 8
OpSelectionMerge %end None
OpSwitch %abs %end 0x100000000 %start
%end = OpLabel
OpReturn
OpFunctionEnd
";

#[test]
fn every_bit_pattern_of_a_float_comes_back() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let small = ["8 Float8E4M3EXT", "8 Float8E5M2EXT", "8 Float8UnsignedE8M0EXT", "8 MXInt8EXT", "6 Float6E2M3EXT"];
    for ty in ["16", "32", "64", "16 BFloat16KHR", "6 Float6E3M2EXT", "4 Float4E2M1EXT"].into_iter().chain(small) {
        let width: u32 = ty.split(' ').next().unwrap().parse().unwrap();
        let mut text = format!("%t = OpTypeFloat {ty}\n");
        for index in 0..if width <= 8 { 1 << width } else { 2000 } {
            let shift = 64 - width + if index % 4 == 0 { rng.random_range(0..width) } else { 0 };
            let bits = if width <= 8 { index } else { rng.random::<u64>() >> shift };
            let high = if width == 64 { (bits >> 32).to_string() } else { String::new() };
            text += &format!("%c{index} = OpConstant %t !{} {high}\n", bits as u32);
        }
        let module = Module::parse(words(text)).unwrap();
        assert!(words(disassemble(&module, &DisassembleOptions::default())) == module.words(), "{ty}");
    }
}

#[test]
fn literals_have_their_bits_or_are_refused() {
    let table = [
        ("OpTypeInt 16 1", "0xffff", Some(0xffff_ffff)),
        ("OpTypeInt 16 1", "-32768", Some(0xffff_8000)),
        ("OpTypeInt 16 1", "32768", None),
        ("OpTypeInt 8 0", "010", Some(8)),
        ("OpTypeInt 32 0", "-1", None),
        ("OpTypeFloat 32", "0.1", Some(0.1f32.to_bits())),
        ("OpTypeFloat 32", "0x1.8p+128", Some(0x7fc0_0000)),
        ("OpTypeFloat 32", "1e39", None),
        ("OpTypeFloat 32", "inf", None),
        ("OpTypeFloat 16", "65519", Some(0x7bff)),
        ("OpTypeFloat 16", "65536", None),
        ("OpTypeFloat 16", "0x1p-24", Some(1)),
        ("OpTypeFloat 8 Float8E4M3EXT", "384", Some(0x7c)),
        ("OpTypeFloat 8 Float8E4M3EXT", "0x1p9", None),
        ("OpTypeFloat 4 Float4E2M1EXT", "4", Some(6)),
        ("OpTypeFloat 4 Float4E2M1EXT", "6.5", None),
        ("OpTypeFloat 8 Float8UnsignedE8M0EXT", "3", None),
        ("OpTypeFloat 8 MXInt8EXT", "-2", Some(0x80)),
    ];
    for (ty, text, bits) in table {
        assert_eq!(literal(ty, text), bits, "{text} as {ty}");
    }
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let saved = format!("\u{feff}{}", SHADER.replace('\n', "\r\n").replace(" = ", "\t=\t"));
    assert_eq!(words(saved), words(SHADER));
    assert_eq!(words(SHADER.replace('\n', "\r") + "\0"), words(SHADER));
    assert!(assemble(b"OpNop ; cut \0 here\nOpNop", &AssembleOptions::default()).is_err());
    assert_eq!(words(SHADER)[1], 0x0001_0300);
}

#[test]
fn clashing_names_stay_distinct() {
    let text = r#"OpName %a "x" OpName %b "x_0" OpName %c "x" OpName %d "5" %e = OpLabel %f = OpLabel OpName %g "6""#;
    let module = Module::parse(words(text)).unwrap();
    let names = FriendlyNames::new(&module);
    assert_eq!([1, 2, 3, 4, 5, 6, 7].map(|id| names.name(id)), ["x", "x_0", "x_1", "5", "5_0", "6", "6_0"]);
    assert_eq!(render_inst(module.inst(4), &names), "%5_0 = OpLabel");
}

#[test]
fn damaged_text_is_refused_in_place_or_round_trips() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let everything =
        DisassembleOptions { nested_indent: true, offsets: true, comments: true, ..DisassembleOptions::default() };
    for _ in 0..3000 {
        let mut text = SHADER.as_bytes()[..SHADER.len() - rng.random_range(0..2) * rng.random_range(0..300)].to_vec();
        for _ in 0..rng.random_range(0..3) {
            let (at, bytes) = (rng.random_range(0..text.len()), b"%\"\\=!-x9 \n\0\xff;(|");
            text[at] = bytes[rng.random_range(0..bytes.len())];
        }
        match assemble(&text, &AssembleOptions::default()).map(Module::parse) {
            Err(error) => assert!(error.render("in", &text, false).contains(&format!("in:{}", error.line))),
            Ok(Ok(module)) if !text.contains(&b'!') => {
                assert_eq!(words(disassemble(&module, &everything)), module.words())
            }
            Ok(_) => {}
        }
    }
}

#[test]
fn parts_give_the_same_words_or_none() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let plain = ["%a# = OpUndef %t\r\n", "OpStore %a#\n%# Aligned 4 ; OpNop\n", "; \"\n", "%# = OpLoad %t %a#\n"];
    let awkward = ["OpName %# \"\nOpNop\n%a = \"\n", "%# =\nOpLabel\n", "%#\n= OpLabel\n", "!1\n2\nOpNop\n"];
    let mut agreed = 0;
    for round in 0..12 {
        let lines = [&plain[..], &awkward[..round % 3 * 2]].concat();
        let line = |_| lines[rng.random_range(0..lines.len())].replace('#', &rng.random_range(1..999).to_string());
        let text = format!("\u{feff}; Version: 1.2\n{}", (0..5000).map(line).collect::<String>());
        if let Some(found) = spirel_text::assemble_in_parts(text.as_bytes(), text.len(), &Default::default()) {
            assert!(found == words(&text), "round {round}");
            agreed += 1;
        }
    }
    assert!((4..12).contains(&agreed), "{agreed}");
}
