//! The static files that are embedded in the binary.

use std::sync::{Arc, LazyLock};

use axum::{Router, http::header, routing::get};

use crate::state::AppState;

struct Asset {
    file_name: &'static str,
    content_type: &'static str,
    content: &'static str,
}

macro_rules! embed_script {
    ($file_name:literal) => {
        Asset {
            file_name: $file_name,
            content_type: "text/javascript; charset=utf-8",
            content: include_str!(concat!("../../assets/", $file_name)),
        }
    };
}

const ASSETS: [Asset; 9] = [
    Asset {
        file_name: "guru.css",
        content_type: "text/css; charset=utf-8",
        content: concat!(
            include_str!("../../assets/guru.css"),
            include_str!("../../assets/reports.css")
        ),
    },
    embed_script!("guru.js"),
    embed_script!("cards.js"),
    embed_script!("dom.js"),
    embed_script!("keyboard.js"),
    embed_script!("saving.js"),
    embed_script!("search.js"),
    embed_script!("synchronize.js"),
    Asset {
        file_name: "icon.svg",
        content_type: "image/svg+xml",
        content: include_str!("../../assets/icon.svg"),
    },
];
const OPENAPI_DOCUMENT: &str = include_str!("../../assets/openapi.json");

/// The URL prefix of [`ASSETS`]. It contains their content hash, so they can be cached as immutable.
pub static ASSET_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let hash = blake3::hash(ASSETS.map(|asset| asset.content).concat().as_bytes());
    format!("/assets/{}", &hash.to_hex()[..12])
});

pub fn build_router() -> Router<Arc<AppState>> {
    let openapi_response = ([(header::CONTENT_TYPE, "application/json")], OPENAPI_DOCUMENT);
    let mut router = Router::new().route("/openapi.json", get(openapi_response));
    for asset in ASSETS {
        let path = format!("{}/{}", *ASSET_PREFIX, asset.file_name);
        let headers = [
            (header::CONTENT_TYPE, asset.content_type),
            (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        ];
        router = router.route(&path, get((headers, asset.content)));
    }
    router
}
