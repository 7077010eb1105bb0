# The device's side of hexport::device::Workspace, for any POSIX shell. It uses only tools and options that both Yocto's
# default BusyBox and Android 7 have: so no `head -c`, no `dd iflag=` and no sha256sum.
#
#   kits/<name>-<checksum>/   Files that are worth keeping. Each arrives by a rename, once its checksum is right.
#   jobs/<boot>.<process>/    One connection's inputs, outputs and unfinished uploads.
#
# Not every BusyBox has flock, so jobs keep out of each other's way with two marks in their folders. One that tidies
# marks that first, and then spares the kits that are marked as used. One that uses a kit marks that first, and then
# waits for any tidying to end. Whichever comes second sees the other's mark.

# Makes a job under the root $1, and its folder the working one.
enter() {
  root=$1
  read -r boot </proc/sys/kernel/random/boot_id
  job=$root/jobs/$boot.$$
  rm -rf "$job" && mkdir -p "$root/kits" "$job/uses" && cd "$job" || return
  trap 'cd / && rm -rf "$job"' EXIT
  trap exit HUP INT PIPE TERM
}

# Whether the shell of the job $1 still runs. A crash or a power cut leaves its folder behind.
is_alive() {
  [ "${1%.*}" = "${job%.*}" ] && kill -0 "${1##*.}" 2>/dev/null
}

exists() {
  [ -e "$1" ]
}

# Removes dead jobs, and the unused kits beyond the $1 latest.
tidy() {
  touch tidying || return
  for other in "$root"/jobs/*; do
    is_alive "$other" || rm -rf "$other"
  done
  ls -t "$root/kits" | tail -n "+$(($1 + 1))" | while read -r kit; do
    exists "$root"/jobs/*/uses/"$kit" || rm -rf "$root/kits/$kit"
  done
  rm tidying
}

# Keeps the kit $1 for as long as this job lives, and makes it the latest.
use_kit() {
  touch "uses/$1" || return
  for other in "$root"/jobs/*; do
    while [ -e "$other/tidying" ] && is_alive "$other"; do sleep 1; done
  done
  mkdir -p "$root/kits/$1" && touch "$root/kits/$1"
}

# Appends standard input to the upload until that has $1 bytes, and reads no more. A read may give less than a block and
# yet count as one, so each round asks for what the last left. A sum may wrap in 32 bits, but not this difference.
receive() {
  left=
  while :; do
    before=$left
    size=$(stat -c %s upload) || return 1
    left=$(($1 - size))
    [ "$left" != 0 ] || return 0
    [ "$left" != "$before" ] || ! echo "its input ended early" || return 1
    block=$((left < 32768 ? left : 32768))
    said=$(dd bs=$block count=$((left / block)) 2>&1 >>upload) || ! echo "$said" || return 1
  done
}

# Whether the file $1 has the SHA-1 $2.
matches() {
  [ -f "$1" ] && sum=$(sha1sum <"$1") && [ "${sum%% *}" = "$2" ]
}

# Moves the upload to $1 with the mode $3, if it has the SHA-1 $2.
accept() {
  matches upload "$2" || ! echo "it arrived damaged" || return
  chmod "$3" upload && mkdir -p "${1%/*}" && mv -f upload "$1"
}

# In kibibytes. The file system's name may hold spaces, so the column is found by the percentage that follows it.
free_space() {
  df -Pk . | sed -n 's/.* \([0-9][0-9]*\)  *[0-9][0-9]*% .*/\1/p'
}

# FastRPC logs under the name of the program that calls it, so its lines are known by the "file.c:line:" that they start
# with. Others that merely mention it, such as sudo's, are private. So is the machine's name, which syslog puts first.
fastrpc_log() {
  {
    dmesg | grep -e 'fastrpc[-,:]' -e adsprpc | grep -v audit
    {
      logcat -d -v raw -t 2000 || journalctl -b -q --no-pager -o cat -n 2000 ||
        { logread || tail -n 2000 /var/log/messages; } | sed 's/^[A-Z][a-z][a-z] [ 0-9][0-9] [0-9:]* [^ ]* //'
    } | grep -e 'fastrpc_[a-z_]*\.c:[0-9][0-9]*:' -e 'apps_std[a-z_]*\.c:[0-9][0-9]*:'
  } 2>/dev/null </dev/null | tail -n 20
}

# Runs the command after $1 until it ends or the connection does. It reads $1, and writes the files stdout and stderr.
supervise() {
  input=$1
  shift
  exec 7<&0
  "$@" <"$input" >stdout 2>stderr 7<&- &
  program=$!
  { read -r _ <&7; kill -9 "$program"; } &
  watcher=$!
  wait "$program"
  outcome=$?
  kill -9 "$watcher"
  wait "$watcher"
  return "$outcome"
}
