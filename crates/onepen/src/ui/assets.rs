//! The page's files, which are part of the binary.

use axum::{Router, http::header, routing::get};

use super::guard::Token;

macro_rules! files {
    ($($kind:literal: $($name:literal)*;)*) => {
        &[$($(($name, $kind, include_str!(concat!("page/", $name))),)*)*]
    };
}

/// Each with its name and its media type.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css" "panels.css";
    "text/javascript; charset=utf-8":
        "address.js" "adopt.js" "changes.js" "claims.js" "comment.js" "commit.js" "detail.js"
        "dialog.js" "diff.js" "dom.js" "files.js" "freezes.js" "header.js" "keys.js" "live.js"
        "main.js" "messages.js" "needs.js" "parts.js" "refusal.js" "rpc.js" "sessions.js"
        "shown.js" "state.js" "sync.js" "syntax.js" "theme.js" "timeline.js" "undo.js" "work.js";
};

pub fn routes(token: &Token) -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, kind, text)| {
        let path = token.route(if name == "index.html" { "" } else { name });
        router.route(&path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    })
}
