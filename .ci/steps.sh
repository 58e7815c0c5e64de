# shellcheck shell=bash
# Runs steps side by side, and prints each one's log whole when it ends. It is for `source`.

scratch=$(mktemp -d)
started=0

# Runs a command now, and returns its status.
step() {
  local log status=0 verdict=Passed TIMEFORMAT='%0R s (processor: %0U s user, %0S s system)'
  log=$(mktemp "$scratch/XXXXXX.log")
  echo "Starting at $SECONDS s: $*"
  printf '\n==== %s\n' "$*" >"$log"
  { time "$@" >>"$log" 2>&1 </dev/null; } 2>"$log.time" || status=$?
  ((status == 0)) || verdict="FAILED with status $status"
  echo "==== $verdict after $(tail -n 1 "$log.time"): $*" | tee -a "$scratch/summary" >>"$log"
  flock "$scratch/lock" cat "$log"
  rm "$log"
  return "$status"
}

# Runs a step, or a function of steps, in the background, once fewer than $SLOTS are running there.
start() {
  while (($(jobs -p -r | wc -l) >= SLOTS)); do sleep 0.5; done
  # A file stands for it until it has passed. Process ids come round in a long run, and bash then forgets a status.
  local pending=$scratch/$((++started)).pending
  touch "$pending"
  # In a process group of its own, so that it can be ended with all that it has started.
  set -m
  (
    set -e
    "$@"
    rm "$pending"
  ) &
  set +m
}

# Waits for all that has been started, and fails if any of it has.
finish() {
  wait
  [[ -z $(find "$scratch" -maxdepth 1 -name '*.pending') ]]
}

report_and_clean_up() {
  local pid log
  # Vitest's workers outlive a gentler signal.
  for pid in $(jobs -p); do kill -KILL -- "-$pid" 2>/dev/null || true; done
  for log in "$scratch"/*.log; do
    [[ ! -f $log ]] || { cat "$log" && echo "==== INTERRUPTED"; }
  done
  echo
  cat "$scratch/summary" || true
  rm -rf "$scratch"
}
trap report_and_clean_up EXIT
