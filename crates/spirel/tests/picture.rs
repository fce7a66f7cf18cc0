//! `spirel run --png`.

use std::io::Cursor;
use std::process::Command;

#[test]
fn a_fragment_shader_draws_its_first_colour_output() {
    let shader = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/run/quads.spvasm");
    let run =
        Command::new(env!("CARGO_BIN_EXE_spirel")).args(["run", shader, "--size=3x2", "--png=-"]).output().unwrap();
    let mut reader = png::Decoder::new(Cursor::new(run.stdout)).read_info().unwrap();
    let mut pixels = [0; 3 * 2 * 4];
    let frame = reader.next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height), (3, 2));
    // Red is the row plus a half, and the second and last fragments are discarded.
    assert_eq!([0, 1, 2, 3, 4, 5].map(|pixel| pixels[4 * pixel]), [128, 0, 128, 255, 255, 0]);
    assert_eq!(pixels[4..8], [0; 4]);
}
