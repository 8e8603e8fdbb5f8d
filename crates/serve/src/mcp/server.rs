//! The MCP server. No other file depends on the `rmcp` crate.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_desktop::{Cancellation, DesktopOptions};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{mpsc, watch};

use super::tool::{ToolContext, ToolOutput, ToolResult};
use super::tool_table::TOOLS;
use super::truncate::truncate_result;
use crate::async_runtime::build_async_runtime;
use crate::stdio_transport::{ErrorCode, receive_message, send_error, send_message};

const MAX_QUEUED_MESSAGES: usize = 16;
const INSTRUCTIONS: &str = "Commands and desktop programs run in a sandbox. Only writes to the \
    project directory reach the host; other writes stay in the box, and credentials are hidden. \
    For a desktop program, call desktop_launch, then act on the refs from desktop_tree.";

/// Serves on the standard streams until standard input is closed.
///
/// No tool can change the policy in `options`.
pub fn serve(project_directory: PathBuf, options: DesktopOptions) -> Result<()> {
    let context = Arc::new(ToolContext::new(project_directory, options)?);
    let (message_sender, message_receiver) = mpsc::channel(MAX_QUEUED_MESSAGES);
    let (disconnect_sender, disconnect_receiver) = watch::channel(());
    let read_input = move || {
        forward_messages(&message_sender);
        drop(disconnect_sender);
    };
    std::thread::Builder::new().spawn(read_input).context("start the input thread")?;

    let server = McpServer { context, disconnect_receiver };
    build_async_runtime()?.block_on(async {
        let service = server.serve(StdioTransport { message_receiver }).await.map_err(|error| {
            let message = format!("the MCP client did not initialize the session: {error}");
            Error::new(ErrorKind::InvalidInput, message)
        })?;
        service.waiting().await.log_error("wait for the MCP service");
        Ok(())
    })
}

fn forward_messages(sender: &mpsc::Sender<RxJsonRpcMessage<RoleServer>>) {
    while let Some(json) = receive_message() {
        let id = json["id"].clone();
        match serde_json::from_value(json) {
            Ok(message) => {
                sender.blocking_send(message).log_error("queue an MCP message");
            }
            Err(error) => {
                let message = format!("invalid Model Context Protocol message: {error}");
                send_error(&id, ErrorCode::InvalidRequest, &message);
            }
        }
    }
}

struct McpServer {
    context: Arc<ToolContext>,
    /// Its sender is dropped when standard input is closed.
    disconnect_receiver: watch::Receiver<()>,
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("belljar", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = TOOLS.iter().map(|tool| {
            Tool::new(tool.name, tool.description, (tool.build_input_schema)())
                .annotate(ToolAnnotations::new().read_only(tool.is_read_only))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        request_context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = TOOLS.iter().find(|tool| tool.name == request.name) else {
            let message = format!("unknown tool `{}`", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let start_time = Instant::now();
        let context = Arc::clone(&self.context);
        let arguments = request.arguments.unwrap_or_default();
        let cancellation = Cancellation::default();
        let task_cancellation = cancellation.clone();
        let task = tokio::task::spawn_blocking(move || {
            task_cancellation.scope(|| (tool.execute)(&context, arguments.into()))
        });

        let mut disconnect_receiver = self.disconnect_receiver.clone();
        let result = tokio::select! {
            join_result = task => join_result.unwrap_or_else(|error| Err(error.into())),
            () = request_context.ct.cancelled() => Err("the call was cancelled".into()),
            _ = disconnect_receiver.changed() => Err("the client has disconnected".into()),
        };
        // This stops the task if it is still running.
        cancellation.cancel();
        let elapsed = start_time.elapsed();
        tracing::debug!(tool = tool.name, ?elapsed, is_ok = result.is_ok(), "tool call finished");
        Ok(convert_tool_result(result).into())
    }
}

fn convert_tool_result(result: ToolResult) -> CallToolResult {
    match result {
        Ok(ToolOutput::Text(text)) => {
            CallToolResult::success(vec![ContentBlock::text(truncate_result(&text))])
        }
        Ok(ToolOutput::Png(png)) => {
            let image = ContentBlock::image(BASE64_STANDARD.encode(png), "image/png");
            CallToolResult::success(vec![image])
        }
        Err(error) => {
            CallToolResult::error(vec![ContentBlock::text(truncate_result(&error.to_string()))])
        }
    }
}

/// Replaces the stdio transport of `rmcp`, which does not limit the length of a line.
struct StdioTransport {
    message_receiver: mpsc::Receiver<RxJsonRpcMessage<RoleServer>>,
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        send_message(&message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        self.message_receiver.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
