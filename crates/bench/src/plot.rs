//! The results as a bar chart: how much of its allowance each figure takes.

use crate::report::Row;

const LABELS: f64 = 430.0;
/// The length of a bar that is exactly on its target. Bars are cut at twice that.
const TARGET: f64 = 200.0;
const LINE: usize = 22;

pub fn draw(rows: &[Row]) -> String {
    let bars: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((row.work.replace('`', ""), row.share_of_target()?)))
        .collect();
    let (width, height, mark) =
        (LABELS + 2.0 * TARGET + 60.0, (bars.len() + 2) * LINE, LABELS + TARGET);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="system-ui, sans-serif" font-size="13" fill="#222">
<title>Each figure as a share of what its target allows</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{mark}" y="18" text-anchor="middle">target (shorter is better)</text>
<path d="M{mark} 24V{height}" stroke="#888" stroke-dasharray="3"/>
"##
    );
    for (index, (work, share)) in bars.iter().enumerate() {
        let (y, length, colour) = (
            (index + 2) * LINE,
            share.min(2.0) * TARGET,
            if *share <= 1.0 { "#2b7bb9" } else { "#d9622b" },
        );
        svg += &format!(
            r#"<text x="{}" y="{y}" text-anchor="end">{work}</text><rect x="{LABELS}" y="{}" width="{length:.0}" height="14" fill="{colour}"/><text x="{:.0}" y="{y}">{:.0}%</text>"#,
            LABELS - 8.0,
            y - 12,
            LABELS + length + 5.0,
            share * 100.0
        );
        svg.push('\n');
    }
    svg + "</svg>\n"
}
