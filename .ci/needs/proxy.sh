# shellcheck shell=bash
# Installs nginx, which the tests run on loopback as a TLS reverse proxy, and openssl for its
# certificate. Unlike Debian's package, conda-forge's starts no service.

install_nginx() {
    local prefix="${tools_directory:-$PWD/target/ci}/nginx"
    [ -x "$prefix/sbin/nginx" ] ||
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge nginx openssl
    export PATH="$PATH:$prefix/sbin:$prefix/bin"
}
install_nginx
