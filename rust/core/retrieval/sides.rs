//! Which column holds the users, and which the items, by their names.

const USERS: &str = "user u uid customer cust client member visitor viewer listener reader \
                     reviewer rater critic buyer shopper player student subscriber account person \
                     session";
const ITEMS: &str = "item i iid movie film product prod book isbn asin sku song track artist album \
                     video anime article business restaurant hotel game joke recipe beer wine app \
                     course show title stock";

/// Whether a name stands for users (0) or items (1): `userId`, `Movie-ID`, `customer_no`,
/// `item_id:token`. One that has words of both, such as `book_reviewer`, goes by the last.
pub fn side_of(name: &str) -> Option<usize> {
    let (mut spaced, mut after_small) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_small && letter.is_uppercase()).then_some(' '));
        spaced.extend(if letter.is_alphabetic() { letter } else { ' ' }.to_lowercase());
        after_small = letter.is_lowercase();
    }
    spaced.split_whitespace().rev().find_map(|word| {
        let names = |thing: &str| match word.strip_prefix(thing) {
            Some("") => thing.len() > 1 || spaced.trim() == word,
            Some("s" | "id" | "ids" | "name" | "code" | "no" | "idx") => thing.len() > 1,
            _ => false,
        };
        [USERS, ITEMS].iter().position(|things| things.split(' ').any(names))
    })
}

/// Whether the names of two columns say that the items come before the users.
pub fn items_come_first(first: &str, second: &str) -> bool {
    matches!((side_of(first), side_of(second)), (Some(1), None | Some(0)) | (None, Some(0)))
}
