//! `/metrics`, in Prometheus's text format.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, TextEncoder};

use crate::answer::{Answer, answer};
use crate::served::{ModelFile, Served};

/// A wider model reports only its first columns, so that a scrape stays small.
const MAX_COLUMNS: usize = 1000;
const BUCKETS: [f64; 11] = [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];

/// What is counted across models. A route's label is one of a fixed few, never a request's text.
pub struct Metrics {
    requests: IntCounterVec,
    durations: HistogramVec,
}

impl Metrics {
    pub fn new() -> Self {
        let requests = Opts::new("factorwood_requests_total", "Requests, by route and status.");
        let durations = HistogramOpts::new(
            "factorwood_request_duration_seconds",
            "The time from a request's head to its answer.",
        );
        Self {
            requests: IntCounterVec::new(requests, &["route", "status"])
                .expect("the names are valid"),
            durations: HistogramVec::new(durations.buckets(BUCKETS.into()), &["route"])
                .expect("the names are valid"),
        }
    }

    pub fn count(&self, route: &'static str, status: StatusCode, took: Option<Duration>) {
        self.requests.with_label_values(&[route, status.as_str()]).inc();
        if let Some(took) = took {
            self.durations.with_label_values(&[route]).observe(took.as_secs_f64());
        }
    }

    pub fn report(&self, file: &ModelFile, connections: usize) -> Answer {
        let served = file.current();
        let loaded_at =
            served.loaded_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let mut report = Report([self.requests.collect(), self.durations.collect()].concat());
        report.one("connections", "Open connections.", connections as f64);
        report.one("model_version", "1, and one more for each replacement.", served.version as f64);
        report.one("model_loaded_timestamp_seconds", "When the model was loaded.", loaded_at);
        let (is_stale, failures) = (file.is_stale.load(Relaxed), file.failures.load(Relaxed));
        report.one("model_stale", "1 while the file cannot be loaded.", u8::from(is_stale).into());
        report.one("model_load_failures_total", "Files that could not be loaded.", failures as f64);
        report.add_traffic(&served);
        report.0.retain(|family| !family.get_metric().is_empty());
        let text = TextEncoder::new().encode_to_string(&report.0);
        answer("text/plain; version=0.0.4; charset=utf-8", text.expect("no family is empty"))
    }
}

struct Report(Vec<MetricFamily>);

impl Report {
    /// Adds the values of each column, or one of no column. A name that ends in `_total` counts.
    fn add(
        &mut self,
        name: &str,
        help: &str,
        values: &mut dyn Iterator<Item = (Option<&str>, f64)>,
    ) {
        let is_counter = name.ends_with("_total");
        let metric = |(column, value): (Option<&str>, f64)| {
            let label = |column: &str| {
                let mut label = LabelPair::default();
                label.set_name("column".into());
                label.set_value(column.into());
                label
            };
            let mut metric = Metric::from_label(column.map(label).into_iter().collect());
            let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
            counter.set_value(value);
            gauge.set_value(value);
            if is_counter {
                metric.set_counter(counter)
            } else {
                metric.set_gauge(gauge)
            }
            metric
        };
        let mut family = MetricFamily::default();
        family.set_name(format!("factorwood_{name}"));
        family.set_help(help.into());
        family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(values.map(metric).collect());
        self.0.push(family);
    }

    fn one(&mut self, name: &str, help: &str, value: f64) {
        self.add(name, help, &mut [(None, value)].into_iter());
    }

    /// What the present model has been asked. It starts anew with each model.
    fn add_traffic(&mut self, served: &Served) {
        let (counts, columns) =
            (served.traffic.counts().clone(), served.model.encoder().watched_columns());
        self.one(
            "scored_rows_total",
            "Rows that this model has scored.",
            counts.scored_rows as f64,
        );
        if served.model.outputs() <= 2 {
            self.one(
                "score_sum",
                "The sum of their values, or second probabilities.",
                counts.score_sum,
            );
        }
        let mut by_column = |name, help, value: &dyn Fn(usize) -> Option<f64>| {
            let listed = columns.iter().take(MAX_COLUMNS).enumerate();
            let values =
                &mut listed.filter_map(|(at, column)| Some((Some(column.name), value(at)?)));
            self.add(name, help, values);
        };
        let (total, recent) = (|at| counts.total(at), |at| counts.recent(at));
        let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        by_column("column_rows_total", "Rows that had the column.", &|at| {
            Some(total(at).rows as f64)
        });
        by_column("column_missing_total", "Those without a value.", &|at| {
            Some(total(at).missing as f64)
        });
        by_column("column_categories_total", "Categories looked up.", &|at| {
            Some(total(at).categories as f64)
        });
        by_column("column_unseen_total", "Those the model lacks.", &|at| {
            Some(total(at).unseen as f64)
        });
        by_column("column_missing_share", "The share of missing values in recent rows.", &|at| {
            share(recent(at).missing, recent(at).rows)
        });
        by_column("column_unseen_share", "The share of unseen categories in recent rows.", &|at| {
            share(recent(at).unseen, recent(at).categories)
        });
        by_column(
            "column_training_missing_share",
            "The share of missing values in training.",
            &|at| columns[at].missing.map(f64::from),
        );
        by_column(
            "column_training_unseen_share",
            "The share of unseen categories in training.",
            &|at| columns[at].unseen.map(f64::from),
        );
    }
}
