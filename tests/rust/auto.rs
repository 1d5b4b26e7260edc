//! Automatic model choice through the public interface.

use factorwood::auto::{Auto, AutoJob, AutoParams, Outcome};
use factorwood::{Control, Model, SaveOptions};

use crate::boost::{assert_rows_score_as_a_batch_without_allocating, dataset};

fn bytes(model: Auto) -> Vec<u8> {
    Model::from(model).to_bytes(&SaveOptions::default()).unwrap()
}

#[test]
fn outcomes_that_travel_as_bytes_make_the_model_of_one_fit() {
    let (params, data, control) = (AutoParams::default(), dataset(), Control::default());
    let (job, mut done) = (AutoJob::new(&params, &data, &control).unwrap(), Vec::new());
    assert!(job.join(&done, &control).is_err());
    while let trials @ [_, ..] = &job.next_trials(&done)[..] {
        for trial in trials {
            let sent = job.run_trial(trial, &control).unwrap().to_bytes().unwrap();
            done.push(Outcome::from_bytes(&sent, data.encoder()).unwrap());
        }
    }
    let fitted = params.fit(&data).unwrap();
    assert!(fitted.leaderboard().iter().filter(|entry| entry.weight > 0.0).count() > 1);
    assert_rows_score_as_a_batch_without_allocating(fitted.clone().into());
    assert_eq!(bytes(job.join(&done, &control).unwrap()), bytes(fitted));
}
