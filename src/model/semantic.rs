//! A search of the catalog with the embedded encoder's help.

use super::{Audience, Environment, local};
use crate::catalog::{Catalog, Hit, Meanings, Query};
use crate::config::dirs;
use crate::error::Result;

/// The first use downloads the encoder.
pub async fn search_by_meaning(
    catalog: &Catalog,
    query: Query<'_>,
    audience: &Audience,
) -> Result<Vec<Hit>> {
    if query.need.trim().is_empty() {
        return catalog.search(query);
    }
    let encoder = local::open_encoder(audience, Environment::PROCESS).await?;
    Meanings::of(catalog, &*encoder, dirs::cache().ok().as_deref())?.search(query)
}
