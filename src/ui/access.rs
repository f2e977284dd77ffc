//! Who gets in: a browser that has traded the launch's one-time secret for a cookie, and no other site.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::layout;
use crate::{Result, registry::nonce};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Access {
    port: u16,
    /// The secret in the address that was last printed, until it is used.
    invitation: Mutex<Option<String>>,
    /// The cookie, as `name=value`. It is only ever in memory, and in the browser.
    cookie: String,
}

impl Access {
    pub fn new(port: u16) -> Result<Self> {
        // Browsers keep one jar for all ports, so two dashboards need two names.
        Ok(Self { port, invitation: Mutex::new(None), cookie: format!("soul-{port}={}", nonce()?) })
    }

    pub fn invite(&self) -> Result<String> {
        let secret = nonce()?;
        let address = format!("http://127.0.0.1:{}/?secret={secret}", self.port);
        *self.invitation.lock().unwrap_or_else(PoisonError::into_inner) = Some(secret);
        Ok(address)
    }

    fn redeem(&self, secret: &str) -> bool {
        let mut invitation = self.invitation.lock().unwrap_or_else(PoisonError::into_inner);
        invitation.take_if(|known| same(known, secret)).is_some()
    }

    /// Whether the request was meant for this server, and comes from its own pages or from the address bar.
    fn is_own(&self, request: &Request) -> bool {
        let text = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        // A site can point its own name at this machine, but cannot make a browser send another Host.
        let host = text("host").unwrap_or_default();
        let is_local = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        let is_same_origin = match text("origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method() == Method::GET,
        };
        // A page on another port is the same site, and its images and frames would bear the cookie.
        let is_embedded = text("sec-fetch-site").is_some_and(|site| site != "same-origin")
            && text("sec-fetch-dest") != Some("document");
        is_local && is_same_origin && !is_embedded
    }

    fn has_cookie(&self, request: &Request) -> bool {
        let jars = request.headers().get_all(header::COOKIE).iter();
        let mut cookies = jars.flat_map(|jar| jar.as_bytes().split(|&byte| byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(self.cookie.as_bytes()).into())
    }
}

fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

/// Stands before every route.
pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let secret = request.uri().query().and_then(|query| query.strip_prefix("secret="));
    let mut response = if !access.is_own(&request) {
        (StatusCode::FORBIDDEN, "This dashboard answers only its own pages.\n").into_response()
    } else if secret.is_some_and(|secret| access.redeem(secret) || access.has_cookie(&request)) {
        // A redirect would count as part of a visit from elsewhere, and go without the strict cookie.
        let cookie = format!("{}; Path=/; HttpOnly; SameSite=Strict", access.cookie);
        ([("set-cookie", cookie.as_str()), ("refresh", "0; url=/")], layout::entrance()).into_response()
    } else if access.has_cookie(&request) {
        next.run(request).await
    } else {
        (StatusCode::UNAUTHORIZED, layout::locked()).into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}
