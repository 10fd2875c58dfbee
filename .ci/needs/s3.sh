# shellcheck shell=bash
# Starts an S3 server (SeaweedFS) on loopback, which runs until the sourcing shell exits. Exports
# the AWS_* variables for its endpoint and credentials, and a bucket name as GURU_TEST_BUCKET.

start_s3_server() {
    local prefix="${tools_directory:-$PWD/target/ci}/seaweedfs" data_directory ports server_pid
    if ! command -v weed >/dev/null; then
        [ -x "$prefix/bin/weed" ] ||
            micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge seaweedfs
        PATH="$PATH:$prefix/bin"
    fi
    data_directory="$(mktemp -d)"
    read -r -a ports < <(python3 -c '
import socket
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
print(*(listener.getsockname()[1] for listener in listeners))')

    unset AWS_ENDPOINT AWS_ENDPOINT_URL_S3 AWS_SESSION_TOKEN AWS_PROFILE
    export AWS_ENDPOINT_URL="http://127.0.0.1:${ports[0]}" AWS_ALLOW_HTTP=true AWS_REGION=us-east-1
    export AWS_ACCESS_KEY_ID=guru-test AWS_SECRET_ACCESS_KEY=guru-test-secret GURU_TEST_BUCKET=guru-test
    export AWS_EC2_METADATA_DISABLED=true

    weed server -dir="$data_directory" -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 \
        -volume.max=50 -s3 -s3.port="${ports[0]}" -s3.port.grpc="${ports[1]}" -s3.port.iceberg=0 \
        -master.port="${ports[2]}" -master.port.grpc="${ports[3]}" \
        -volume.port="${ports[4]}" -volume.port.grpc="${ports[5]}" \
        -filer.port="${ports[6]}" -filer.port.grpc="${ports[7]}" \
        -filer.localSocket="$data_directory/filer.sock" -s3.localSocket="$data_directory/s3.sock" >"$data_directory/log" 2>&1 &
    server_pid=$!
    (
        tail --pid=$$ --follow /dev/null
        kill -9 "$server_pid"
        rm -rf "$data_directory"
    ) >/dev/null 2>&1 &

    put_s3_resource() {
        curl --silent --fail --output /dev/null --noproxy '*' --request PUT --data-binary "$2" \
            --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
            --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$AWS_ENDPOINT_URL/$1"
    }
    for _ in $(seq 120); do
        put_s3_resource "$GURU_TEST_BUCKET" "" || true
        if put_s3_resource "$GURU_TEST_BUCKET/ready" yes; then return; fi
        sleep 1
    done
    echo "timeout: the S3 server at $AWS_ENDPOINT_URL was not ready after 120 attempts:" >&2
    tail "$data_directory/log" >&2
    return 1
}
start_s3_server
