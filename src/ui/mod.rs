//! The dashboard: the queue, the skills and their history in a browser, served from the program itself.
//!
//! It holds no rules. A page is a plain function that calls the library and returns markup, in which
//! `maud` escapes all text. `access` decides who gets in, and the `desk` keeps what pages list up to date.

mod access;
mod assets;
mod changes;
mod desk;
mod dialog;
mod layout;
mod markdown;
mod pages;
mod parts;
mod route;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread,
};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    middleware,
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
    routing::get,
    serve::ListenerExt,
};
use tokio_stream::StreamExt;

use self::{access::Access, desk::Desk};
use crate::{At, Registry, Result, skill::limits, watch::Lookout};

/// The longest form: a `SKILL.md` at its limit with every byte percent-encoded, and a script beside it.
const FORM_BYTES: usize = 6 * limits::MAIN_BYTES as usize;

/// A dashboard that is being served, on threads of its own, until the process ends.
pub struct Dashboard {
    access: Arc<Access>,
}

impl Dashboard {
    /// Serves `registry` on a loopback `port`, or with 0 on a free one. `key` overrides the one in the settings.
    pub fn start(registry: &Registry, key: Option<PathBuf>, port: u16) -> Result<Self> {
        let place = format!("port {port}");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .at(&place)
            .map_err(|error| error.hint("without --port, a free one is picked"))?;
        let access = Arc::new(Access::new(listener.local_addr().at(&place)?.port())?);
        let (desk, lookout) = (Desk::open(registry, key)?, Lookout::new(registry));
        let app = Router::new()
            .merge(pages::routes())
            .merge(assets::routes())
            .route("/changes", get(changes))
            .fallback(route::page(pages::missing))
            .layer(DefaultBodyLimit::max(FORM_BYTES))
            .layer(middleware::from_fn_with_state(access.clone(), access::guard))
            .with_state(desk.clone());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at(&place)?;
        let listener = {
            let _inside = runtime.enter();
            listener
                .set_nonblocking(true)
                .and_then(|()| tokio::net::TcpListener::from_std(listener))
                .at(&place)?
        };
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap_or_default());
        let serve = move || runtime.block_on(async { axum::serve(listener, app).await });
        thread::Builder::new().name("soul-ui".into()).spawn(serve).at(&place)?;
        thread::Builder::new()
            .name("soul-desk".into())
            .spawn(move || desk.follow(lookout, pages::read_ahead))
            .at(&place)?;
        Ok(Self { access })
    }

    /// A new address that lets one browser in, once. It ends the one before.
    pub fn invite(&self) -> Result<String> {
        self.access.invite()
    }
}

/// Tells an open page the desk's version, now and at each change.
async fn changes(State(desk): State<Arc<Desk>>) -> impl IntoResponse {
    let event = |version: u64| Ok::<_, std::convert::Infallible>(Event::default().data(version.to_string()));
    Sse::new(desk.versions().map(event)).keep_alive(KeepAlive::default())
}
