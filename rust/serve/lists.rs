//! `/recommend` and `/similar`.

use factorwood::internal::{FoundLists, ListKind, ListRequest};
use factorwood::ratings::Ranking;
use factorwood::{Control, Value};
use serde::{Deserialize, Serialize};

use crate::answer::{Answer, Refusal, json};
use crate::json::{Cell, parse};
use crate::served::Served;

const DEFAULT_LENGTH: usize = 10;

type Ids<'a> = Option<Vec<Cell<'a>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct Request<'a> {
    users: Ids<'a>,
    history: Ids<'a>,
    items: Ids<'a>,
    n: Option<usize>,
    by: Option<Ranking>,
    exclude_seen: Option<bool>,
    candidates: Ids<'a>,
    exclude: Ids<'a>,
}

#[derive(Serialize)]
struct Listed<'a> {
    item: &'a str,
    score: f64,
}

#[derive(Serialize)]
struct Lists<'a> {
    lists: Vec<Vec<Listed<'a>>>,
    unknown: Vec<usize>,
}

fn values<'a>(ids: &'a Ids<'_>, key: &str) -> Result<Option<Vec<Value<'a>>>, Refusal> {
    let nested = || Refusal::unprocessable(format!("`{key}` must be a flat list of ids"));
    ids.as_ref()
        .map(|ids| ids.iter().map(|id| id.single().ok_or_else(nested)).collect())
        .transpose()
}

/// Recommendations, or with `similar` the items that are like others.
pub fn lists(
    served: &Served,
    body: &[u8],
    similar: bool,
    max_ids: usize,
    control: &Control<'_>,
) -> Result<Answer, Refusal> {
    let request: Request<'_> = parse(body)?;
    let (kind, key, ids) = match (similar, &request.users, &request.history, &request.items) {
        (false, ids @ Some(_), None, None) => (ListKind::Users, "users", ids),
        (false, None, ids @ Some(_), None) => (ListKind::History, "history", ids),
        (true, None, None, ids @ Some(_)) => (ListKind::Similar, "items", ids),
        (false, ..) => {
            return Err(Refusal::unprocessable("give either `users` or `history`, and no `items`"));
        }
        (true, ..) => {
            return Err(Refusal::unprocessable("give `items`, and no `users` or `history`"));
        }
    };
    let (ids, n) = (values(ids, key)?.unwrap_or_default(), request.n.unwrap_or(DEFAULT_LENGTH));
    Refusal::check_count(ids.len(), "ids", max_ids)?;
    Refusal::check_answer(if kind == ListKind::History { 1 } else { ids.len() }, n)?;
    let candidates = values(&request.candidates, "candidates")?;
    let wanted = ListRequest {
        by: request.by,
        exclude_seen: request.exclude_seen,
        candidates: candidates.as_deref(),
        exclude: &values(&request.exclude, "exclude")?.unwrap_or_default(),
        ..ListRequest::new(kind, &ids, n)
    };
    let FoundLists { lists, unknown, column } = served.model.lists(&wanted, control)?;
    served.traffic.add_listed(column, &ids, unknown.len());
    let listed =
        |list: Vec<_>| list.into_iter().map(|(item, score)| Listed { item, score }).collect();
    Ok(json(&Lists { lists: lists.into_iter().map(listed).collect(), unknown }))
}
