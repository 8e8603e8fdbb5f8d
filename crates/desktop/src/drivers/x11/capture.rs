//! Takes screenshots through shared memory, and tracks the changed area of the screen.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use belljar_common::LogError;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{AddressFamily, getsockname};
use x11rb::connection::Connection;
use x11rb::protocol::damage::{ConnectionExt as _, Damage, ReportLevel};
use x11rb::protocol::shm::{ConnectionExt as _, Seg};
use x11rb::protocol::xfixes::{ConnectionExt as _, Region};
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat, ImageOrder};

use super::display::XDisplay;
use crate::protocol::{DriverError, DriverResult, Rect, Screenshot};

const BYTES_PER_PIXEL: u8 = 4;
const ALL_PLANES: u32 = !0;

#[derive(Default)]
pub struct ScreenCapturer {
    shared_buffer: Option<SharedBuffer>,
    damage_tracker: Option<DamageTracker>,
}

impl ScreenCapturer {
    /// Returns the bounds of the pixels that were drawn since the last call.
    ///
    /// The first call returns the whole screen.
    pub fn take_damage(&mut self, display: &XDisplay) -> DriverResult<Option<Rect>> {
        let Some(DamageTracker { damage, region }) = self.damage_tracker else {
            self.damage_tracker = Some(DamageTracker::create(display)?);
            return Ok(Some(display.screen));
        };
        display.connection.damage_subtract(damage, x11rb::NONE, region)?;
        let extents = display.connection.xfixes_fetch_region(region)?.reply()?.extents;
        display.discard_events()?;
        let damaged_area = Rect {
            x: extents.x.into(),
            y: extents.y.into(),
            width: extents.width.into(),
            height: extents.height.into(),
        };
        Ok(damaged_area.intersection(display.screen))
    }

    /// Captures the part of `area` that is on the screen. The default is the whole screen.
    pub fn capture_screenshot(
        &mut self,
        display: &XDisplay,
        area: Option<Rect>,
    ) -> DriverResult<Screenshot> {
        let XDisplay { connection, root, .. } = display;
        let geometry = connection.get_geometry(*root)?.reply()?;
        if geometry.depth != 24 || connection.setup().image_byte_order != ImageOrder::LSB_FIRST {
            return Err(DriverError::failed(
                "screenshots require a little-endian X server with a color depth of 24 bits",
            ));
        }
        let screen =
            Rect { x: 0, y: 0, width: geometry.width.into(), height: geometry.height.into() };
        let Some(area) = area.unwrap_or(screen).intersection(screen) else {
            return Err(DriverError::failed("the area to capture is not on the screen"));
        };
        let x = i16::try_from(area.x).unwrap_or(0);
        let y = i16::try_from(area.y).unwrap_or(0);
        let width = u16::try_from(area.width).unwrap_or(0);
        let height = u16::try_from(area.height).unwrap_or(0);
        let format = ImageFormat::Z_PIXMAP;

        let screenshot = if let Some(buffer) = self.prepare_shared_buffer(display, screen)? {
            let segment = buffer.segment;
            connection
                .shm_get_image(*root, x, y, width, height, ALL_PLANES, format.into(), segment, 0)?
                .reply()?;
            let row_bytes = usize::from(width) * usize::from(BYTES_PER_PIXEL);
            Screenshot::from_bgrx(area, |first_row, rows| {
                buffer.memory.read_exact_at(rows, (first_row * row_bytes) as u64)
            })
        } else {
            let image = connection.get_image(format, *root, x, y, width, height, ALL_PLANES)?;
            let image = image.reply()?;
            let mut pixels = image.data.as_slice();
            Screenshot::from_bgrx(area, |_, rows| pixels.read_exact(rows))
        };
        screenshot.map_err(DriverError::failed)
    }

    /// Returns a buffer of the size of `screen`, or `None` if the server cannot share memory.
    fn prepare_shared_buffer(
        &mut self,
        display: &XDisplay,
        screen: Rect,
    ) -> DriverResult<Option<&SharedBuffer>> {
        if let Some(outdated) = self.shared_buffer.take_if(|buffer| buffer.screen != screen) {
            display.connection.shm_detach(outdated.segment)?;
        }
        if self.shared_buffer.is_none() {
            self.shared_buffer =
                SharedBuffer::attach(display, screen).log_error("share memory with the X server");
        }
        Ok(self.shared_buffer.as_ref())
    }
}

/// An MIT-SHM segment into which the server writes images.
struct SharedBuffer {
    /// The screen for which `memory` was sized.
    screen: Rect,
    segment: Seg,
    memory: File,
}

impl SharedBuffer {
    fn attach(display: &XDisplay, screen: Rect) -> Result<Self, Box<dyn Error>> {
        let connection = &display.connection;
        // Sending a file descriptor to a remote server would break the connection.
        if getsockname(connection.stream())?.address_family() != AddressFamily::UNIX {
            return Err("the connection is not a Unix socket".into());
        }
        let pixel_count =
            u64::from(screen.width.unsigned_abs()) * u64::from(screen.height.unsigned_abs());
        let memory = File::from(memfd_create("belljar-screen", MemfdFlags::CLOEXEC)?);
        memory.set_len(pixel_count * u64::from(BYTES_PER_PIXEL))?;
        let segment = connection.generate_id()?;
        connection.shm_attach_fd(segment, memory.try_clone()?, false)?.check()?;
        Ok(Self { screen, segment, memory })
    }
}

#[derive(Clone, Copy)]
struct DamageTracker {
    /// Accumulates the areas of the root window that are drawn.
    damage: Damage,
    /// Receives the accumulated areas.
    region: Region,
}

impl DamageTracker {
    fn create(display: &XDisplay) -> DriverResult<Self> {
        let connection = &display.connection;
        let damage = connection.generate_id().map_err(DriverError::failed)?;
        let region = connection.generate_id().map_err(DriverError::failed)?;
        connection.xfixes_query_version(2, 0)?.reply()?;
        connection.damage_query_version(1, 1)?.reply()?;
        connection.xfixes_create_region(region, &[])?;
        connection.damage_create(damage, display.root, ReportLevel::NON_EMPTY)?;
        Ok(Self { damage, region })
    }
}
