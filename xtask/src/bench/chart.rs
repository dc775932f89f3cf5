//! Draws the headline results as a bar chart.

use super::report::{RowResult, format_duration, format_number};

const WIDTH: usize = 860;
const TOP: usize = 64;
const ROW_HEIGHT: usize = 50;
const BARS_LEFT: f64 = 230.0;
/// The length of each peer's bar. dexsmith's bar uses the same scale.
const PEER_BAR: f64 = 400.0;

const STYLE: &str = "
text { font: 13px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #59636e }
.title { font-size: 17px; font-weight: 600; fill: #1f2328 }
.job { font-size: 14px; fill: #1f2328 }
.ours { fill: #0969da; font-weight: 600 }
.peer { fill: #c8d1da }";

/// Returns an SVG image with a pair of bars for each of `results`.
pub fn draw(results: &[&RowResult], hardware: &str) -> String {
    let height = TOP + ROW_HEIGHT * results.len() + 8;
    let rows: String = results
        .iter()
        .enumerate()
        .map(|(index, result)| draw_bar_pair(result, TOP + ROW_HEIGHT * index))
        .collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>dexsmith's time beside other tools'</title>
<style>{STYLE}
</style>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text class="title" x="20" y="28">Time on a large app: shorter is better</text>
<text x="20" y="47">Each pair has its own scale. {}.</text>
{rows}</svg>
"##,
        escape(hardware)
    )
}

fn draw_bar_pair(result: &RowResult, top: usize) -> String {
    let draw_bar = |class: &str, top: usize, length: f64, label_class: &str, label: String| {
        format!(
            r#"<rect class="{class}" x="{BARS_LEFT}" y="{top}" width="{length:.1}" height="16"/><text{label_class} x="{:.1}" y="{}">{}</text>"#,
            BARS_LEFT + length + 8.0,
            top + 13,
            escape(&label)
        )
    };
    let speedup = result.speedup();
    let dexsmith_label = format!(
        "dexsmith {}, {}× as fast",
        format_duration(result.dexsmith_run.seconds),
        format_number(speedup)
    );
    let peer_label = format!("{} {}", result.row.baseline.name, format_duration(result.baseline.seconds));
    format!(
        "<text class=\"job\" x=\"20\" y=\"{}\">{}</text>\n{}\n{}\n",
        top + 22,
        escape(result.row.title),
        draw_bar("ours", top, PEER_BAR / speedup.max(1.0), r#" class="ours""#, dexsmith_label),
        draw_bar("peer", top + 18, PEER_BAR * speedup.min(1.0), "", peer_label)
    )
}

/// Converts the Markdown `text` to XML text.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('`', "")
}
