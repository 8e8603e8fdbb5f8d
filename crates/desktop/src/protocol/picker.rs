//! The helper job that reports the control under the pointer.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use belljar_common::LogError;
use serde_json::json;

use super::driver::Driver;
use super::geometry::Rect;
use super::node::{Node, States};
use super::tree::Tree;
use super::tree_query::TreeQuery;
use super::window::WindowList;

pub const PICKER_JOB_NAME: &str = "picker";

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const POLL_TIMEOUT: Duration = Duration::from_secs(2);

/// Writes one line of JSON every `POLL_INTERVAL`, until standard output is closed.
pub fn run_picker(driver: &mut impl Driver) -> io::Result<()> {
    loop {
        let start_time = Instant::now();
        driver.set_deadline(start_time + POLL_TIMEOUT);
        let window_list = driver
            .list_windows()
            .map_err(|error| io::Error::other(format!("cannot list the windows: {error}")))?;
        let control = find_node_under_pointer(driver, &window_list).map(|(node, bounds)| {
            json!({
                "ref": node.id.to_string(),
                "role": node.role,
                "name": node.name,
                "bounds": bounds,
            })
        });
        let report = json!({ "pointer": window_list.pointer, "control": control });
        writeln!(io::stdout(), "{report}")?;
        std::thread::sleep(POLL_INTERVAL.saturating_sub(start_time.elapsed()));
    }
}

/// Returns the smallest node under the pointer in the topmost window there, with its bounds.
fn find_node_under_pointer(
    driver: &mut impl Driver,
    window_list: &WindowList,
) -> Option<(Node, Rect)> {
    let pointer = window_list.pointer;
    let window = window_list
        .windows
        .iter()
        .filter(|window| window.is_top_level() && window.bounds.contains(pointer))
        .max_by_key(|window| window.layer)?;

    let query = TreeQuery { windows: vec![window.id], ..TreeQuery::default() };
    let mut trees = driver.read_trees(&query).log_error("read the trees")?;
    let nodes = trees.pop()?.log_error("read the window's tree")?;
    let tree = Tree::new([(window.id, nodes)]);

    let visible_nodes: Vec<_> =
        tree.nodes().iter().filter(|node| !node.is(States::HIDDEN)).collect();
    let ids: Vec<_> = visible_nodes.iter().map(|node| node.id).collect();
    let all_bounds = driver.read_bounds(&ids).log_error("read the bounds")?;
    // Among nodes of equal size, the last in document order is the innermost.
    let (node, bounds) = visible_nodes
        .into_iter()
        .zip(all_bounds)
        .filter_map(|(node, bounds)| Some((node, bounds?)))
        .filter(|(_, bounds)| bounds.contains(pointer))
        .rev()
        .min_by_key(|(_, bounds)| bounds.pixel_count())?;
    Some((node.clone(), bounds))
}
