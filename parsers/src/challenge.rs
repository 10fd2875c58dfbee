//! Detection of CAPTCHA and bot-check pages.

/// Content pages load the same vendors' scripts, but are far larger than any challenge page.
const MAX_CHALLENGE_BYTES: usize = 64 << 10;

/// Whether `body` is a CAPTCHA or a bot check served instead of the requested page.
pub fn is_challenge(body: &[u8]) -> bool {
    if body.len() > MAX_CHALLENGE_BYTES {
        return false;
    }

    let markers = regex!(
        r#"(?x)window\.gokuProps | window\._cf_chl_opt | captcha-delivery\.com/ | id=["']px-captcha
        | id=["']challenge-container | Incapsula\ incident
        | <(?i:title)>\s*(?:Just\ a\ moment\.\.\. | Attention\ Required!\ \|\ Cloudflare | Access\ Denied
            | Human\ Verification | Robot\ Check | Client\ Challenge | Pardon\ Our\ Interruption)\s*<"#
    );
    let text = String::from_utf8_lossy(body);
    let is_html = text.trim_start_matches('\u{feff}').trim_start().starts_with('<');
    is_html && markers.is_match(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_challenges_but_not_content_that_mentions_a_marker() {
        assert!(is_challenge(b"<html><script>window.gokuProps = {}</script>"));
        assert!(is_challenge(b"<HTML><TITLE>Access Denied</TITLE>"));
        assert!(!is_challenge(b"<html><title>Access Denied (1996)</title>"));
        assert!(!is_challenge(b"{\"Plot\": \"She types window.gokuProps\"}"));
    }
}
