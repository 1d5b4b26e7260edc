//! Column names: which of them mark ids, dates or versions, and which are nearest to one that is absent.

use super::quoted;

/// Things that tables number. Alone, or with `id` attached, each is an id-like name.
const THINGS: &str = "account ad article artist author book business campaign client customer \
                      device item member movie product session shop song store track user video \
                      visitor";
/// Words that make a name id-like when they end it.
const LAST_WORDS: &str = "id ids uid uuid guid isbn asin sku zip zipcode postcode postalcode";
/// A column of numbers holds times if one of these is the first or last word of its name.
const TIME_WORDS: &str = "time timestamp ts date datetime epoch unixtime created updated \
                          year quarter month week day period";

/// Whether a column of this name holds ids: `user`, `item_id`, `movieId`, `ID`, `zip code`, or
/// RecBole's `genre:token`.
///
/// The name is split into words at anything but a letter or digit, and where a capital follows a
/// small letter. So `paid`, `grid` and `user_age` are not ids.
pub(crate) fn is_id_name(name: &str) -> bool {
    match words(name).split_whitespace().collect::<Vec<_>>()[..] {
        [] => false,
        _ if name.ends_with(":token") => true,
        ["id", ..] | [.., "zip" | "post" | "postal", "code"] | ["iid"] => true,
        [only] if among(THINGS, only) => true,
        [.., last] => {
            among(LAST_WORDS, last) || among(THINGS, last.strip_suffix("id").unwrap_or(""))
        }
    }
}

/// Whether an id-like name could also be that of a count, as `campaign` and `session` could.
pub(crate) fn may_name_counts(name: &str) -> bool {
    let word = words(name);
    among(THINGS, word.trim()) && word.trim() != "user"
}

/// Whether a table with these columns is a log of who met what, such as user, item and rating.
pub(crate) fn is_log<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> bool {
    names.len() <= 4 && names.filter(|name| is_id_name(name)).count() >= 2
}

/// Whether this is what a frame's index is called once it has been saved and read again: no name,
/// `Unnamed: 0` and then `Unnamed: 0.1` from pandas' reader of CSV, or `__index_level_0__` in Parquet.
pub(crate) fn is_pandas_index(name: &str) -> bool {
    let is_count = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let level = name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
    let repeat = name.strip_prefix("Unnamed: 0").filter(|rest| !rest.starts_with(char::is_numeric));
    name.is_empty() || level.or(repeat).is_some_and(is_count)
}

/// Whether a column of this name holds versions, whose numbers and points make no amount or date.
pub(crate) fn is_version_name(name: &str) -> bool {
    let last = words(name).split_whitespace().next_back().map(str::to_owned);
    last.is_some_and(|last| among("version ver build firmware revision", &last))
}

/// Whether a column of this name should hold dates: `date`, `order_date`, `created_at`.
pub(crate) fn is_date_name(name: &str) -> bool {
    match words(name).split_whitespace().collect::<Vec<_>>()[..] {
        ["date", ..] => true,
        [.., last] => among("date day datetime timestamp at on dob birthday when", last),
        [] => false,
    }
}

/// Whether numbers under this name are times: `timestamp`, `order_date`, `createdAt`, `year`.
pub(crate) fn is_time_name(name: &str) -> bool {
    let plain = name.split(':').next().unwrap_or(name).to_lowercase();
    let mut words = plain.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_listed = |word: &str| TIME_WORDS.split_whitespace().any(|listed| listed == word);
    is_date_name(name) || words.next().into_iter().chain(words.next_back()).any(is_listed)
}

/// A name's words, in small letters and parted by spaces.
pub(crate) fn words(name: &str) -> String {
    let (mut spaced, mut after_small) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_small && letter.is_uppercase()).then_some(' '));
        spaced.extend(if letter.is_alphanumeric() { letter } else { ' ' }.to_lowercase());
        after_small = letter.is_lowercase() || letter.is_numeric();
    }
    spaced
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Says that a column is absent, and which of `present` are spelt most like it.
pub(crate) fn no_such_column<'a>(name: &str, present: impl Iterator<Item = &'a str>) -> String {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let mut scored: Vec<_> = present.take(10_000).map(|other| (likeness(other), other)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<String> = scored.iter().take(3).map(|(_, other)| quoted(other)).collect();
    format!("there is no column {}; the nearest names are {}", quoted(name), nearest.join(", "))
}
