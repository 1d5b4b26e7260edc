//! Which column names say that their numbers are labels, not amounts.

/// Things that tables number. Alone, or with `id` glued on, each is an id-like name.
const THINGS: &[&str] = &[
    "account", "ad", "article", "artist", "author", "book", "business", "campaign", "client",
    "customer", "device", "item", "member", "movie", "product", "session", "shop", "song", "store",
    "track", "user", "video", "visitor",
];
/// Words that make a name id-like when they end it.
const LAST_WORDS: &[&str] = &[
    "id",
    "ids",
    "uid",
    "uuid",
    "guid",
    "isbn",
    "asin",
    "sku",
    "zip",
    "zipcode",
    "postcode",
    "postalcode",
];

/// Whether a column of this name holds ids: `user`, `item_id`, `movieId`, `ID`, `zip code`.
///
/// The name is split into words at anything but a letter or digit, and where a capital follows a
/// small letter. So `paid`, `grid` and `user_age` are not ids.
pub fn is_id_name(name: &str) -> bool {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        [] => false,
        ["id", ..] | [.., "zip" | "post" | "postal", "code"] | ["iid"] => true,
        [only] if THINGS.contains(&only) => true,
        [.., last] => {
            LAST_WORDS.contains(&last)
                || last.strip_suffix("id").is_some_and(|thing| THINGS.contains(&thing))
        }
    }
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut after_small = false;
    for letter in name.chars() {
        if after_small && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_small = letter.is_lowercase() || letter.is_numeric();
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::is_id_name;

    #[test]
    fn ids_are_told_from_amounts() {
        let ids = "user,Item,item_id,movieId,User-ID,userid,ID,id_client,ISBN,zip code,ad.ids";
        for name in ids.split(',') {
            assert!(is_id_name(name), "{name}");
        }
        for name in "paid,grid,VALID,user_age,items,n_user,width,lines_of_code,,_".split(',') {
            assert!(!is_id_name(name), "{name}");
        }
    }
}
