//! Damaged text is read or refused. It never panics, and gives no more than its size allows.

use proptest::prelude::{prop, prop_assert_eq, proptest};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::blocks::Block;
use super::marks::Marks;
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
            let format = if pieces == 3 { Format::Libffm } else { Format::Libsvm };
            let found = SparseRows::parse(&Block { text: text.clone(), line: 1 }, "", format);
            let found = found.ok().map(|rows| {
                assert_eq!(rows.starts.len(), rows.labels.len() + 1);
                let entry = |i: i64| (rows.indices[i as usize], rows.values[i as usize].to_bits());
                rows.starts.windows(2).map(|ends| (ends[0]..ends[1]).map(entry).collect()).collect()
            });
            assert_eq!(found, plain_sparse(&text, pieces), "{text:?}");
            read += usize::from(found.is_some());
        }
        assert!(read > 1000);
    }
}

#[test]
fn a_table_that_passes_the_survey_can_be_parsed() {
    let table =
        "a,b,user,d\n1,2.5,7.0,2024-02-29\n-30,\"1,234.5\",8,2024-03-01T12:30:00\nNA,NA,-,?\n";
    let (file, mut read) = (tempfile::NamedTempFile::new().unwrap(), 0);
    for separator in [",", "::", " "] {
        for text in mutants(&table.replace(',', separator).replace("1::234", "1,234"), 2000) {
            std::fs::write(&file, &text).unwrap();
            let Ok(opened) = TextFile::open(&[&file], &ReadOptions::default()) else { continue };
            let rows = opened.batches().map(|batch| batch.map(|batch| batch.rows() as u64));
            if let Some(surveyed) = opened.rows() {
                assert_eq!(rows.sum::<crate::Result<u64>>().expect(&text), surveyed, "{text:?}");
                read += 1;
            }
        }
    }
    assert!(read > 1500, "{read}");
}

proptest! {
    #[test]
    fn marks_agree_with_a_plain_search(
        text in prop::collection::vec(0u8..40, 0..300),
        starts in prop::collection::vec(0usize..300, 40),
    ) {
        let mut marks = Marks::new(&text, [0, 7]);
        for from in starts {
            let plain = (from..text.len()).find(|&i| matches!(text[i], 0 | 7));
            prop_assert_eq!(marks.next(from), plain.unwrap_or(text.len()));
        }
    }
}
