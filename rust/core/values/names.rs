//! Column names: which of them mark ids, and which are nearest to one that is absent.

use super::quoted;

/// Things that tables number. Alone, or with `id` attached, each is an id-like name.
const THINGS: &str = "account ad article artist author book business campaign client customer \
                      device item member movie product session shop song store track user video \
                      visitor";
/// Words that make a name id-like when they end it.
const LAST_WORDS: &str = "id ids uid uuid guid isbn asin sku zip zipcode postcode postalcode";

/// Whether a column of this name holds ids: `user`, `item_id`, `movieId`, `ID`, `zip code`, or
/// RecBole's `genre:token`.
///
/// The name is split into words at anything but a letter or digit, and where a capital follows a
/// small letter. So `paid`, `grid` and `user_age` are not ids.
pub(crate) fn is_id_name(name: &str) -> bool {
    let (mut spaced, mut after_small) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_small && letter.is_uppercase()).then_some(' '));
        spaced.extend(if letter.is_alphanumeric() { letter } else { ' ' }.to_lowercase());
        after_small = letter.is_lowercase() || letter.is_numeric();
    }
    let among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    match spaced.split_whitespace().collect::<Vec<_>>()[..] {
        [] => false,
        _ if name.ends_with(":token") => true,
        ["id", ..] | [.., "zip" | "post" | "postal", "code"] | ["iid"] => true,
        [only] if among(THINGS, only) => true,
        [.., last] => {
            among(LAST_WORDS, last) || among(THINGS, last.strip_suffix("id").unwrap_or(""))
        }
    }
}

/// Says that a column is absent, and which of `present` are spelt most like it.
pub(crate) fn no_such_column<'a>(name: &str, present: impl Iterator<Item = &'a str>) -> String {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let mut scored: Vec<_> = present.take(10_000).map(|other| (likeness(other), other)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<String> = scored.iter().take(3).map(|(_, other)| quoted(other)).collect();
    format!("there is no column {}; the nearest names are {}", quoted(name), nearest.join(", "))
}
