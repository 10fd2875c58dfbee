# shellcheck shell=bash
# Installs Debian's MediaWiki, which the crawl tests serve on loopback with PHP's own web server.
if [[ ! -d /usr/share/mediawiki ]] || ! php -r 'exit(extension_loaded("pdo_sqlite") ? 0 : 1);'; then
    sudo_prefix=()
    [[ $EUID -eq 0 ]] || sudo_prefix=(sudo)
    "${sudo_prefix[@]}" apt-get update --quiet=2
    "${sudo_prefix[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --quiet=2 --yes --no-install-recommends \
        mediawiki php-cli php-intl php-mbstring php-sqlite3 php-xml
fi
