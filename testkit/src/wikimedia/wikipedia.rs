//! A mock wiki: pages with revisions, redirects and categories, and `action=query` on them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{MAX_BATCH_SIZE, MockFilm};
use crate::RecordedRequest;

const CATEGORY_PREFIX: &str = "Category:";
const CATEGORY_NAMESPACE: u32 = 14;
const REDIRECT_PREFIX: &str = "#REDIRECT [[";
/// The value of `cmlimit=max` for a client without the bot flag.
const MAX_MEMBER_COUNT: usize = 500;

struct Page {
    page_id: usize,
    revision_id: usize,
    wikitext: String,
}

impl Page {
    fn get_redirect_target(&self) -> Option<&str> {
        Some(self.wikitext.strip_prefix(REDIRECT_PREFIX)?.split_once("]]")?.0)
    }

    fn to_json(&self, title: &str) -> Value {
        let namespace = if title.starts_with(CATEGORY_PREFIX) { CATEGORY_NAMESPACE } else { 0 };
        json!({"pageid": self.page_id, "ns": namespace, "title": title})
    }
}

pub(super) struct Wiki {
    pages_by_title: BTreeMap<String, Page>,
    /// The number of revisions so far. A page's id is that of its first revision.
    revision_count: usize,
    pub max_articles_per_response: usize,
    pub max_members_per_response: usize,
}

impl Wiki {
    /// Creates each film's article, and a redirect from its title to the first film that has it.
    pub fn from_films(films: &[MockFilm]) -> Self {
        let mut wiki = Self {
            pages_by_title: BTreeMap::new(),
            revision_count: 0,
            max_articles_per_response: MAX_BATCH_SIZE,
            max_members_per_response: MAX_MEMBER_COUNT,
        };
        for film in films {
            wiki.edit_page(&film.format_article_title(), film.render_wikitext());
        }
        for film in films {
            if !wiki.pages_by_title.contains_key(&film.title) {
                wiki.create_redirect(&film.title, &film.format_article_title());
            }
        }
        wiki
    }

    pub fn edit_page(&mut self, title: &str, wikitext: String) {
        self.revision_count += 1;
        let revision_id = self.revision_count;
        let page_id = self.pages_by_title.get(title).map_or(revision_id, |page| page.page_id);
        self.pages_by_title.insert(title.into(), Page { page_id, revision_id, wikitext });
    }

    fn create_redirect(&mut self, title: &str, target: &str) {
        self.edit_page(title, format!("{REDIRECT_PREFIX}{target}]]"));
    }

    /// As in MediaWiki, a move creates a revision with the same text.
    pub fn move_page(&mut self, old_title: &str, new_title: &str) {
        let page = self.pages_by_title.remove(old_title).expect("`old_title` should exist");
        self.revision_count += 1;
        let page = Page { revision_id: self.revision_count, ..page };
        self.pages_by_title.insert(new_title.into(), page);
        self.create_redirect(old_title, new_title);
    }

    pub fn delete_page(&mut self, title: &str) {
        self.pages_by_title.remove(title);
    }

    /// Answers `list=categorymembers`. `cmcontinue` is the title of the first member to return.
    pub fn list_category_members(&self, request: &RecordedRequest) -> Value {
        let link = format!("[[{}]]", request.get_param("cmtitle"));
        let pages = self.pages_by_title.range(request.get_param("cmcontinue").to_owned()..);
        let mut members = pages.filter(|(_, page)| page.wikitext.contains(&link));
        let batch = members.by_ref().take(self.max_members_per_response);
        let batch: Vec<_> = batch.map(|(title, page)| page.to_json(title)).collect();

        let mut response = json!({"batchcomplete": true, "query": {"categorymembers": batch}});
        if let Some((title, _)) = members.next() {
            response["continue"] = json!({"cmcontinue": title, "continue": "-||"});
        }
        response
    }

    /// Answers a query for `titles` or `pageids`. `rvcontinue` is the index of the first page whose
    /// content is included.
    pub fn query_pages(&self, request: &RecordedRequest) -> Value {
        let includes_content = request.get_param("rvprop").contains("content");
        let revision_range = if includes_content {
            let start: usize = request.get_param("rvcontinue").parse().unwrap_or(0);
            start..start + self.max_articles_per_response
        } else {
            0..MAX_BATCH_SIZE
        };

        let mut pages = Vec::new();
        let mut redirects = Vec::new();
        for (index, mut title) in self.list_requested_titles(request).into_iter().enumerate() {
            while let Some(target) =
                self.pages_by_title.get(title).and_then(Page::get_redirect_target)
                && let redirect = json!({"from": title, "to": target})
                && !redirects.contains(&redirect)
            {
                redirects.push(redirect);
                title = target;
            }
            let Some(page) = self.pages_by_title.get(title) else {
                pages.push(json!({"ns": 0, "title": title, "missing": true}));
                continue;
            };

            let mut entry = page.to_json(title);
            if request.get_param("prop") == "revisions" && revision_range.contains(&index) {
                let mut revision = json!({"revid": page.revision_id});
                if includes_content {
                    revision["slots"] = json!({"main": {"content": page.wikitext}});
                }
                entry["revisions"] = json!([revision]);
            }
            pages.push(entry);
        }

        let query = json!({"redirects": redirects, "pages": pages});
        if revision_range.end < pages.len() {
            let continuation =
                json!({"rvcontinue": revision_range.end.to_string(), "continue": "||"});
            json!({"continue": continuation, "query": query})
        } else {
            json!({"batchcomplete": true, "query": query})
        }
    }

    /// A page id that does not exist has no title.
    fn list_requested_titles<'a>(&'a self, request: &'a RecordedRequest) -> Vec<&'a str> {
        let page_ids = request.get_param("pageids");
        if page_ids.is_empty() {
            return request.get_param("titles").split('|').collect();
        }
        let page_ids: Vec<usize> = page_ids.split('|').filter_map(|id| id.parse().ok()).collect();
        let pages = self.pages_by_title.iter().filter(|(_, page)| page_ids.contains(&page.page_id));
        pages.map(|(title, _)| title.as_str()).collect()
    }
}
