//! Finds the user, the item and the time among the columns of a log.

use super::RecommenderParams;
use crate::retrieval::side_of;
use crate::values::{is_time_name, no_such_column, quoted, words};
use crate::{Error, Result};

/// Words that end the name of an id.
const ID_WORDS: &str = "id ids idx key uuid guid code no nr num number token";
/// Names of times that leave no doubt, once their words are joined.
const TIME_NAMES: &str = "time timestamp ts t date datetime when eventtime eventdate eventtimestamp \
                          timestampfloat";
/// Words that end the name of a position in a history.
const POSITION_WORDS: &str = "position pos step seq sequence order";
/// Words that make a time a duration, a part of a date, or a fact about a user or an item.
const OTHER_TIME_WORDS: &str = "spent duration dwell elapsed total since until of birth birthday dob \
                                signup registration registered joined release released published \
                                publication launch expiry cart";
/// Words that make a column a measure, which is never taken for ids just because it is left over.
const MEASURE_WORDS: &str = "price amount quantity qty count rating score weight total value";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// How surely a name is that of the users' (side 0) or the items' ids, if it may be at all.
fn id_rank(name: &str, side: usize) -> Option<u8> {
    let spaced = words(name);
    let all: Vec<_> = spaced.split_whitespace().collect();
    let last = *all.last().filter(|_| side_of(name) == Some(side))?;
    // `user_age` and `product_category_id` describe a user or an item.
    let named = all.iter().rfind(|word| !has(ID_WORDS, word)).unwrap_or(&last);
    let is_name = named.ends_with("name") || *named == "title";
    let starts_with = |things: &str| things.split(' ').any(|thing| named.starts_with(thing));
    Some(match side_of(named) {
        _ if is_name => 2,
        None => u8::from(has(ID_WORDS, last)),
        Some(_) if starts_with("session artist album") => 3,
        Some(_) if starts_with("user item") => 5,
        Some(_) => 4,
    })
}

/// How surely a column holds the time of an event, if it may at all.
fn time_rank(name: &str, holds_instants: bool) -> Option<u8> {
    let spaced = words(name);
    let all: Vec<_> = spaced.split_whitespace().collect();
    // Numbers under `watch_time` are more often durations than instants.
    let is_duration = |word: &&str| has("play watch view read listen session load", word);
    let is_other = all.iter().any(|word| has(OTHER_TIME_WORDS, word))
        || (!holds_instants && all.contains(&"time") && all.iter().any(is_duration));
    let is_part = all.iter().any(|word| has("year quarter month week day period", word));
    match has(TIME_NAMES, &all.concat()) {
        _ if is_other => None,
        true => Some(4 + u8::from(holds_instants)),
        false if holds_instants => Some(4),
        // A lone `year` is usually that of a film or a book.
        false if is_time_name(name) && !all.contains(&"year") => Some(if is_part { 1 } else { 3 }),
        false => all.last().is_some_and(|last| has(POSITION_WORDS, last)).then_some(2),
    }
}

/// The positions of a log's columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogColumns {
    /// That of the users.
    pub user: usize,
    /// That of the items.
    pub item: usize,
    /// That of the times, if there are such.
    pub time: Option<usize>,
}

impl LogColumns {
    /// Finds them among `columns`: each one's name, and whether its type is that of instants.
    pub fn find(columns: &[(String, bool)], params: &RecommenderParams) -> Result<Self> {
        let names = || columns.iter().map(|column| column.0.as_str());
        let time = params.time.as_ref().filter(|_| params.use_time);
        let mut found = [None; 3];
        for (role, name) in [params.user.as_ref(), params.item.as_ref(), time].iter().enumerate() {
            let (Some(name), option) = (name, ["user", "item", "time"][role]) else { continue };
            let absent = || Error::data(format!("{option}: {}", no_such_column(name, names())));
            let at = names().position(|other| other.trim() == name.trim()).ok_or_else(absent)?;
            if found.contains(&Some(at)) {
                return Err(Error::parameter(
                    "user, item and time",
                    format!("{} twice", quoted(name)),
                    "different columns",
                ));
            }
            found[role] = Some(at);
        }
        let free = |found: [Option<usize>; 3]| {
            (0..columns.len()).filter(move |&at| !found.contains(&Some(at)))
        };
        for side in 0..2 {
            let rank = |at: usize| id_rank(&columns[at].0, side).filter(|_| !columns[at].1);
            let Some(best) = free(found).filter_map(rank).max() else { continue };
            let tied: Vec<_> = free(found).filter(|&at| rank(at) == Some(best)).collect();
            if found[side].is_some() {
                continue;
            }
            if let [first, second, ..] = tied[..] {
                let ([first, second], option) =
                    ([first, second].map(|at| quoted(&columns[at].0)), ["user", "item"][side]);
                return Err(Error::data(format!(
                    "both {first} and {second} could hold the {option}s; choose with {option}="
                )));
            }
            found[side] = Some(tied[0]);
        }
        let missing = found[..2].iter().filter(|at| at.is_none()).count();
        if found[2].is_none() && free(found).count() > missing {
            let ranked = |at: usize| Some((time_rank(&columns[at].0, columns[at].1)?, !at));
            found[2] = free(found).filter_map(ranked).max().map(|(_, at)| !at);
        }
        // Logs with no header start with the user and the item.
        let is_positional = |(at, name): (usize, &str)| {
            name == format!("x{at}") || name == format!("column_{}", at + 1)
        };
        let left = free(found).count();
        let is_measure =
            |at: usize| words(&columns[at].0).split(' ').any(|w| has(MEASURE_WORDS, w));
        if left < missing
            || (missing > 0 && free(found).any(is_measure))
            || (missing > 0 && left > missing && !names().enumerate().all(is_positional))
        {
            let listed: Vec<_> = names().take(8).map(quoted).collect();
            return Err(Error::data(format!(
                "a log needs a column of users and one of items, and the names {}{} don't tell \
                 which those are; name them with user= and item=",
                listed.join(", "),
                if columns.len() > 8 { " and so on" } else { "" }
            )));
        }
        let mut rest = free(found);
        let [user, item] = [0, 1].map(|side| found[side].or_else(|| rest.next()).unwrap_or(0));
        Ok(Self { user, item, time: found[2].filter(|_| params.use_time) })
    }

    /// The position of the ids in a table of items: the column that is named as the log's items are,
    /// or else like an item's id, or else the first.
    pub fn find_item_id(names: &[String], in_log: &str) -> usize {
        let key = |name: &str| words(name).replace(' ', "");
        let rank = |at: usize| match key(&names[at]) {
            name if name == key(in_log) && name != "x1" && name != "column2" => 6,
            name if name == "id" => 3,
            _ => id_rank(&names[at], 1).filter(|&rank| rank >= 4).unwrap_or(0),
        };
        (0..names.len()).rev().max_by_key(|&at| rank(at)).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the user, the item and the time. A name that ends in `!` holds instants.
    fn found(header: &str) -> Result<String> {
        let column = |name: &str| (name.replace('!', ""), name.ends_with('!'));
        let columns: Vec<_> = header.split(',').map(column).collect();
        let LogColumns { user, item, time } = LogColumns::find(&columns, &Default::default())?;
        let positions = [user, item].into_iter().chain(time);
        Ok(positions.map(|at| &columns[at].0[..]).collect::<Vec<_>>().join(","))
    }

    #[test]
    fn reads_the_headers_of_published_logs() {
        for (header, expected) in [
            (
                "InvoiceNo,StockCode,Description,InvoiceDate!,CustomerID",
                "CustomerID,StockCode,InvoiceDate",
            ),
            ("timestamp,visitorid,event,itemid,transactionid", "visitorid,itemid,timestamp"),
            (
                "event_time!,product_id,category_id,user_id,user_session",
                "user_id,product_id,event_time",
            ),
            ("user_age,movie_title,movieId,userId,year,watch_time", "userId,movieId"),
            ("artist_name,artist_id,track_id,listener,signup_date!", "listener,track_id"),
            (
                "user_id:token,item_id:token,timestamp:float",
                "user_id:token,item_id:token,timestamp:float",
            ),
            ("product,basket,position", "basket,product,position"),
            ("who,what,seen!", "who,what,seen"),
            ("column_1,column_2,column_3", "column_1,column_2"),
            ("order,product", "order,product"),
        ] {
            assert_eq!(found(header).unwrap(), expected);
        }
    }

    #[test]
    fn refuses_to_guess() {
        for header in
            ["a,b,c", "user", "user,price,shop", "user,date,unit_price", "user,book_id,movie_id"]
        {
            assert!(found(header).unwrap_err().to_string().contains("item="), "{header}");
        }
    }

    #[test]
    fn finds_the_ids_of_a_table_of_items() {
        let find = |header: &str, in_log| {
            LogColumns::find_item_id(&Vec::from_iter(header.split(',').map(String::from)), in_log)
        };
        assert_eq!([find("title,Stock Code", "StockCode"), find("title,id", "item")], [1, 1]);
        assert_eq!([find("ref,title", "item"), find("x0,x1", "x1")], [0, 0]);
    }
}
