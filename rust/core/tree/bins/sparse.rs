//! Sparse codes, in both CSR and CSC form: a large node reads the columns of its candidate
//! features, and a small node reads its own rows.

#[derive(Debug)]
pub(crate) struct SparseCodes {
    /// Each column's code in the rows that have no entry for it.
    pub(crate) default_codes: Vec<u8>,
    /// Where each row's entries start, and where the last one's end.
    pub(crate) row_starts: Vec<usize>,
    /// `column << 8 | code`, with no default code and no column twice in a row.
    pub(crate) entries: Vec<u32>,
    column_starts: Vec<usize>,
    rows: Vec<u32>,
    codes: Vec<u8>,
}

impl SparseCodes {
    pub(crate) fn new(default_codes: Vec<u8>, row_starts: Vec<usize>, entries: Vec<u32>) -> Self {
        let mut column_starts = vec![0; default_codes.len() + 1];
        entries.iter().for_each(|&entry| column_starts[(entry as usize >> 8) + 1] += 1);
        for column in 0..default_codes.len() {
            column_starts[column + 1] += column_starts[column];
        }
        let mut next = column_starts.clone();
        let (mut rows, mut codes) = (vec![0; entries.len()], vec![0; entries.len()]);
        for (row, bounds) in row_starts.windows(2).enumerate() {
            for &entry in &entries[bounds[0]..bounds[1]] {
                let at = &mut next[entry as usize >> 8];
                (rows[*at], codes[*at]) = (row as u32, entry as u8);
                *at += 1;
            }
        }
        Self { default_codes, row_starts, entries, column_starts, rows, codes }
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[u32] {
        &self.entries[self.row_starts[row]..self.row_starts[row + 1]]
    }

    /// The rows that have an entry for a column, ascending, and their codes.
    #[inline]
    pub(crate) fn column(&self, column: usize) -> (&[u32], &[u8]) {
        let range = self.column_starts[column]..self.column_starts[column + 1];
        (&self.rows[range.clone()], &self.codes[range])
    }

    pub(super) fn select(&self, columns: &[usize]) -> Self {
        let mut renamed = vec![None; self.default_codes.len()];
        columns.iter().zip(0u32..).for_each(|(&old, new)| renamed[old] = Some(new << 8));
        let (mut row_starts, mut entries) = (vec![0], Vec::new());
        for row in 0..self.row_starts.len() - 1 {
            let rename = |&entry: &u32| Some(renamed[entry as usize >> 8]? | entry & 255);
            entries.extend(self.row(row).iter().filter_map(rename));
            row_starts.push(entries.len());
        }
        Self::new(
            columns.iter().map(|&column| self.default_codes[column]).collect(),
            row_starts,
            entries,
        )
    }
}
