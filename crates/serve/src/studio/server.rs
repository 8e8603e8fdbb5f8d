//! Starts and stops Studio's HTTP server.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use belljar_common::{Context, Error, ErrorKind, Result};
use belljar_desktop::Desktop;

use super::http::build_router;
use super::state::StudioState;
use crate::async_runtime::build_async_runtime;

const TOKEN_BYTES: usize = 16;

/// Studio's HTTP server. It accepts connections once [`Self::serve`] is called.
pub struct Studio {
    listener: TcpListener,
    port: u16,
    state: Arc<StudioState>,
}

impl Studio {
    /// Listens on `port` of 127.0.0.1, or on a free port if `port` is `None`.
    pub fn bind(desktop: Desktop, port: Option<u16>) -> Result<Self> {
        let requested_port = port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, requested_port))
            .context(format_args!("listen on 127.0.0.1:{requested_port}"))?;
        let port = listener.local_addr().context("get Studio's listening address")?.port();
        let token = belljar_agent::generate_random_bytes::<TOKEN_BYTES>()
            .context("generate Studio's access token")?;
        tracing::info!(port, "Studio is listening");
        let state = Arc::new(StudioState::new(desktop, hex::encode(token)));
        Ok(Self { listener, port, state })
    }

    /// Returns the page's URL. It contains the access token, which grants control of the desktop.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.state.access_token)
    }

    /// Launches a program on the desktop, and adds the launch to the recording.
    pub fn launch_application(&self, command: Vec<String>) -> belljar_desktop::Result<()> {
        self.state.launch_application(command)
    }

    /// Serves requests until Ctrl-C, and then disposes of the desktop.
    pub fn serve(self) -> Result<()> {
        let Self { listener, state, .. } = self;
        let runtime = build_async_runtime()?;
        let capture_state = Arc::clone(&state);
        std::thread::Builder::new()
            .spawn(move || capture_state.frames.run_capture_loop(&capture_state.desktop))
            .context("start the screen capture thread")?;

        let serve_result = runtime.block_on(serve_until_interrupted(listener, Arc::clone(&state)));
        runtime.shutdown_background();
        if let Err(error) = state.desktop.dispose() {
            return Err(Error::new(ErrorKind::Internal, error.to_string()));
        }
        serve_result.context("serve Studio")
    }
}

async fn serve_until_interrupted(listener: TcpListener, state: Arc<StudioState>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    tokio::select! {
        result = axum::serve(listener, build_router(state)) => result,
        result = tokio::signal::ctrl_c() => result,
    }
}
