# shellcheck shell=bash
# Installs Debian's Chromium, which Playwright uses instead of downloading a browser.
if ! command -v chromium >/dev/null; then
    sudo_prefix=()
    [[ $EUID -eq 0 ]] || sudo_prefix=(sudo)
    "${sudo_prefix[@]}" apt-get update --quiet=2
    "${sudo_prefix[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --quiet=2 --yes --no-install-recommends chromium fonts-liberation
fi
