//! The results as a bar chart, fastest first.

use super::Row;

const LABELS: f64 = 290.0;
const LONGEST_BAR: f64 = 360.0;
const HEADING: usize = 44;
const LINE: usize = 24;

pub fn draw(rows: &[Row]) -> String {
    let (width, height) = (LABELS + LONGEST_BAR + 70.0, HEADING + LINE * rows.len() + 10);
    let scale = LONGEST_BAR / rows.iter().map(|row| row.ratio).fold(1.0, f64::max);
    let bar = |(index, row): (usize, &Row)| {
        let (top, length) = (HEADING + LINE * index, row.ratio * scale);
        let (label, baseline) = (row.job.replace('&', "&amp;").replace('<', "&lt;"), top + 14);
        format!(
            r##"<text x="{}" y="{baseline}" text-anchor="end">{label}</text>
<rect x="{LABELS}" y="{top}" width="{length:.1}" height="18" fill="#2a6fb0"/>
<text x="{:.1}" y="{baseline}">{:.1}×</text>
"##,
            LABELS - 8.0,
            LABELS + length + 6.0,
            row.ratio
        )
    };
    let bars: String = rows.iter().rev().enumerate().map(bar).collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-weight="bold">Times faster than SPIRV-Tools (CPU time, geometric mean over the modules)</text>
{bars}</svg>
"#
    )
}
