//! Training on text files and scoring them, with no Python.

use std::path::PathBuf;

use factorwood::fm::FmParams;
use factorwood::ratings::{RecommendOptions, RsvdParams};
use factorwood::text::{Format, ReadOptions, TextFile};
use factorwood::{Dataset, Encoding, Model, Result, Scratch, Task, Value};

fn write(folder: &tempfile::TempDir, text: &str) -> [PathBuf; 1] {
    let path = folder.path().join("table.csv");
    std::fs::write(&path, text).unwrap();
    [path]
}

fn read(paths: &[PathBuf], target: &str, weight: Option<&str>) -> Result<Dataset<'static>> {
    let builder = Dataset::builder(Task::Classification, &Encoding::default());
    builder.read(paths, target, weight, &ReadOptions::default())?.finish()
}

#[test]
fn a_file_and_its_cells_score_alike_before_and_after_an_update() -> Result<()> {
    let (folder, options) = (tempfile::tempdir().unwrap(), ReadOptions::default());
    let rows = "33.0;1,25;no;1\n34.0;1250,5;yes;2\n35.0;\\N;no;0\n".repeat(50);
    let dataset = read(&write(&folder, &format!("user;price;y;w\n{rows}")), "y", Some("w"))?;
    assert_eq!(dataset.rows(), 100);
    let first = FmParams::default().rank(2).fit(&dataset)?;
    let more = write(&folder, "user;price;y\n34;1.250;yes\n36.0;-;no\n");
    let second =
        first.partial_fit(&first.more_rows().read(&more, "y", None, &options)?.finish()?)?;

    for model in [Model::from(first), Model::from(second)] {
        let from_file = model.predict_file(&more, &options)?;
        for (user, price) in [("34.0".into(), "1.250".into()), (Value::Integer(34), 1250.0.into())]
        {
            let (row, mut scores) = ([("user", user), ("price", price)], [0.0; 2]);
            model.score_row(&row, &mut Scratch::default(), &mut scores)?;
            assert_eq!(scores, from_file[..2]);
        }
        assert!(from_file[1] > 0.5);
    }
    Ok(())
}

#[test]
fn errors_name_the_line_or_the_nearest_column() {
    let folder = tempfile::tempdir().unwrap();
    let paths = write(&folder, "Depths in May\ndepth,label\n1,0\n\n2,1\n3,0.5\n");
    for (target, expected) in [("label", "line 6, the target"), ("Label", "names are \"label\"")] {
        let message = read(&paths, target, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn rows_with_no_target_are_left_out_and_counted() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let dataset = read(&write(&folder, "depth,label\n1,0\n2,\n3,NA\n4,1\n"), "label", None)?;
    assert_eq!(dataset.rows(), 2);
    assert!(dataset.warnings()[0].contains("missing in 2 rows"));
    let empty = read(&write(&folder, "depth,label\n1,\n2,\n"), "label", None);
    assert!(empty.unwrap_err().to_string().contains("missing in every row"));
    Ok(())
}

#[test]
fn items_may_come_before_users() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let paths = write(&folder, "movieId,userId,y\n7,ann,5\n8,bo,4\n");
    let builder = Dataset::builder(Task::Regression, &Encoding::default());
    let dataset = builder.read(&paths, "y", None, &ReadOptions::default())?.finish()?;
    let model = RsvdParams::default().fit(&dataset)?;
    assert_eq!(model.recommend(&["ann"], &RecommendOptions::default())?[0][0].0, "8");
    Ok(())
}

#[test]
fn a_row_names_the_field_of_an_index_that_fields_share() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let paths = write(&folder, &"1 0:1:1 1:2:1\n0 0:2:1 1:1:1\n".repeat(50));
    let model = Model::from(FmParams::default().rank(2).fit(&read(&paths, "label", None)?)?);
    let (row, mut scores) = ([("0:1", 1.0.into()), ("1:2", 1.0.into())], [0.0; 2]);
    model.score_row(&row, &mut Scratch::default(), &mut scores)?;
    assert_eq!(scores, model.predict_file(&paths, &ReadOptions::default())?[..2]);
    assert!(scores[1] > 0.5);
    Ok(())
}

#[test]
fn a_libsvm_file_has_its_own_target() -> Result<()> {
    let (folder, options) = (tempfile::tempdir().unwrap(), ReadOptions::default());
    let paths = write(&folder, &"+1 3:1 7:0.5\n-1 4:1\n".repeat(50));
    assert_eq!(TextFile::open(&paths, &options)?.format(), Format::Libsvm);
    let model = Model::from(FmParams::default().rank(2).fit(&read(&paths, "label", None)?)?);
    assert_eq!(model.classes(), ["-1", "1"]);
    let scores = model.predict_file(&paths, &options)?;
    assert!(scores[1] > 0.5 && scores[3] < 0.5);
    Ok(())
}
