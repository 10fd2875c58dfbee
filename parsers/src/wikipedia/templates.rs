//! Expansion of the templates that are common in plots and infoboxes. Any other template expands to
//! an empty string, which is correct for most: notes, citations, hatnotes and maintenance tags.

use super::markup::Template;

/// Returns the text of `template`. Each argument is rendered at most once; otherwise the time would
/// be exponential in the nesting depth.
pub(super) fn expand_template(template: &Template<'_>) -> String {
    let mut arguments = template.render_positional_arguments();
    let name = template.name.as_str();
    let text = match name {
        "plainlist"
        | "flatlist"
        | "ubl"
        | "ubil"
        | "ublist"
        | "unbulletedlist"
        | "unbulletedindentlist"
        | "hlist"
        | "bulletedlist"
        | "blist"
        | "collapsiblelist"
        | "indentedplainlist"
        | "cslist" => Some(arguments.collect::<Vec<_>>().join("\n")),
        "filmdate" | "startdate" | "startdateandage" | "releasedate" | "dts" => {
            // Retain only years. Other arguments are months, days and festival names.
            Some(arguments.filter(|part| part.trim().len() == 4).collect::<Vec<_>>().join(" "))
        }
        "nowrap" | "nobr" | "nobreak" | "small" | "big" | "em" | "strong" | "nobold"
        | "noitalic" | "abbr" | "tooltip" | "sic" | "smallcaps" | "sc" | "notatypo" | "typo"
        | "propername" | "linktext" | "vanchor" | "visibleanchor" | "flag" | "flagcountry"
        | "flagu" | "nihongo" | "nihongofoot" | "val" | "date" | "keypress" | "mono" | "var" => {
            arguments.next()
        }
        "ill" | "illm" | "interlanguagelink" | "interlanguagelinkmulti" => {
            template.render_argument("lt").or_else(|| {
                // A deprecated syntax has the language code as the first argument.
                arguments.find(|part| !regex!(r"^\s*[a-z]{2}\s*$").is_match(part))
            })
        }
        "lang" | "langx" | "transl" | "transliteration" | "tlit" | "nihongo2" | "resize"
        | "color" | "w" => arguments.last(),
        "nihongo3" => arguments.nth(2),
        "quote" | "blockquote" | "cquote" | "poemquote" => {
            let quotation = template
                .render_argument("text")
                .or_else(|| template.render_argument("quote"))
                .or_else(|| arguments.next());
            quotation.map(|quotation| format!("\n\n{quotation}\n\n"))
        }
        "sortname" => Some(arguments.take(2).collect::<Vec<_>>().join(" ")),
        "frac" | "fraction" | "sfrac" => Some(format_fraction(&arguments.collect::<Vec<_>>())),
        "convert" | "cvt" => Some(format_quantity(&arguments.collect::<Vec<_>>())),
        "uss" | "hms" | "ss" | "rms" | "mv" | "ms" | "hmas" | "sms" => {
            arguments.next().map(|ship| format!("{} {ship}", name.to_uppercase()))
        }
        "ship" => Some(arguments.take(2).collect::<Vec<_>>().join(" ")),
        "us$" | "usd" | "usdollar" => Some(format!("${}", arguments.next().unwrap_or_default())),
        "gbp" => Some(format!("£{}", arguments.next().unwrap_or_default())),
        "inr" | "₹" | "indianrupee" | "inrconvert" => {
            Some(format_rupees(&arguments.take(2).collect::<Vec<_>>()))
        }
        "circa" | "c." => Some(format!("c. {}", arguments.next().unwrap_or_default())),
        _ if name.starts_with("lang") && name.len() <= 7 => arguments.next(),
        _ => name.strip_prefix("formatnum:").or_else(|| expand_constant(name)).map(str::to_owned),
    };
    text.unwrap_or_default()
}

/// Formats `{{frac}}`, which has a denominator, optionally preceded by an integer and a numerator.
fn format_fraction(arguments: &[String]) -> String {
    match arguments {
        [integer, numerator, denominator] => format!("{integer} {numerator}/{denominator}"),
        [denominator] => format!("1/{denominator}"),
        _ => arguments.join("/"),
    }
}

/// Formats the input quantity of `{{convert}}`: `5 mi`, or a range such as `5 to 6 mi`.
fn format_quantity(arguments: &[String]) -> String {
    let is_range = arguments
        .get(1)
        .is_some_and(|word| matches!(word.trim(), "to" | "-" | "–" | "and" | "or" | "by" | "x"));
    let argument_count = if is_range { 4 } else { 2 };
    arguments[..arguments.len().min(argument_count)].join(" ")
}

/// Formats `{{INR}}`, whose arguments are an amount and an optional multiplier code.
fn format_rupees(arguments: &[String]) -> String {
    let amount = arguments.first().map_or("", String::as_str);
    let multiplier = match arguments.get(1).map(|code| code.trim()) {
        Some("c") => " crore",
        Some("l") => " lakh",
        Some("m") => " million",
        Some("b") => " billion",
        _ => "",
    };
    format!("₹{amount}{multiplier}")
}

/// Returns the text of a template that takes no arguments.
fn expand_constant(name: &str) -> Option<&'static str> {
    Some(match name {
        "'" | "`" | "singlespace" => "&#39;",
        "'s" => "&#39;s",
        "\"'" => "\"&#39;",
        "'\"" => "&#39;\"",
        "\"" => "\"",
        "=" => "&#61;",
        "nbsp" | "sp" | "space" | "spaces" | "thinsp" => " ",
        "ndash" | "endash" | "–" => "–",
        "mdash" | "emdash" | "—" => "—",
        "snd" | "spnd" | "sndash" | "spacedndash" | "spacedendash" | "dash" => " – ",
        "nbhyph" | "nbh" | "hyphen" => "-",
        "br" | "break" | "clear" | "·" | "dot" | "•" | "pb" => "\n",
        "us" | "usa" | "filmus" => "United States",
        "uk" | "filmuk" => "United Kingdom",
        _ => return None,
    })
}
