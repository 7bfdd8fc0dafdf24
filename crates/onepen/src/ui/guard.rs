//! What every request passes before it is routed, and what every response says to the browser.
//!
//! Any user and any web page on this machine can reach a loopback port. The token keeps them out.
//! It is in the path, since a cookie would be sent to every other port as well. The checks of
//! `Host` and `Origin` keep other sites out even if the token has leaked.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use onepen_protocol::Version;

/// Only the page's own files run, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, some browsers send the page's own calls with the origin `null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// 128 random bits, in hex.
pub struct Token(String);

impl Token {
    pub fn new() -> anyhow::Result<Self> {
        let mut bits = [0; 16];
        getrandom::fill(&mut bits).map_err(|error| anyhow::anyhow!("No randomness: {error}"))?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bits))))
    }

    /// The path at which `name` is served.
    pub fn route(&self, name: &str) -> String {
        format!("/{}/{name}", self.0)
    }

    /// Compares hashes, so that the time taken says nothing about the token.
    fn opens(&self, path: &str) -> bool {
        let given = path.split('/').nth(1).unwrap_or_default();
        Version::of(given.as_bytes()) == Version::of(self.0.as_bytes())
    }
}

pub async fn admit(State(token): State<Arc<Token>>, request: Request, next: Next) -> Response {
    let mut response = match objection(&token, &request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn objection(token: &Token, request: &Request) -> Option<&'static str> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    let host = header(header::HOST).unwrap_or_default();
    // Any port will do, since a tunnel has one of its own. A rebound DNS name will not.
    let is_loopback = Authority::try_from(host)
        .is_ok_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host.host()));
    let is_own = match header(header::ORIGIN) {
        Some(origin) => origin.strip_prefix(b"http://") == Some(host),
        None => matches!(*request.method(), Method::GET | Method::HEAD),
    };
    if !is_loopback {
        Some("This page answers only as 127.0.0.1 or localhost.\n")
    } else if !is_own {
        Some("This request does not come from onepen's own page.\n")
    } else if !token.opens(request.uri().path()) {
        Some("Open the whole address that `onepen ui` printed. It is new at each start.\n")
    } else {
        None
    }
}
