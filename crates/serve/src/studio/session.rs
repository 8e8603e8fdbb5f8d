//! The WebSocket connection of one open page.

use std::sync::{Arc, mpsc};

use axum::extract::ws::{Message, WebSocket};
use belljar_common::LogError;
use tokio::sync::broadcast::error::RecvError;

use super::requests::RequestHandler;
use super::state::StudioState;

/// The connection is closed when more requests than this are waiting.
const MAX_QUEUED_REQUESTS: usize = 4096;
const MAX_QUEUED_RESPONSES: usize = 16;

/// Sends frames to the page and executes its requests in order, until the connection is closed.
pub async fn handle_connection(mut socket: WebSocket, state: Arc<StudioState>) {
    tracing::debug!("a page has connected");
    let (request_sender, request_receiver) = mpsc::sync_channel::<String>(MAX_QUEUED_REQUESTS);
    let (response_sender, mut response_receiver) = tokio::sync::mpsc::channel(MAX_QUEUED_RESPONSES);
    let mut frames = state.frames.subscribe();
    let mut handler = RequestHandler::new(Arc::clone(&state));
    tokio::task::spawn_blocking(move || {
        for request in request_receiver {
            let response = handler.handle_message(&request);
            response_sender.blocking_send(response).log_error("queue a response for the page");
        }
        // A page that disconnects during a drag must not leave the button down.
        handler.release_mouse_button().log_error("release the mouse button");
    });

    loop {
        let outgoing_message = tokio::select! {
            incoming_message = socket.recv() => match incoming_message {
                Some(Ok(Message::Text(request))) => {
                    let queue_result = request_sender.try_send(request.as_str().into());
                    if queue_result.log_error("queue a request of the page").is_none() {
                        break;
                    }
                    continue;
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                Some(Ok(Message::Binary(_) | Message::Close(_))) | None => break,
                Some(Err(error)) => {
                    tracing::debug!(%error, "cannot receive a message from the page");
                    break;
                }
            },
            Some(response) = response_receiver.recv() => Message::text(response),
            frame = frames.recv() => match frame {
                Ok(frame) => Message::Binary(frame),
                Err(RecvError::Lagged(missed_frame_count)) => {
                    tracing::debug!(missed_frame_count, "requesting a full frame for a slow page");
                    frames = state.frames.subscribe();
                    continue;
                }
                Err(RecvError::Closed) => break,
            },
        };
        if socket.send(outgoing_message).await.log_error("send a message to the page").is_none() {
            break;
        }
    }
    tracing::debug!("a page has disconnected");
}
