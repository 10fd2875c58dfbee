//! Crawling, tested against loopback mock servers and the requests that they record.

mod archive;
mod bad_pages;
mod commands;
mod downloads;
mod explain;
mod extraction;
mod fetching;
mod fixtures;
mod project;
mod sites;
mod wiki;
mod wikidata;
mod wikimedia;
mod wikimedia_limits;
