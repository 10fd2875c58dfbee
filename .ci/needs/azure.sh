# shellcheck shell=bash
# Starts an Azure Blob Storage emulator (Azurite) on loopback, which runs until the sourcing shell
# exits. Exports the AZURE_* variables for its endpoint and credentials, and a container name as
# GURU_TEST_CONTAINER.

start_azure_server() {
    local prefix="${tools_directory:-$PWD/target/ci}/azurite" log_file port server_pid
    [ -x "$prefix/node_modules/.bin/azurite-blob" ] || npm install --silent --prefix "$prefix" azurite
    log_file="$(mktemp)"
    port="$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')"

    unset "${!AZURE_@}"
    export AZURE_STORAGE_ACCOUNT_NAME=gurutest AZURE_STORAGE_ACCOUNT_KEY=Z3VydS10ZXN0LXNlY3JldA==
    export AZURE_STORAGE_ENDPOINT="http://127.0.0.1:$port/$AZURE_STORAGE_ACCOUNT_NAME"
    export AZURE_ALLOW_HTTP=true GURU_TEST_CONTAINER=guru-test

    AZURITE_ACCOUNTS="$AZURE_STORAGE_ACCOUNT_NAME:$AZURE_STORAGE_ACCOUNT_KEY" \
        "$prefix/node_modules/.bin/azurite-blob" --blobHost 127.0.0.1 --blobPort "$port" \
        --disableTelemetry --inMemoryPersistence --silent --skipApiVersionCheck >"$log_file" 2>&1 &
    server_pid=$!
    (
        tail --pid=$$ --follow /dev/null
        kill -9 "$server_pid"
        rm "$log_file"
    ) >/dev/null 2>&1 &

    # Creates the container, with a Shared Key signature.
    create_azure_container() {
        local date signature account="$AZURE_STORAGE_ACCOUNT_NAME"
        date="$(LC_ALL=C date --utc '+%a, %d %b %Y %T GMT')"
        signature="$(
            printf 'PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:%s\nx-ms-version:2023-11-03\n%s\nrestype:container' \
                "$date" "/$account/$account/$GURU_TEST_CONTAINER" |
                openssl dgst -sha256 -binary -hmac "$(base64 --decode <<<"$AZURE_STORAGE_ACCOUNT_KEY")" | base64
        )"
        curl --silent --fail --output /dev/null --noproxy '*' --request PUT \
            --header "x-ms-date: $date" --header 'x-ms-version: 2023-11-03' \
            --header "Authorization: SharedKey $account:$signature" \
            "$AZURE_STORAGE_ENDPOINT/$GURU_TEST_CONTAINER?restype=container"
    }
    for _ in $(seq 120); do
        if create_azure_container; then return; fi
        sleep 1
    done
    echo "timeout: Azurite at $AZURE_STORAGE_ENDPOINT was not ready after 120 attempts:" >&2
    tail "$log_file" >&2
    return 1
}
start_azure_server
