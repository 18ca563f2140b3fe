//! Stylesheets, scripts and images, served from the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets");

/// One version for all files, as a folder, so that modules can import each other by relative paths.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hash = Sha256::new();
    let mut folders = vec![&FILES];
    while let Some(folder) = folders.pop() {
        folder.files().for_each(|file| hash.update(file.contents()));
        folders.extend(folder.dirs());
    }
    hex::encode(&hash.finalize()[..6])
});

/// The address of a file in `assets/`.
pub fn url(path: &str) -> String {
    debug_assert!(FILES.contains(path), "there is no asset {path}");
    format!("/assets/{}/{path}", *VERSION)
}

pub async fn serve(Path((version, path)): Path<(String, String)>) -> Response {
    let content_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    // During an upgrade, a page from another scheduler may ask for another version. It must not keep this one as that.
    let cache = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    match FILES.get_file(&path) {
        Some(file) => ([(CONTENT_TYPE, content_type), (CACHE_CONTROL, cache)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
