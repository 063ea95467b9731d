# shellcheck shell=bash
# The processes of the sandbox in $DIR. Each has NAME.pid, NAME.log, and NAME.birth, which tells it from a later process
# that was given the same pid.

# Prints the boot and the moment at which a process began. Fails if it has ended, even if no one has reaped it.
birth_of() {
  local stat boot fields
  read -r stat 2>/dev/null <"/proc/$1/stat" || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]:-Z} != Z ]] || [[ ${fields[17]:-1} -gt 1 ]] || return 1 # Its other threads may still hold its ports.
  boot=$(</proc/sys/kernel/random/boot_id)
  echo "$boot ${fields[19]}"
}

is_running() {
  [[ -s $DIR/$1.pid && -s $DIR/$1.birth ]] && [[ $(birth_of "$(<"$DIR/$1.pid")") == "$(<"$DIR/$1.birth")" ]]
}

# spawn NAME COMMAND...: runs it in a session of its own, with none of the caller's descriptors.
spawn() {
  local name=$1 descriptor
  shift
  (
    for descriptor in /proc/self/fd/*; do
      descriptor=${descriptor##*/}
      ((descriptor <= 2)) || exec {descriptor}>&-
    done
    exec setsid "$@"
  ) </dev/null >>"$DIR/$name.log" 2>&1 &
  echo $! >"$DIR/$name.pid"
  birth_of $! >"$DIR/$name.birth" || true
  disown
  SPAWNED+=("$name")
}
SPAWNED=()

process_names() {
  local file
  for file in "$DIR"/*.birth; do
    [[ ! -e $file ]] || basename -- "$file" .birth
  done
}

# await_end NAME SECONDS
await_end() {
  local deadline=$((SECONDS + $2))
  while is_running "$1"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.02
  done
}

# Nothing here has state worth a graceful stop.
stop() {
  local name
  for name; do
    if is_running "$name"; then kill -KILL "$(<"$DIR/$name.pid")" 2>/dev/null || true; fi
  done
  for name; do
    await_end "$name" 30 || die "$name (pid $(<"$DIR/$name.pid")) does not stop"
    rm -f -- "$DIR/$name.pid" "$DIR/$name.birth"
  done
}

show_log() {
  note "the end of $DIR/$1.log:"
  tail -n 15 -- "$DIR/$1.log" | cut -c 1-400 >&2
}

# await NAME WHAT COMMAND...: retries the command until it succeeds. Gives up, with the cause, when a process that this
# run spawned has ended, or after too long a wait for the process NAME.
await() {
  local name=$1 what=$2 output spawned deadline=$((SECONDS + ${SANDBOX_TIMEOUT:-120}))
  shift 2
  until output=$("$@" 2>&1); do
    for spawned in "${SPAWNED[@]}"; do
      is_running "$spawned" && continue
      show_log "$spawned"
      die "$spawned ended during the wait for $what"
    done
    if ((SECONDS >= deadline)); then
      show_log "$name"
      die "gave up waiting for $what${output:+: $output}"
    fi
    sleep 0.1
  done
}
