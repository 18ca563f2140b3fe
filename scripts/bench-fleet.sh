# shellcheck shell=bash
# For benchmarks: starts a scheduler and a worker of the binary in $1, logs in, and stops both at exit.

weir=${1:-target/release/weir}
scratch=$(mktemp -d)
chmod 777 "$scratch"
servers=()
trap 'kill -KILL "${servers[@]}"; wait 2>/dev/null; rm -rf "$scratch"' EXIT

export WEIR_AMQP_URL=$TEST_AMQP_URL
WEIR_DATABASE_URL=$TEST_POSTGRES_URL/postgres WEIR_ADMIN_PASSWORD=benchmark-only \
  "$weir" scheduler --listen 127.0.0.1:0 2>"$scratch/scheduler.log" &
servers+=($!)
"$weir" worker --work-dir "$scratch/work" --slots 8 2>"$scratch/worker.log" &
servers+=($!)
until grep -q 'joined the fleet' "$scratch/worker.log"; do
  kill -0 "${servers[@]}"
  sleep 0.1
done
WEIR_URL=$(grep -oP 'listening on \K\S+' "$scratch/scheduler.log")
WEIR_TOKEN=$(curl -fsu admin:benchmark-only "$WEIR_URL/api/v1/tokens" -d '{"name": "bench"}' | grep -oP '"token":"\K[^"]+')
export WEIR_URL WEIR_TOKEN
