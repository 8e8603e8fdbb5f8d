//! The HTTP routes for the page's assets and its WebSocket, and their access control.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use subtle::ConstantTimeEq;

use super::session::handle_connection;
use super::state::StudioState;

const MAX_WEBSOCKET_MESSAGE_BYTES: usize = 1 << 20;

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

/// The path, the content type and the contents of each asset.
const ASSETS: &[(&str, &str, &str)] = &[
    ("", HTML, include_str!("assets/index.html")),
    ("studio.css", CSS, include_str!("assets/studio.css")),
    ("studio.js", JAVASCRIPT, include_str!("assets/studio.js")),
    ("connection.js", JAVASCRIPT, include_str!("assets/connection.js")),
    ("screen.js", JAVASCRIPT, include_str!("assets/screen.js")),
    ("throttle.js", JAVASCRIPT, include_str!("assets/throttle.js")),
    ("tree.js", JAVASCRIPT, include_str!("assets/tree.js")),
];

/// Even if a program's text were parsed as markup, it could not run a script or fetch a resource.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; frame-ancestors 'none'";

pub fn build_router(state: Arc<StudioState>) -> Router {
    let mut router = Router::new().route("/{token}/socket", get(upgrade_to_websocket));
    for &(path, content_type, contents) in ASSETS {
        let handler = move || async move { ([(header::CONTENT_TYPE, content_type)], contents) };
        router = router.route(&format!("/{{token}}/{path}"), get(handler));
    }
    let authorization = middleware::from_fn_with_state(Arc::clone(&state), authorize_request);
    router.layer(authorization).with_state(state)
}

async fn upgrade_to_websocket(
    State(state): State<Arc<StudioState>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade
        .max_message_size(MAX_WEBSOCKET_MESSAGE_BYTES)
        .max_frame_size(MAX_WEBSOCKET_MESSAGE_BYTES)
        .on_upgrade(|socket| handle_connection(socket, state))
}

/// Rejects an unauthorized request, and adds the security headers to any other response.
async fn authorize_request(
    State(state): State<Arc<StudioState>>,
    request: Request,
    next: Next,
) -> Response {
    if !is_authorized(&request, &state.access_token) {
        // The path is not logged, because it can contain the access token.
        tracing::warn!("rejected a request with an invalid host, origin or access token");
        let message = "Open the URL that `belljar studio` printed.\n";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    let security_headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (security_headers, next.run(request).await).into_response()
}

fn is_authorized(request: &Request, access_token: &str) -> bool {
    // Any site can make its own host name resolve to the loopback address (DNS rebinding). The
    // port is not checked, because it can be that of a tunnel.
    let host = get_header(request, header::HOST).unwrap_or_default();
    let host_name = host.rsplit_once(':').map_or(host, |(name, _port)| name);
    let is_loopback_host = matches!(host_name, "127.0.0.1" | "localhost");

    let is_same_origin = match get_header(request, header::ORIGIN) {
        Some(origin) => origin.strip_prefix("http://") == Some(host),
        // A browser always sends `Origin` with a WebSocket upgrade.
        None => get_header(request, header::UPGRADE).is_none(),
    };

    let request_token = request.uri().path().split('/').nth(1).unwrap_or_default();
    let has_valid_token = bool::from(request_token.as_bytes().ct_eq(access_token.as_bytes()));
    is_loopback_host && is_same_origin && has_valid_token
}

/// Returns the header's value, which is empty if it is not visible ASCII.
fn get_header(request: &Request, name: HeaderName) -> Option<&str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}
