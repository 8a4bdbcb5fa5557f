#!/usr/bin/env bash
# Runs a command with SeaweedFS, Azurite and fake-gcs-server on 127.0.0.1, then stops them.
#
#   internal/testing/buckettest/with-servers.sh go test ./internal/bucket/...
#
# The servers are installed into $TOOLS on first use, with micromamba, npm and go.
set -euo pipefail

seaweedfs_version=4.18
azurite_version=3.35.0
fake_gcs_version=v1.56.1

tools=${TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lanceql}
weed=$tools/seaweedfs-$seaweedfs_version/bin/weed
azurite=$tools/azurite-$azurite_version/node_modules/.bin/azurite-blob
fake_gcs=$tools/fake-gcs-server-$fake_gcs_version
state=$(mktemp -d)
servers=()

stop() {
  # Their data is thrown away, so there is nothing for a graceful stop to save.
  if ((${#servers[@]})); then
    kill -KILL "${servers[@]}" 2>/dev/null || true
    wait "${servers[@]}" 2>/dev/null || true
  fi
  rm -rf "$state"
}
trap stop EXIT

mkdir -p "$tools"
installs=()
if [[ ! -x $weed ]]; then
  micromamba create -y -q -p "${weed%/bin/weed}" -c conda-forge "seaweedfs=$seaweedfs_version" &
  installs+=($!)
fi
if [[ ! -x $azurite ]]; then
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "${azurite%/node_modules/*}" "azurite@$azurite_version" &
  installs+=($!)
fi
if [[ ! -x $fake_gcs ]]; then
  # Unoptimised, it compiles in three quarters of the time. The standard library stays as the build cache has it.
  GOBIN=$state go install -gcflags='all=-N -l -dwarf=false' -gcflags=std= -ldflags=-s "github.com/fsouza/fake-gcs-server@$fake_gcs_version"
  mv "$state/fake-gcs-server" "$fake_gcs"
fi
for install in "${installs[@]}"; do wait "$install"; done

read -r -a port < <(node -e '
  const listen = () => new Promise((ready) => {
    const server = require("net").createServer().listen(0, "127.0.0.1", () => ready(server));
  });
  Promise.all(Array.from({ length: 10 }, listen)).then((all) => {
    console.log(all.map((server) => server.address().port).join(" "));
    all.forEach((server) => server.close());
  });')

cat >"$state/s3.json" <<'JSON'
{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "lanceql-test", "secretKey": "lanceql-test-secret"}]}]}
JSON
mkdir "$state/seaweedfs"
(cd "$state" && exec "$weed" server -dir="$state/seaweedfs" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
  -master.port="${port[0]}" -master.port.grpc="${port[1]}" -master.peers=none -master.volumeSizeLimitMB=256 \
  -volume.port="${port[2]}" -volume.port.grpc="${port[3]}" -volume.max=500 -volume.minFreeSpace=0 \
  -filer -filer.port="${port[4]}" -filer.port.grpc="${port[5]}" -filer.localSocket="$state/filer.sock" \
  -s3 -s3.ip.bind=127.0.0.1 -s3.port="${port[6]}" -s3.port.grpc="${port[7]}" -s3.port.iceberg=0 \
  -s3.localSocket="$state/s3.sock" -s3.config="$state/s3.json") >"$state/seaweedfs.log" 2>&1 &
servers+=($!)
(cd "$state" && exec "$azurite" --blobHost 127.0.0.1 --blobPort "${port[8]}" --disableTelemetry --inMemoryPersistence \
  --skipApiVersionCheck --silent) >"$state/azurite.log" 2>&1 &
servers+=($!)
"$fake_gcs" -host 127.0.0.1 -port "${port[9]}" -scheme http -public-host 127.0.0.1 -backend memory -log-level error \
  >"$state/fake-gcs.log" 2>&1 &
servers+=($!)

export LANCEQL_TEST_S3=http://127.0.0.1:${port[6]}
export LANCEQL_TEST_AZURE=http://127.0.0.1:${port[8]}
export LANCEQL_TEST_GCS=http://127.0.0.1:${port[9]}
export AWS_EC2_METADATA_DISABLED=true

for endpoint in "$LANCEQL_TEST_S3" "$LANCEQL_TEST_AZURE" "$LANCEQL_TEST_GCS"; do
  if ! curl --silent --noproxy '*' --output /dev/null --retry 90 --retry-delay 1 --retry-connrefused "$endpoint"; then
    tail -n 20 "$state"/*.log >&2
    echo "the server at $endpoint did not start" >&2
    exit 1
  fi
done

"$@"
