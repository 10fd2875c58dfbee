//! HTML utilities. Pages are large, so parsers locate the few relevant elements by substring search
//! and build a DOM only for those.

mod dom;
mod minify;
mod scan;
mod text;

pub(crate) use self::{
    dom::parse_document,
    minify::minify,
    scan::{find_elements, find_offset, find_scripts},
    text::{
        extract_text, extract_text_excluding, find_element_text, is_heading, select_first_text,
        strip_tags,
    },
};
