//! Samples a list that is too long to read completely: both ends, and the rows in the viewport.

use std::collections::BTreeSet;
use std::ops::Range;

use super::accessible::{Accessible, interface, parse_extents};
use super::application::AppConnection;
use crate::drivers::dbus::parse_body;
use crate::protocol::{DriverResult, Point, Rect, with_skipped_counts};

/// GTK 3 takes over 10 ms to find each row at the end of a list of 100,000.
const ROWS_AT_EACH_END: u32 = 8;
const MAX_VISIBLE_ROWS: u32 = 4000;
/// Some of the hit tests can hit a header, a scroll bar or the space below the last row.
const HIT_TEST_COUNT: i32 = 8;

pub struct SampledRow {
    pub object: Accessible,
    /// The number of rows between the previous sampled row and this row.
    pub skipped_before: u32,
}

pub fn sample_rows(
    connection: &mut AppConnection<'_>,
    list: &Accessible,
    list_parent: Option<&Accessible>,
    row_count: u32,
) -> DriverResult<Vec<SampledRow>> {
    let first_rows = 0..ROWS_AT_EACH_END;
    let last_rows = row_count.saturating_sub(ROWS_AT_EACH_END)..row_count;
    let visible_rows = estimate_visible_rows(connection, list, list_parent)?;
    let requested_indices: BTreeSet<_> = first_rows
        .chain(last_rows)
        .chain(visible_rows)
        .filter(|index| *index < row_count)
        .collect();
    let calls = requested_indices.iter().map(|index| {
        list.method_call(interface::ACCESSIBLE, "GetChildAtIndex", &index.cast_signed())
    });
    let replies = connection.call_all(&[list], calls)?;

    let (indices, objects): (Vec<_>, Vec<_>) = requested_indices
        .into_iter()
        .zip(replies)
        .filter_map(|(index, reply)| Some((index, list.parse_reference(&reply)?)))
        .unzip();
    tracing::trace!(row_count, sampled_count = objects.len(), "sampled a long list");
    let rows = objects.into_iter().zip(with_skipped_counts(indices));
    Ok(rows.map(|(object, (_, skipped_before))| SampledRow { object, skipped_before }).collect())
}

/// Returns the indices of the rows in the viewport, with a margin at both ends.
fn estimate_visible_rows(
    connection: &mut AppConnection<'_>,
    list: &Accessible,
    list_parent: Option<&Accessible>,
) -> DriverResult<Range<u32>> {
    // A Swing list is as tall as all of its rows, and its parent clips it.
    let clip = list_parent.unwrap_or(list);
    let replies = connection.call_all(&[list, clip], [list.extents_call(), clip.extents_call()])?;
    let extents = parse_extents(&replies[0]).zip(parse_extents(&replies[1]));
    let Some(viewport) =
        extents.and_then(|(list_area, clip_area)| list_area.intersection(clip_area))
    else {
        return Ok(0..0);
    };

    let indices = hit_test_rows(connection, list, viewport)?;
    let last = indices.iter().copied().max().unwrap_or(0);
    // A header is among the first children at every scroll position.
    let first = indices.into_iter().filter(|index| last - index < MAX_VISIBLE_ROWS).min();
    let first = first.unwrap_or(0);
    let margin = (last - first) / 4 + 2;
    Ok(first.saturating_sub(margin)..last.saturating_add(margin))
}

/// Returns the indices of the children of `list` at points from the top to the bottom of `viewport`.
fn hit_test_rows(
    connection: &mut AppConnection<'_>,
    list: &Accessible,
    viewport: Rect,
) -> DriverResult<Vec<u32>> {
    let calls = (0..HIT_TEST_COUNT).map(|step| {
        let x = if step < HIT_TEST_COUNT / 2 { 4 } else { viewport.width * 3 / 4 };
        let y = 2 + (viewport.height - 4) * step / (HIT_TEST_COUNT - 1);
        list.hit_test_call(viewport.origin().plus(Point { x, y }))
    });
    let replies = connection.call_all(&[list], calls)?;
    let mut rows: Vec<_> = replies.iter().filter_map(|reply| list.parse_reference(reply)).collect();
    rows.retain(|row| row != list);

    let mut indices = Vec::new();
    connection.call_each(
        &rows.iter().collect::<Vec<_>>(),
        |row| [row.method_call(interface::ACCESSIBLE, "GetIndexInParent", &())],
        |_, [reply]| {
            if let Some(index @ 0..) = parse_body::<i32>(reply) {
                indices.push(index.cast_unsigned());
            }
        },
    )?;
    Ok(indices)
}
