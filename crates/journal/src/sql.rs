//! Runs statements, and turns columns into values.

use rusqlite::Connection as Db;

use crate::error::Result;

pub(crate) fn execute(db: &Db, sql: &str, params: impl rusqlite::Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

/// Every row of a query.
pub(crate) fn rows<T>(
    db: &Db,
    sql: &str,
    params: impl rusqlite::Params,
    mut each: impl FnMut(&rusqlite::Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, |row| each(row))?.collect()
}

/// The first row of a query.
pub(crate) fn row<T>(
    db: &Db,
    sql: &str,
    params: impl rusqlite::Params,
    mut each: impl FnMut(&rusqlite::Row) -> Result<T>,
) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_and_then(params, |row| each(row))?.next().transpose()
}

/// A path, an outcome or an effect as the wire spells it, which is how the journal stores it.
pub(crate) fn word(value: impl serde::Serialize) -> Result<Option<String>> {
    Ok(serde_json::to_value(value)?.as_str().map(str::to_owned))
}

/// The reverse of [`word`].
pub(crate) fn from_word<T: serde::de::DeserializeOwned>(word: Option<String>) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}

pub(crate) fn json<T: serde::de::DeserializeOwned>(text: Option<String>) -> Result<Option<T>> {
    Ok(text.as_deref().map(serde_json::from_str).transpose()?)
}
