//! One client's side of the protocol: requests go to blocking threads, and changes come back as notices.

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde_json::json;
use tokio::{sync::watch, task::spawn_blocking, time};

use super::{Server, manifest, prompts, resources, tools, worded};
use crate::{Code, Error, Result};

const INSTRUCTIONS: &str = "Soul serves skills that a person has reviewed and signed. Before a task, call \
    skill_search to find one that fits, and skill_view to read it. To keep what you have learnt, hand in a \
    draft with skill_manager. A draft takes effect only once a person approves it.";

type Context = RequestContext<RoleServer>;
type Paging = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

pub struct Connection {
    server: Arc<Server>,
    /// Subscribed from the start, so that a change during the handshake is not missed.
    changes: watch::Receiver<Option<u64>>,
}

impl Connection {
    pub fn new(server: Arc<Server>) -> Self {
        Self { changes: server.offer.subscribe(), server }
    }

    async fn answer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Server) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let server = self.server.clone();
        match spawn_blocking(move || work(&server)).await {
            Ok(outcome) => outcome.map_err(protocol_error),
            Err(panic) => Err(ErrorData::internal_error(panic.to_string(), None)),
        }
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_skills_with_directory_read();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("soul", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_skills(&self, paging: Paging, _: Context) -> Answer<ListSkillsResult> {
        self.answer(|server| manifest::list(&server.offer, cursor(paging).as_deref())).await
    }

    async fn get_skill(&self, request: GetSkillRequestParams, _: Context) -> Answer<GetSkillResult> {
        self.answer(move |server| manifest::get(&server.offer, &request.uri)).await
    }

    async fn list_resources(&self, paging: Paging, _: Context) -> Answer<ListResourcesResult> {
        self.answer(|server| resources::list(&server.offer, cursor(paging).as_deref())).await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Answer<ReadResourceResponse> {
        let uri = request.uri.clone();
        let read = self.answer(move |server| resources::read(server, &request.uri)).await;
        read.map(Into::into).map_err(|error| match error.code {
            ErrorCode::INVALID_PARAMS => {
                ErrorData::resource_not_found(error.message, Some(json!({ "uri": uri })))
            }
            _ => error,
        })
    }

    async fn read_resource_directory(
        &self,
        request: ReadResourceDirectoryRequestParams,
        _: Context,
    ) -> Answer<ListResourcesResult> {
        self.answer(move |server| resources::folder(&server.offer, &request.uri, request.cursor.as_deref()))
            .await
    }

    async fn list_prompts(&self, paging: Paging, _: Context) -> Answer<ListPromptsResult> {
        self.answer(|server| prompts::list(&server.offer, cursor(paging).as_deref())).await
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Answer<GetPromptResponse> {
        self.answer(move |server| prompts::get(server, &request)).await.map(Into::into)
    }

    async fn list_tools(&self, _: Paging, _: Context) -> Answer<ListToolsResult> {
        self.answer(|server| Ok(ListToolsResult::with_all_items(tools::list(server)))).await
    }

    async fn call_tool(&self, request: CallToolRequestParams, _: Context) -> Answer<CallToolResponse> {
        self.answer(|server| tools::call(server, request)).await.map(Into::into)
    }

    /// Before revision 2026-07-28, a session gets notices without asking.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        const CLOSED_CHECK: Duration = Duration::from_secs(30);
        let (peer, mut changes) = (context.peer, self.changes.clone());
        tokio::spawn(async move {
            while !peer.is_transport_closed() {
                match time::timeout(CLOSED_CHECK, changes.changed()).await {
                    Ok(Ok(())) => {
                        peer.notify_resource_list_changed().await.ok();
                        peer.notify_prompt_list_changed().await.ok();
                        peer.notify_tool_list_changed().await.ok();
                    }
                    Ok(Err(_stopped)) => break,
                    Err(_quiet) => {}
                }
            }
        });
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(
            SubscriptionFilter::builder()
                .resources_list_changed()
                .prompts_list_changed()
                .tools_list_changed()
                .build(),
        )
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        let mut changes = self.changes.clone();
        loop {
            tokio::select! {
                () = subscription.cancelled() => return Ok(()),
                Ok(()) = changes.changed() => {
                    // The sink refuses the kinds that the client did not ask for.
                    subscription.sink().notify_resource_list_changed().await.ok();
                    subscription.sink().notify_prompt_list_changed().await.ok();
                    subscription.sink().notify_tool_list_changed().await.ok();
                }
            }
        }
    }
}

/// Looks at the shelf whenever a catalog stirs, and on a timer, since settings change without a sign.
pub fn follow_changes(server: &Arc<Server>) {
    const POLL: Duration = Duration::from_secs(2);
    let look = |server: Arc<Server>| spawn_blocking(move || drop(server.offer.look()));
    for catalog in server.offer.shelf().catalogs() {
        let (server, catalog) = (server.clone(), catalog.clone());
        tokio::spawn(async move {
            let Ok(Ok(mut changes)) = spawn_blocking(move || catalog.changes()).await else { return };
            while look(server.clone()).await.is_ok() && changes.next().await.is_some() {}
        });
    }
    let server = server.clone();
    tokio::spawn(async move {
        while look(server.clone()).await.is_ok() {
            time::sleep(POLL).await;
        }
    });
}

fn cursor(paging: Paging) -> Option<String> {
    paging?.cursor
}

fn protocol_error(error: Error) -> ErrorData {
    let is_callers = error.code.is_refusal() || error.code == Code::Usage;
    let code = if is_callers { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
    ErrorData::new(code, worded(&error), Some(json!({ "code": error.code })))
}
