//! End-to-end tests that run the `guru` executable.

mod analyst;
mod corruption;
mod crawl;
mod exports;
mod files;
mod history;
mod increments;
mod inputs;
mod lake;
mod leaks;
mod merging;
mod operating;
mod pipeline;
mod queries;
mod ranking;
mod ratings;
mod real_data;
mod reasons;
mod recommend;
mod s3;
mod serve;
mod shards;
mod subsets;
mod support;
mod text_search;
mod training;
