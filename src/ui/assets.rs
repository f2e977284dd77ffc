//! The styles, scripts and icon, compiled in. Nothing is built for the browser, and nothing is fetched.

use std::sync::Arc;

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header},
    routing::get,
};
use include_dir::{Dir, include_dir};

use super::Desk;

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/ui/assets");

pub fn routes() -> Router<Arc<Desk>> {
    let serve = async |Path(name): Path<String>| {
        let kind = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            _ => "image/svg+xml",
        };
        FOLDER
            .get_file(&name)
            .map(|file| ([(header::CONTENT_TYPE, kind)], file.contents()))
            .ok_or(StatusCode::NOT_FOUND)
    };
    Router::new().route("/assets/{name}", get(serve))
}
