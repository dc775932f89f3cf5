//! Renders a control-flow graph as SVG.

use super::layout::{Layout, Point, Route, Size, compute_layout};
use super::{BasicBlock, ControlFlowGraph, Edge, EdgeKind, sanitize_line};

/// The maximum character width of common monospaced fonts at the size in [`FONT`].
const CHAR_WIDTH: f64 = 7.3;
const LINE_HEIGHT: f64 = 15.0;
const PADDING: f64 = 8.0;
const MARGIN: f64 = 20.0;
const CORNER_RADIUS: f64 = 10.0;
const FONT: &str = r#"font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12""#;

impl ControlFlowGraph {
    /// Renders the graph as a self-contained SVG image, without scripts or style sheets.
    pub fn to_svg(&self) -> String {
        let sizes: Vec<_> = self.blocks.iter().map(measure_block).collect();
        let labels: Vec<_> = self.edges.iter().map(|edge| (measure_text(&edge.label), LINE_HEIGHT)).collect();
        let layout = compute_layout(&sizes, &self.edges, &labels);
        let ((left, top), (right, bottom)) = compute_bounds(&layout, &sizes, &labels);
        let (x, y) = (left - MARGIN, top - MARGIN - 2.0 * LINE_HEIGHT);
        let (width, height) =
            ((right - left).max(measure_text(&self.method)) + 2.0 * MARGIN, bottom + MARGIN - y);
        let (size, title) = (format!(r#"width="{width:.0}" height="{height:.0}""#), escape_xml(&self.method));
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{x:.0} {y:.0} {width:.0} {height:.0}" {FONT} xml:space="preserve">
<title>{title}</title>
<rect x="{x:.0}" y="{y:.0}" {size} fill="#ffffff"/>
<text x="{left:.0}" y="{:.0}" font-weight="bold">{title}</text>
"##,
            top - LINE_HEIGHT
        );
        let routes = || self.edges.iter().zip(&layout.edges);
        svg.extend(routes().map(|(edge, route)| render_arrow(edge, route)));
        svg.extend(
            self.blocks
                .iter()
                .zip(layout.blocks.iter().zip(sizes))
                .map(|(block, (&corner, size))| render_block(block, corner, size)),
        );
        svg.extend(
            routes()
                .filter(|(edge, _)| !edge.label.is_empty())
                .map(|(edge, route)| render_label(edge, route.label)),
        );
        svg + "</svg>\n"
    }
}

fn escape_xml(text: &str) -> String {
    sanitize_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Estimates the rendered width of `text`. East Asian characters occupy two columns.
fn measure_text(text: &str) -> f64 {
    sanitize_line(text)
        .chars()
        .map(|character| if character < '\u{1100}' { CHAR_WIDTH } else { 2.0 * CHAR_WIDTH })
        .sum()
}

fn measure_block(block: &BasicBlock) -> Size {
    let text_width = block.lines.iter().map(|line| measure_text(line)).fold(8.0 * CHAR_WIDTH, f64::max);
    (text_width + 2.0 * PADDING, (block.lines.len() + 1) as f64 * LINE_HEIGHT + PADDING)
}

fn compute_bounds(layout: &Layout, sizes: &[Size], labels: &[Size]) -> (Point, Point) {
    let blocks = layout.blocks.iter().zip(sizes).flat_map(|(&(x, y), (w, h))| [(x, y), (x + w, y + h)]);
    let edges = layout.edges.iter().zip(labels).flat_map(|(Route { points, label: (x, y) }, (w, _))| {
        points.iter().copied().chain([(x - w / 2.0, *y), (x + w / 2.0, *y)])
    });
    blocks.chain(edges).fold(Default::default(), |(min, max): (Point, Point), (x, y)| {
        ((min.0.min(x), min.1.min(y)), (max.0.max(x), max.1.max(y)))
    })
}

fn render_block(block: &BasicBlock, (x, y): Point, (width, height): Size) -> String {
    let fill = if block.address == 0 { "#ddf4ff" } else { "#f6f8fa" };
    let mut svg = format!(
        r##"<g><rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="4" fill="{fill}" stroke="#8c959f"/>"##
    );
    for (row, line) in (1..).zip([&format!("+{:#x}", block.address)].into_iter().chain(&block.lines)) {
        let color = if line.starts_with([':', '+']) { "#6e7781" } else { "#1f2328" };
        let (x, y) = (x + PADDING, y + f64::from(row) * LINE_HEIGHT);
        svg += &format!("\n<text x=\"{x:.1}\" y=\"{y:.1}\" fill=\"{color}\">{}</text>", escape_xml(line));
    }
    svg + "</g>\n"
}

/// Returns the point at `distance` from `from` in the direction of `to`, but at most at the midpoint.
fn move_toward(from: Point, to: Point, distance: f64) -> Point {
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let fraction = (distance / dx.hypot(dy)).min(0.5);
    (from.0 + dx * fraction, from.1 + dy * fraction)
}

fn render_arrow(edge: &Edge, route: &Route) -> String {
    let &[.., previous, tip] = &route.points[..] else { return String::new() };
    let format_point = |(x, y): Point| format!("{x:.1},{y:.1}");
    let mut path = format!("M{}", format_point(route.points[0]));
    for &[from, corner, to] in route.points.array_windows() {
        let [enter, leave] = [from, to].map(|end| format_point(move_toward(corner, end, CORNER_RADIUS)));
        path += &format!(" L{enter} Q{} {leave}", format_point(corner));
    }
    let angle = (tip.1 - previous.1).atan2(tip.0 - previous.0);
    let [left, right] = [angle - 0.4, angle + 0.4]
        .map(|angle| format_point((tip.0 - 9.0 * angle.cos(), tip.1 - 9.0 * angle.sin())));
    let dashes = if edge.kind == EdgeKind::Exception { r#" stroke-dasharray="5 3""# } else { "" };
    let (tip, color) = (format_point(tip), edge.kind.color());
    format!(
        "<path d=\"{path} L{tip}\" fill=\"none\" stroke=\"{color}\" stroke-width=\"1.3\"{dashes}/>\
         <polygon points=\"{tip} {left} {right}\" fill=\"{color}\"/>\n"
    )
}

fn render_label(edge: &Edge, (x, y): Point) -> String {
    let (width, color, text) = (measure_text(&edge.label), edge.kind.color(), escape_xml(&edge.label));
    let (x, top, baseline) = (x - width / 2.0, y - LINE_HEIGHT / 2.0, y + 4.0);
    format!(
        "<rect x=\"{x:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{LINE_HEIGHT}\" fill=\"#ffffff\"/>\
         <text x=\"{x:.1}\" y=\"{baseline:.1}\" fill=\"{color}\">{text}</text>\n"
    )
}
