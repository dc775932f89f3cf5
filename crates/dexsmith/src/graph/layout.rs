//! Computes the coordinates of blocks and the routes of edges.
//!
//! A layered layout is the most readable, but takes superlinear time. A graph that is too large for it is
//! laid out in one column, in code order, with the jumps in lanes beside the blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use dagre::graph::GraphOptions;
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

use super::{Edge, EdgeKind};
use crate::limits::{MAX_LAYERED_ITEMS, MAX_LAYERED_SPAN, MAX_LAYERED_WIDTH};

/// The stack size of the layout thread, since the layered algorithm recurses once for each node.
const STACK_SIZE: usize = 64 << 20;

const ROW_GAP: f64 = 18.0;
const LANE_WIDTH: f64 = 7.0;

pub(super) type Point = (f64, f64);
pub(super) type Size = (f64, f64);
type Rectangle = (Point, Size);

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// The top left corner of each block.
    pub blocks: Vec<Point>,
    pub edges: Vec<Route>,
}

#[derive(Debug)]
pub(super) struct Route {
    pub points: Vec<Point>,
    /// The center of the label.
    pub label: Point,
}

pub(super) fn compute_layout(blocks: &[Size], edges: &[Edge], labels: &[Size]) -> Layout {
    let is_small = blocks.len() + edges.len() <= MAX_LAYERED_ITEMS
        && estimate_layer_crossings(blocks.len(), edges) <= MAX_LAYERED_SPAN;
    let run_with_large_stack = || {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
            thread.spawn_scoped(scope, || compute_layered_layout(blocks, edges, labels)).ok()?.join().ok()?
        })
    };
    (is_small && !blocks.is_empty())
        .then(run_with_large_stack)
        .flatten()
        .unwrap_or_else(|| compute_column_layout(blocks, edges, labels))
}

/// Estimates how many layers `edges` cross in total, by assigning each block to the layer below its lowest
/// predecessor.
fn estimate_layer_crossings(block_count: usize, edges: &[Edge]) -> usize {
    let successors = |block| edges.iter().filter(move |edge| edge.from == block).map(|edge| edge.to);
    let (mut is_visited, mut postorder) = (vec![false; block_count], Vec::new());
    let mut stack: Vec<_> = (0..block_count).rev().map(|block| (block, false)).collect();
    while let Some((block, is_finished)) = stack.pop() {
        if is_finished {
            postorder.push(block);
        } else if !std::mem::replace(&mut is_visited[block], true) {
            stack.push((block, true));
            stack.extend(successors(block).map(|to| (to, false)));
        }
    }
    let mut layers = vec![0_usize; block_count];
    for &block in postorder.iter().rev() {
        is_visited[block] = false;
        successors(block)
            .filter(|&to| is_visited[to])
            .for_each(|to| layers[to] = layers[to].max(layers[block] + 1));
    }
    edges.iter().map(|edge| layers[edge.from].abs_diff(layers[edge.to])).sum()
}

fn compute_layered_layout(blocks: &[Size], edges: &[Edge], labels: &[Size]) -> Option<Layout> {
    let node_name = |index: usize| format!("n{index:04}");
    let mut graph =
        dagre::graph::Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: false });
    for (index, &(width, height)) in blocks.iter().enumerate() {
        graph.set_node(node_name(index), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    for (index, (edge, &(width, height))) in edges.iter().zip(labels).enumerate() {
        let weight = if edge.kind == EdgeKind::Exception { 1 } else { 4 };
        let label = EdgeLabel { width, height, weight, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(node_name(edge.from), node_name(edge.to), Some(label), Some(&node_name(index)));
    }
    let options = LayoutOptions { nodesep: 30.0, edgesep: 12.0, ranksep: 36.0, ..LayoutOptions::default() };
    dagre::layout(&mut graph, Some(options));

    let corner = |(index, (width, height)): (usize, &Size)| {
        let node = graph.node(&node_name(index))?;
        Some((node.x? - width / 2.0, node.y? - height / 2.0))
    };
    let corners: Vec<_> = blocks.iter().enumerate().map(corner).collect::<Option<_>>()?;
    if corners.iter().any(|&(x, _)| x > MAX_LAYERED_WIDTH) {
        return None;
    }
    let rectangles: Vec<_> = corners.iter().copied().zip(blocks.iter().copied()).collect();
    let route = |(index, edge): (usize, &Edge)| {
        if edge.from == edge.to {
            let ((x, y), (width, height)) = (corners[edge.from], blocks[edge.from]);
            let (right, middle) = (x + width, y + height / 2.0);
            let points = [(0.0, 10.0), (ROW_GAP, 10.0), (ROW_GAP, -10.0), (0.0, -10.0)];
            let points = points.map(|(x, y)| (right + x, middle + y)).into();
            return Some(Route { points, label: (right + ROW_GAP + 2.0 + labels[index].0 / 2.0, middle) });
        }
        let edge_layout = graph.edge(&node_name(edge.from), &node_name(edge.to), Some(&node_name(index)))?;
        let [_, waypoints @ .., _] = &edge_layout.points[..] else { return None };
        let waypoints: Vec<_> = waypoints.iter().map(|point| (point.x, point.y)).collect();
        let points =
            route_around_blocks(rectangles[edge.from], &waypoints, rectangles[edge.to], &rectangles)?;
        Some(Route { label: edge_layout.x.zip(edge_layout.y).unwrap_or(points[0]), points })
    };
    Some(Layout { edges: edges.iter().enumerate().map(route).collect::<Option<_>>()?, blocks: corners })
}

/// Computes the points of an edge from `source` through `waypoints` to `target`. The layout library aims
/// edges at the centers of blocks, so they would cut through adjacent blocks; this route crosses each layer
/// vertically.
fn route_around_blocks(
    source: Rectangle,
    waypoints: &[Point],
    target: Rectangle,
    rectangles: &[Rectangle],
) -> Option<Vec<Point>> {
    let center_y = |((_, y), (_, height)): Rectangle| y + height / 2.0;
    let layer_half_height = |y: f64| {
        let layer = rectangles.iter().filter(|&&rectangle| (center_y(rectangle) - y).abs() < 1.0);
        layer.map(|(_, (_, height))| height / 2.0 + LANE_WIDTH).fold(0.0, f64::max)
    };
    let direction = (center_y(target) - center_y(source)).signum();
    let compute_stub = |rectangle: Rectangle, waypoint: &Point, direction: f64| {
        let (((left, _), (width, height)), y) = (rectangle, center_y(rectangle));
        let relative_offset = (waypoint.0 - left - width / 2.0) / width;
        let x = left + width / 2.0 + (width / 2.0 - LANE_WIDTH) * (2.0 * relative_offset).tanh();
        [(x, y + direction * height / 2.0), (x, y + direction * layer_half_height(y))]
    };
    let mut points = compute_stub(source, waypoints.first()?, direction).to_vec();
    points.extend(waypoints.iter().flat_map(|&(x, y)| {
        [(x, y - direction * layer_half_height(y)), (x, y + direction * layer_half_height(y))]
    }));
    points.extend(compute_stub(target, waypoints.last()?, -direction).into_iter().rev());
    points.dedup();
    Some(points)
}

/// Lays out the blocks in one column. Below each block, every outgoing edge has a row for its label. From
/// there the edge continues straight down, or along a lane on the left.
fn compute_column_layout(blocks: &[Size], edges: &[Edge], labels: &[Size]) -> Layout {
    let (mut layout, mut rows, mut y) = (Layout::default(), Vec::with_capacity(edges.len()), 0.0);
    for (index, &(_, height)) in blocks.iter().enumerate() {
        layout.blocks.push((0.0, y));
        y += height;
        while edges.get(rows.len()).is_some_and(|edge| edge.from == index) {
            y += ROW_GAP;
            rows.push(y);
        }
        y += ROW_GAP;
    }
    let lanes = assign_lanes(edges);
    for (index, edge) in edges.iter().enumerate() {
        let (bottom, top) = (layout.blocks[edge.from].1 + blocks[edge.from].1, layout.blocks[edge.to].1);
        let (row, lane) = (rows[index], -ROW_GAP - LANE_WIDTH * lanes[index] as f64);
        let points = match edge.to == edge.from + 1 {
            true => vec![(2.0 * LANE_WIDTH, bottom), (2.0 * LANE_WIDTH, top)],
            false => vec![
                (LANE_WIDTH, bottom),
                (LANE_WIDTH, row),
                (lane, row),
                (lane, top + LANE_WIDTH),
                (0.0, top + LANE_WIDTH),
            ],
        };
        layout.edges.push(Route { points, label: (3.0 * LANE_WIDTH + labels[index].0 / 2.0, row) });
    }
    layout
}

/// Assigns to each jump the innermost lane that is free alongside all blocks that it spans.
fn assign_lanes(edges: &[Edge]) -> Vec<usize> {
    let jumps = edges.iter().enumerate().filter(|(_, edge)| edge.to != edge.from + 1);
    let mut spans: Vec<_> =
        jumps.map(|(index, edge)| (edge.from.min(edge.to), edge.from.max(edge.to), index)).collect();
    spans.sort_unstable();
    let (mut lanes, mut occupied_lanes, mut free_lanes) =
        (vec![0; edges.len()], BinaryHeap::new(), BinaryHeap::new());
    for (start, end, index) in spans {
        while let Some(&Reverse((_, lane))) =
            occupied_lanes.peek().filter(|Reverse((last_block, _))| *last_block < start)
        {
            occupied_lanes.pop();
            free_lanes.push(Reverse(lane));
        }
        lanes[index] = free_lanes.pop().map_or(occupied_lanes.len(), |Reverse(lane)| lane);
        occupied_lanes.push(Reverse((end, lanes[index])));
    }
    lanes
}
