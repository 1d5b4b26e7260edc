//! Damaged text is read or refused. It never panics, and gives no more than its size allows.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const PIECES: [&str; 24] = [
    "",
    " ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    ":",
    "::",
    "#",
    "\"",
    "\"\"",
    "\\",
    ",",
    ";",
    "-",
    ".",
    "e",
    "0",
    "é",
    "qid:",
    "nan",
    "inf",
    "1e999",
    "9223372036854775808",
];

/// Seeded copies of `text`, each with a few pieces put in the place of a few characters.
fn mutants(text: &str, count: usize) -> impl Iterator<Item = String> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    (0..count).map(move |_| {
        let mut letters: Vec<char> = text.chars().collect();
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..=letters.len());
            let end = letters.len().min(start + random.random_range(0..4));
            letters.splice(start..end, PIECES[random.random_range(0..PIECES.len())].chars());
        }
        letters.into_iter().collect()
    })
}

/// The libsvm and libffm formats, by splitting strings.
fn plain_sparse(text: &str, pieces: usize) -> Option<Vec<Vec<(i64, u64)>>> {
    let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or(""));
    let mut rows = Vec::new();
    for line in lines.filter(|line| !line.trim().is_empty()) {
        let mut tokens = line.split_whitespace().peekable();
        if let Some(label) = tokens.next_if(|token| !token.contains(':')) {
            label.parse().ok().filter(|label: &f64| label.is_finite())?;
        }
        let features = tokens.filter(|token| !token.starts_with("qid:")).map(|token| {
            let parts: Vec<_> = token.split(':').collect();
            let (value, indices) = parts.split_last().filter(|_| parts.len() == pieces)?;
            let indices = indices.iter().map(|i| i.parse().ok().filter(|_| !i.starts_with('-')));
            let value = value.parse().ok().filter(|value: &f64| !value.is_infinite())?;
            Some((indices.collect::<Option<Vec<i64>>>()?.pop()?, value.to_bits()))
        });
        rows.push(features.collect::<Option<_>>()?);
    }
    Some(rows)
}

#[test]
fn sparse_text_agrees_with_a_plain_parser() {
    let libsvm = "+1 qid:3 7:0.5 0:1 # note\n-1\n2.5 3:1e-2 2000000000:-4\n";
    for (text, pieces) in [(libsvm, 2), ("1 0:5:1 2:9:0.25\r\n0 1:3:2", 3)] {
        let mut read = 0;
        for text in mutants(text, 20_000) {
            let found = parse_sparse(&Block { text: &text, path: "", first_line: 1 }, pieces == 3);
            let found = found.ok().map(|rows| {
                assert_eq!(rows.indptr.len(), rows.target.len() + 1);
                let entry = |i: i64| (rows.indices[i as usize], rows.values[i as usize].to_bits());
                rows.indptr.windows(2).map(|ends| (ends[0]..ends[1]).map(entry).collect()).collect()
            });
            assert_eq!(found, plain_sparse(&text, pieces), "{text:?}");
            read += usize::from(found.is_some());
        }
        assert!(read > 1000);
    }
}

#[test]
fn a_table_that_passes_the_survey_can_be_parsed() {
    let names = ["a", "b", "user", "d"].map(String::from);
    let table = "1,2.5,7.0,2024-02-29\n-30,\"1,234.5\",8,2024-03-01 12:30:00\n,NA,,\n";
    let mut read = 0;
    for (separator, backslash) in [(",", false), ("::", true), ("", false)] {
        let dialect = Dialect {
            separator: separator.into(),
            quote: Some(b'"'),
            backslash,
            ..Dialect::default()
        };
        let table = table.replace(',', if separator.is_empty() { " - " } else { separator });
        let names = match separator {
            "" => (0..7).map(|i| i.to_string()).collect(),
            _ => names.to_vec(),
        };
        for text in mutants(&table, 10_000) {
            assert!(cut(text.as_bytes(), &dialect) <= text.len());
            assert!(sample(&text, &dialect, 100).len() <= text.len());
            let block = Block { text: &text, path: "", first_line: 1 };
            let Ok(survey) = Survey::of(&block, &dialect, &names, &[], 0) else { continue };
            let roles = vec![None; names.len()];
            let Ok((types, _)) = survey.decide(&names, &roles, separator, None, &["".into()])
            else {
                continue;
            };
            let wanted: Vec<_> = types.into_iter().enumerate().collect();
            let (rows, _) = parse_table(&block, &dialect, &names, &wanted).expect(&text);
            assert!(rows as u64 >= survey.rows());
            read += 1;
        }
    }
    assert!(read > 3000);
}
