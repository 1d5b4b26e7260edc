//! The grammar against the standard parsers, and each spelling of one value against the others.

use proptest::prelude::*;

use super::classify::{classify, classify_within};
use super::short::Short;
use super::*;

fn spelling(kind: Type, decimal_comma: Option<bool>) -> Spelling {
    Spelling { kind, decimal_comma, ..Spelling::default() }
}

fn key(spelling: &Spelling, value: impl Into<Value<'static>>) -> Option<String> {
    spelling.key(value.into(), &mut KeyBuffer::default()).unwrap().map(Into::into)
}

#[test]
fn locales_agree() {
    for cell in ["-1,234.5", "-1 234.5", "\u{2212}1'234.5", "-1.2345e3", "-12345E-1"] {
        assert_eq!(number::float(cell, b'.'), Some(-1234.5), "{cell}");
    }
    for cell in ["1.234,5", "1\u{a0}234,5", "+1234,5", "1,2345E+03"] {
        assert_eq!(number::float(cell, b','), Some(1234.5), "{cell}");
    }
    for cell in ["", ".", "-", "1,23", "1,2345", "0,123", "1.2.3", "1e", "e5", "1 2"] {
        assert_eq!(number::float(cell, b'.'), None, "{cell}");
    }
}

#[test]
fn the_decimal_mark_decides_only_what_is_ambiguous() {
    let read = |comma, cell| spelling(Type::Float, comma).number(Value::Text(cell), false).ok();
    for comma in [None, Some(false), Some(true)] {
        for cell in ["1,25", "1.25", " 1,2500 "] {
            assert_eq!(read(comma, cell), Some(1.25), "{cell}");
        }
    }
    assert_eq!([read(Some(true), "1.250"), read(Some(true), "1,250")], [Some(1250.0), Some(1.25)]);
    assert_eq!(
        [read(Some(false), "1.250"), read(Some(false), "1,250")],
        [Some(1.25), Some(1250.0)]
    );
    assert_eq!([read(None, "1.250"), read(None, "1,250")], [Some(1.25), None]);
}

#[test]
fn missing_words_booleans_and_times_are_numbers() {
    let listed = Spelling { missing: vec!["-999".into(), "unknown".into()], ..Spelling::default() };
    let read = |value: Value<'_>, is_time| listed.number(value, is_time);
    for cell in ["", "\\N", "-", "<NA>", "#N/A", "NaT", "unknown", "-999.0"] {
        assert!(read(cell.into(), false).unwrap().is_nan(), "{cell}");
        assert!(read(cell.into(), true).unwrap().is_nan(), "{cell}");
    }
    assert!(read((-999).into(), false).unwrap().is_nan());
    assert_eq!(read("TRUE".into(), false), Ok(1.0));
    assert_eq!(read("01:00:30.5".into(), false), Ok(3630.5));
    for cell in ["1970-01-02", "1970-01-02 00:00:00+00", "1970-01-01T23:00 -0100", "1970-1-2 0:00"]
    {
        assert_eq!(read(cell.into(), true), Ok(86_400.0), "{cell}");
    }
    for (cell, is_time) in
        [("1970-01-02", false), ("01:00:30", true), ("2023-02-29", true), ("inf", false)]
    {
        assert!(read(cell.into(), is_time).is_err(), "{cell}");
    }
}

#[test]
fn a_category_has_one_key() {
    let ids = spelling(Type::NumberId, None);
    for cell in ["1005", " 1005.0", "1,005", "1.005", "1\u{a0}005", "1005,00"] {
        assert_eq!(key(&ids, cell), key(&ids, 1005.0), "{cell}");
    }
    for cell in ["007", "+44", "x1", "18446744073709551616"] {
        assert_eq!(key(&ids, cell).as_deref(), Some(cell));
    }
    assert_eq!(key(&ids, "NA"), None);
    assert_eq!(key(&spelling(Type::Text, None), "NA").as_deref(), Some("NA"));
    assert_eq!(key(&spelling(Type::Float, Some(true)), "0,50").as_deref(), Some("0.5"));
    assert_eq!(key(&spelling(Type::Date, None), "1970-01-02").as_deref(), Some("86400"));
    let flags = spelling(Type::Boolean, None);
    for found in [key(&flags, "TRUE"), key(&flags, "1"), key(&flags, 1), key(&flags, true)] {
        assert_eq!(found.as_deref(), Some("true"));
    }
}

#[test]
fn ids_are_told_from_amounts() {
    let ids =
        "user,Item,item_id,movieId,User-ID,userid,ID,id_client,ISBN,zip code,ad.ids,age:token";
    for name in ids.split(',') {
        assert!(is_id_name(name), "{name}");
    }
    for name in "paid,grid,VALID,user_age,items,n_user,width,lines_of_code,,_,age:float".split(',')
    {
        assert!(!is_id_name(name), "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(5000))]

    #[test]
    fn numbers_agree_with_the_standard_parser(real in "-?[0-9]{1,12}(\\.[0-9]{0,12})?") {
        prop_assert_eq!(number::float(&real.replace('.', ","), b','), real.parse().ok());
    }

    #[test]
    fn short_numbers_agree_with_the_general_parser(
        cell in "-?[0-9]{0,5}[.,é:/]?[0-9]{0,5}|[-0-9.]{1,9}",
    ) {
        let text = format!("{cell},12345678");
        let cell = &text[..cell.len()];
        prop_assert_eq!(classify_within(cell.as_bytes(), text.as_bytes()), classify(cell));
        if let Some(short) = Short::read(cell.as_bytes(), text.as_bytes(), b'.') {
            prop_assert_eq!(Ok(short.float().to_bits()), cell.parse().map(f64::to_bits));
            prop_assert_eq!(short.integer(), cell.parse().ok());
        }
    }
}
