# Functions for making and undoing changes. They run in $here, the folder of restore.sh.

# A full disk must not keep anything from being undone. With `:`, it would end the shell.
say() { printf '%s %s\n' "$(date '+%F %T')" "$*" || true; }
mark() { [ -e "$1" ] || true 2>/dev/null > "$1"; }

failed() { say "FAILED: $*"; failures=yes; return 1; }
boot_id() { cat /proc/sys/kernel/random/boot_id 2>/dev/null || echo none; }

# Seconds on a clock that nobody sets.
clock() { cut -d. -f1 /proc/uptime 2>/dev/null || date +%s; }

# One change or restore at a time.
take_turn() { exec 9>> turn; ! command -v flock > /dev/null || flock 9; }

# as USER COMMAND. What it starts must not inherit the turn. The added `exit` keeps the command
# from replacing su's session leader, for which setsid would fork and not wait.
as() {
    set -- "$1" "$2
exit"
    if [ "$1" = "$(id -un)" ]; then (cd / && exec /bin/sh -c "$2") 9>&-
    else (cd / && exec su -s /bin/sh "$1" -c "$2") 9>&-; fi
}
quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
ownership() { stat -L -c '%u:%g %a' "$1" 2>/dev/null || stat -L -f '%u:%g %Lp' "$1" 2>/dev/null; }

# These three take FILE VALUE, for /sys and /proc/sys.
holds() { [ "$(tr -s '\t ' '  ' < "$1")" = "$2" ]; }
put() {
    holds "$1" "$2" || { printf '%s\n' "$2" > "$1"; } 2>/dev/null ||
        { echo "the kernel refused $2 for $1" >&2; return 1; }
}
put_back() { put "$1" "$2" && holds "$1" "$2" || failed "set $1 to $2"; }

# replace FILE USER MODE < CONTENT. The folder's owner writes, so that a link planted there cannot
# lead root astray.
replace() {
    as "$2" "f=$(quoted "$1"); umask 077"'
        if [ -L "$f" ]; then cat > "$f"; exit; fi
        cat > "$f.pgtoll" && { chmod '"$3"' "$f.pgtoll"; mv -f "$f.pgtoll" "$f"; } ||
            { rm -f "$f.pgtoll"; exit 1; }'
}

# add_to_file NAME FILE USER TEXT. Keeps the original first.
add_to_file() {
    [ ! -e "pending-$1" ] || { echo "an earlier change to $2 is not undone" >&2; return 1; }
    rm -f "owner-$1"; : > "original-$1"; mode=600
    if [ -e "$2" ]; then
        as "$3" "cat $(quoted "$2")" > "original-$1" && ownership "$2" > "owner-$1" || return
        read -r _ mode < "owner-$1"
    fi
    { cat "original-$1" && printf '\n%s\n' "$4"; } > "changed-$1" && : > "pending-$1" && sync &&
        replace "$2" "$3" "$mode" < "changed-$1"
}

# restore_file NAME FILE USER. Bytes, owner and mode.
restore_file() {
    [ -e "pending-$1" ] || return 0
    as "$3" "cat $(quoted "$2")" > current 2>/dev/null
    if [ -s current ] && ! cmp -s current "changed-$1" && ! cmp -s current "original-$1"; then
        kept=$2.displaced; number=1
        while [ -e "$kept" ] && ! cmp -s "$kept" current; do
            number=$((number + 1)); kept=$2.displaced.$number
        done
        replace "$kept" "$3" 600 < current &&
            say "NOTE: $2 was edited by someone else meanwhile. That version is now $kept"
    fi
    if [ -e "owner-$1" ]; then
        read -r owner mode < "owner-$1"
        # On a full disk there is no room for a second copy.
        replace "$2" "$3" "$mode" < "original-$1" || as "$3" "cat > $(quoted "$2")" < "original-$1"
        [ "$(ownership "$2")" = "$owner $mode" ] || chown -h "$owner" "$2"
        cmp -s "$2" "original-$1" && [ "$(ownership "$2")" = "$owner $mode" ]
    else
        rm -f "$2"
    fi && sync && rm "pending-$1" && say "Restored $2" || failed "restore $2"
}

# quietly USER COMMAND. A server that it starts must not inherit our streams.
quietly() {
    said=said; mark said || said=/dev/null
    as "$1" "$2" < /dev/null > "$said" 2>&1; set -- $?
    [ "$1" = 0 ] || tail -n 5 "$said" >&2
    rm -f said; return "$1"
}

# These three take NAME USER COMMAND. An apply command that fails half-way is undone too.
own_command() {
    limit=; ! command -v timeout > /dev/null || limit='timeout --foreground 600'
    quietly "$2" "umask 022; $(command -v setsid) $limit /bin/sh -ec $(quoted "$3")"
}
run_apply_command() { : > "pending-$1" && own_command "$@"; }
run_restore_command() {
    [ -e "pending-$1" ] || return 0
    own_command "$@" && rm "pending-$1" && say "Ran the plan's restore command" ||
        failed "the plan's restore command"
}

kexec_is_empty() { [ "$(cat /sys/kernel/kexec_loaded)" = 0 ]; }
is_stopping() { [ "$(systemctl is-system-running 2>/dev/null)" = stopping ]; }
lease_runs() {
    read -r pid 2>/dev/null < lease.pid &&
        { cat "/proc/$pid/cmdline" || ps -ww -o args= -p "$pid"; } 2>/dev/null | grep -qaF "$here/lease.sh"
}

# Through the firmware, even where systemd would take a short cut.
reboot_now() {
    sync
    SYSTEMCTL_SKIP_AUTO_KEXEC=1 SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1 systemctl reboot
}

wait_for_start_up() {
    [ -d /run/systemd/system ] || return 0
    for _ in $(seq 150); do
        case $(systemctl is-system-running 2>/dev/null) in
            initializing | starting) sleep 2 ;;
            *) return 0 ;;
        esac
    done
}
